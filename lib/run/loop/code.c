#include "run/loop/code.h"

#include <fts.h>
#include <unistd.h>

#include "base/digest.h"
#include "base/error.h"
#include "base/file.h"
#include "base/map.h"
#include "base/units.h"

int code_gather(int64_t since, const char *skipped, strings *files)
{
    struct stat ours;
    AUTO(map) struct map known = {0};
    FTS *walk = stat(skipped, &ours) < 0
                    ? NULL
                    : fts_open((char *[]){".", NULL}, FTS_PHYSICAL | FTS_NOCHDIR | FTS_XDEV, NULL);
    if (!walk)
        return fail_errno("cannot look for what the generator wrote");
    vec_each(file, files)
        map_put(&known, bytes_of(*file))->value = NEW(char);
    for (FTSENT *entry; (entry = fts_read(walk));) {
        const struct stat *status = entry->fts_statp;
        if (entry->fts_info == FTS_D && (streq(entry->fts_name, ".git") ||
                                         (status->st_ino == ours.st_ino && status->st_dev == ours.st_dev)))
            fts_set(walk, entry, FTS_SKIP);
        else if ((entry->fts_info == FTS_F || entry->fts_info == FTS_SL) &&
                 file_time(status->st_ctim) >= since && !map_get(&known, bytes_of(entry->fts_path + 2)))
            strings_add(files, entry->fts_path + 2);
    }
    fts_close(walk);
    strings_sort(files);
    return 0;
}

/* One that is gone leaves no trace, so that going back to earlier code gives the earlier digest. */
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
        hasher_add(one, target ? target : "", target ? strlen(target) : 0);
        struct digest contents = hasher_finish(one);
        hasher_add(whole, *path, strlen(*path) + 1);
        hasher_add(whole, &contents, sizeof(contents));
    }
    struct digest digest = hasher_finish(whole);
    return digest_text(&digest);
}
