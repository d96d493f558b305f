/* Creates and removes NAME.partial and NAME.superseded; see partial.h. */
#include "evidence/bundle/partial.h"

#include <fcntl.h>
#include <stdio.h>
#include <unistd.h>

#include "base/error.h"
#include "base/file.h"
#include "base/rights.h"

#define SUPERSEDED_SUFFIX ".superseded"

struct partial {
    struct held_path *output;
    char *partial_name, *superseded_name;
    int fd;
    bool write_failed, superseded;
};

struct partial *partial_open(const char *path)
{
    WITH_RIGHTS(RIGHTS_INVOKER);
    AUTO(partial) struct partial *partial = NEW(struct partial);
    partial->fd = -1;
    partial->output = held_path_open(path);
    if (partial->output) {
        int directory = partial->output->directory;
        partial->partial_name = xprintf("%s" PARTIAL_SUFFIX, partial->output->name);
        partial->superseded_name = xprintf("%s" SUPERSEDED_SUFFIX, partial->output->name);
        unlinkat(directory, partial->partial_name, 0);
        partial->fd = openat(directory, partial->partial_name, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0600);
    }
    if (partial->fd < 0) {
        error_set(errno, "cannot write %s" PARTIAL_SUFFIX, path);
        return NULL;
    }
    file_mark_own(partial->output->directory, partial->partial_name, OWN_FILE_TEMPORARY);
    return TAKE(partial);
}

int partial_supersede(struct partial *partial)
{
    WITH_RIGHTS(RIGHTS_INVOKER);
    const struct held_path *output = partial->output;
    partial->superseded =
        renameat(output->directory, output->name, output->directory, partial->superseded_name) == 0;
    if (!partial->superseded && errno != ENOENT) {
        error_set(errno, "cannot replace %s", output->given);
        partial_revert(partial);
        return -1;
    }

    file_mark_own(output->directory, partial->superseded_name, OWN_FILE_TEMPORARY);
    return 0;
}

int partial_write(void *context, struct bytes chunk)
{
    struct partial *partial = context;
    if (!partial->write_failed)
        partial->write_failed = fd_write(partial->fd, chunk.data, chunk.size) < 0;
    return 0;
}

/* Removes NAME.partial, unless a second run with the same output has replaced it by its own. */
static void remove_stream(const struct partial *partial)
{
    struct held_path stream = {.directory = partial->output->directory, .name = partial->partial_name};
    if (held_path_is(&stream, partial->fd))
        unlinkat(stream.directory, stream.name, 0);
}

void partial_commit(struct partial *partial)
{
    WITH_RIGHTS(RIGHTS_INVOKER);
    remove_stream(partial);
    unlinkat(partial->output->directory, partial->superseded_name, 0);
}

void partial_revert(struct partial *partial)
{
    WITH_RIGHTS(RIGHTS_INVOKER);
    const struct held_path *output = partial->output;
    remove_stream(partial);
    if (partial->superseded)
        renameat(output->directory, partial->superseded_name, output->directory, output->name);
}

void partial_free(struct partial *partial)
{
    if (!partial)
        return;
    fd_cleanup(&partial->fd);
    held_path_free(partial->output);
    free(partial->partial_name);
    free(partial->superseded_name);
    free(partial);
}
