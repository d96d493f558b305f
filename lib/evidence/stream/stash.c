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

static int write_chunk(void *stash, struct bytes chunk)
{
    return fd_write(((struct stash *)stash)->fd, chunk.data, chunk.size) < 0
               ? fail_errno("cannot write to scratch space (set TMPDIR)")
               : 0;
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
        if (writer_finish(stash->writer) < 0 || !(stash->source = source_of_file(stash->fd)))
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
