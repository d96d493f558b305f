/* Keeps events in a scratch file, in the ordinary stream format, and reads them back. */
#include "evidence/stream/stash.h"

#include "base/error.h"
#include "base/file.h"
#include "evidence/stream/reader.h"
#include "evidence/stream/writer.h"

struct stash {
    int fd;
    struct writer *writer;
    struct source *source;
    struct reader *reader;
};

static int write_chunk(void *context, struct bytes chunk)
{
    const struct stash *stash = context;
    if (fd_write(stash->fd, chunk.data, chunk.size) < 0)
        return fail_errno("cannot write to scratch space (set TMPDIR)");
    return 0;
}

struct stash *stash_new(void)
{
    AUTO(stash) struct stash *stash = NEW(struct stash);
    stash->fd = file_large_scratch();
    stash->writer = writer_new(write_chunk, stash);
    return stash->fd < 0 ? NULL : TAKE(stash);
}

struct sink *stash_sink(struct stash *stash)
{
    return writer_sink(stash->writer);
}

int stash_next(struct stash *stash, const struct event **event)
{
    if (!stash->reader) {
        if (writer_finish(stash->writer) < 0)
            return -1;
        stash->source = source_of_file(stash->fd);
        if (!stash->source)
            return -1;
        stash->reader = reader_new(stash->source, "scratch space");
    }
    return reader_next(stash->reader, event);
}

void stash_free(struct stash *stash)
{
    if (!stash)
        return;
    reader_free(stash->reader);
    source_free(stash->source);
    writer_free(stash->writer);
    fd_cleanup(&stash->fd);
    free(stash);
}
