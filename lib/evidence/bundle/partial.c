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
    char *stream_name, *older_name;
    int fd;
    bool failed, superseded;
};

static int set_older_aside(struct partial *partial)
{
    const struct held_path *output = partial->output;
    partial->superseded =
        renameat(output->directory, output->name, output->directory, partial->older_name) == 0;
    if (!partial->superseded && errno != ENOENT)
        return fail_errno("cannot replace %s", output->given);

    file_mark_own(output->directory, partial->older_name, OWN_FILE_TEMPORARY);
    return 0;
}

struct partial *partial_open(const char *path, bool supersede)
{
    WITH_RIGHTS(RIGHTS_INVOKER);
    AUTO(partial) struct partial *partial = NEW(struct partial);
    partial->fd = -1;
    partial->output = held_path_open(path);
    if (partial->output) {
        int directory = partial->output->directory;
        partial->stream_name = xprintf("%s" PARTIAL_SUFFIX, partial->output->name);
        partial->older_name = xprintf("%s" SUPERSEDED_SUFFIX, partial->output->name);
        unlinkat(directory, partial->stream_name, 0);
        partial->fd = openat(directory, partial->stream_name, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0600);
    }
    if (partial->fd < 0) {
        error_set(errno, "cannot write %s" PARTIAL_SUFFIX, path);
        return NULL;
    }
    file_mark_own(partial->output->directory, partial->stream_name, OWN_FILE_TEMPORARY);

    if (supersede && set_older_aside(partial) < 0) {
        partial_revert(partial);
        return NULL;
    }
    return TAKE(partial);
}

int partial_write(void *context, struct bytes chunk)
{
    struct partial *partial = context;
    if (!partial->failed)
        partial->failed = fd_write(partial->fd, chunk.data, chunk.size) < 0;
    return 0;
}

/* A second run with the same output may have made its own since. */
static void remove_stream(const struct partial *partial)
{
    struct held_path stream = {.directory = partial->output->directory, .name = partial->stream_name};
    if (held_path_is(&stream, partial->fd))
        unlinkat(stream.directory, stream.name, 0);
}

void partial_commit(struct partial *partial)
{
    WITH_RIGHTS(RIGHTS_INVOKER);
    remove_stream(partial);
    unlinkat(partial->output->directory, partial->older_name, 0);
}

void partial_revert(struct partial *partial)
{
    WITH_RIGHTS(RIGHTS_INVOKER);
    const struct held_path *output = partial->output;
    remove_stream(partial);
    if (partial->superseded)
        renameat(output->directory, partial->older_name, output->directory, output->name);
}

void partial_free(struct partial *partial)
{
    if (!partial)
        return;
    fd_cleanup(&partial->fd);
    held_path_free(partial->output);
    free(partial->stream_name);
    free(partial->older_name);
    free(partial);
}
