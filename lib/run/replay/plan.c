/* The files of --with are read here, while the host can still be seen. */
#include "run/replay/plan.h"

#include <fts.h>

#include "base/error.h"
#include "base/file.h"
#include "base/path.h"
#include "run/replay/root.h"

void replay_plan_init(struct replay_plan *plan, struct pack *pack)
{
    plan->pack = pack;
    list_each(word, pack->start->pack.argv)
        strings_add(&plan->command, word);
    list_each(variable, pack->start->pack.environment)
        strings_add(&plan->environment, variable);
    vec_push(&plan->environment, NULL);
}

static bool has_same_contents(const struct pack_file *original, const struct buf *contents)
{
    struct digest digest = digest_of(buf_bytes(contents));

    return original && original->blob &&
           bytes_equal(digest_bytes(&digest), digest_bytes(&original->blob->sha256));
}

static int add_file(struct replay_plan *plan, const char *path, const char *source, mode_t mode)
{
    AUTO(buf) struct buf resolved = {0};
    AUTO(buf) struct buf contents = {0};
    const struct pack_file *original = pack_find(plan->pack, path, &resolved);
    bool replaces = original && original->kind == FILE_KIND_FILE;

    if (original && original->kind == FILE_KIND_DIRECTORY)
        return fail("%s is a directory in the recording, and %s is not", path, source);
    if (root_provides(buf_text(&resolved)))
        return fail("%s cannot be replaced, since it is the replay's own", path);
    if (file_read(source, PACK_FILE_SIZE_LIMIT, &contents) < 0)
        return -1;

    /* A changed file is newer than all else, so that make rebuilds. Python compares only whole seconds. */
    struct replacement_file file = {
        .mtime = plan->pack->start->time, .mode = mode & ACCESSPERMS, .is_fix = true};
    if (has_same_contents(original, &contents))
        file.mtime = original->fields->mtime;
    else if (replaces && original->fields->mtime / SECOND == file.mtime / SECOND)
        file.mtime = (file.mtime / SECOND + 1) * SECOND;

    /* An editor or a redirection makes the fixed copy of a script without the right to run it. */
    if (replaces)
        file.mode |= original->fields->mode & (S_IXUSR | S_IXGRP | S_IXOTH);
    file.path = buf_take(&resolved);
    file.contents = contents;
    contents = (struct buf){0};
    vec_push(&plan->replacements, file);
    return 0;
}

static int add_tree(struct replay_plan *plan, const char *path, FTS *walk, size_t root_length)
{
    for (FTSENT *entry; (entry = fts_read(walk));) {
        if (entry->fts_errno)
            return fail("%s: %s", entry->fts_path, strerror(entry->fts_errno));

        AUTO_FREE char *below =
            xprintf("%s/%s", path, entry->fts_path + MIN(root_length, entry->fts_pathlen));
        if (entry->fts_info == FTS_F && add_file(plan, below, entry->fts_path, entry->fts_statp->st_mode) < 0)
            return -1;
    }
    return 0;
}

int replay_plan_add_fix(struct replay_plan *plan, const char *argument)
{
    const char *equals = strchr(argument, '=');
    if (!equals || equals == argument || !equals[1])
        return fail("--with takes PATH=FILE, not '%s'", argument);

    /* A shell expands no tilde in the middle of such a word. */
    AUTO_FREE char *path = xmemdup(argument, (size_t)(equals - argument));
    AUTO_FREE char *source = starts_with(equals + 1, "~/") ? xprintf("%s%s", getenv("HOME") ?: "", equals + 2)
                                                           : xstrdup(equals + 1);
    AUTO(buf) struct buf resolved = {0};
    struct stat status;
    if (stat(source, &status) < 0)
        return fail_errno("--with: %s", source);
    if (!S_ISDIR(status.st_mode))
        return add_file(plan, path, source, S_ISREG(status.st_mode) ? status.st_mode : 0644) < 0
                   ? fail_in("--with")
                   : 0;

    const struct pack_file *original = pack_find(plan->pack, path, &resolved);
    if (original && original->kind == FILE_KIND_FILE)
        return fail("--with: %s is a file in the recording, and %s is a directory", path, source);

    /* Links inside the directory are not followed: the command is to get only what was named. */
    FTS *walk = fts_open((char *[]){source, NULL}, FTS_PHYSICAL | FTS_COMFOLLOW | FTS_NOCHDIR, NULL);
    if (!walk)
        return fail_errno("--with: %s", source);
    int result = add_tree(plan, path, walk, strlen(source));
    fts_close(walk);
    return result < 0 ? fail_in("--with") : 0;
}

int64_t replay_plan_earliest_time(const struct replay_plan *plan)
{
    int64_t start = plan->pack->start->time, earliest = 0;

    vec_each(file, &plan->replacements)
        if (file->mtime > start && file->mtime <= start + SECOND)
            earliest = MAX(earliest, file->mtime);
    return earliest;
}

void replay_plan_cleanup(struct replay_plan *plan)
{
    vec_each(file, &plan->replacements) {
        free(file->path);
        buf_cleanup(&file->contents);
    }
    free(plan->replacements.at);
    free(plan->gdb);
    strings_cleanup(&plan->command);
    strings_cleanup(&plan->set_variables);
    strings_cleanup(&plan->environment);
}
