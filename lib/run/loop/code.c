/* Finds and hashes the files that a generator wrote. */
#include "run/loop/code.h"

#include <fts.h>
#include <unistd.h>

#include "base/digest.h"
#include "base/error.h"
#include "base/file.h"
#include "base/map.h"
#include "base/units.h"

static bool is_skipped(const FTSENT *directory, const struct stat *skipped)
{
    const struct stat *status = directory->fts_statp;
    return streq(directory->fts_name, ".git") ||
           (status->st_ino == skipped->st_ino && status->st_dev == skipped->st_dev);
}

int code_gather(int64_t since, const char *skipped, strings *files)
{
    struct stat skipped_status;
    FTS *walk = NULL;
    if (stat(skipped, &skipped_status) == 0)
        walk = fts_open((char *[]){".", NULL}, FTS_PHYSICAL | FTS_NOCHDIR | FTS_XDEV, NULL);
    if (!walk)
        return fail_errno("cannot look for what the generator wrote");

    AUTO(map) struct map known = {0};
    vec_each(file, files)
        map_put(&known, bytes_of(*file))->value = NEW(char);

    for (FTSENT *entry; (entry = fts_read(walk));) {
        if (entry->fts_info == FTS_D && is_skipped(entry, &skipped_status))
            fts_set(walk, entry, FTS_SKIP);
        if (entry->fts_info != FTS_F && entry->fts_info != FTS_SL)
            continue;

        const char *path = entry->fts_path + strlen("./");
        if (file_time(entry->fts_statp->st_ctim) >= since && !map_get(&known, bytes_of(path)))
            strings_add(files, path);
    }

    fts_close(walk);
    strings_sort(files);
    return 0;
}

/* A file that no longer exists adds nothing, so that going back to earlier code gives the earlier digest. */
char *code_digest(const strings *files)
{
    AUTO(hasher) struct hasher *whole = hasher_new();
    AUTO(hasher) struct hasher *one = hasher_new();

    vec_each(path, files) {
        char block[64 * KIB];
        AUTO_CLOSE int fd = file_open_regular(*path, &(struct stat){0});
        AUTO_FREE char *target = fd < 0 ? file_link_target(*path) : NULL;
        if (fd < 0 && !target)
            continue;

        for (ssize_t size; fd >= 0 && (size = read(fd, block, sizeof(block))) > 0;)
            hasher_add(one, block, (size_t)size);
        if (target)
            hasher_add(one, target, strlen(target));
        struct digest contents = hasher_finish(one);
        hasher_add(whole, *path, strlen(*path) + 1);
        hasher_add(whole, &contents, sizeof(contents));
    }

    struct digest digest = hasher_finish(whole);
    return digest_text(&digest);
}
