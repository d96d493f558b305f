/* Reads stored bytes, and collects new ones in scratch files. */
#include "content/decode/stored.h"

#include "base/error.h"
#include "base/file.h"
#include "base/units.h"

/* A wrong guess at an encoding fails within a few bytes, so reading starts small. */
#define FIRST_READ KIB
#define WRITE_SIZE (64 * KIB)

struct stored stored_range(const struct stored *stored, uint64_t start, uint64_t end)
{
    struct stored range = *stored;
    end = MIN(end, stored->size);
    start = MIN(start, end);
    range.skipped += start;
    range.size = end - start;
    return range;
}

static size_t extent_holding(const struct stored *stored, uint64_t position)
{
    size_t low = 0;
    for (size_t high = stored->count; high - low > 1;) {
        size_t middle = (low + high) / 2;
        if (stored->starts[middle] <= position)
            low = middle;
        else
            high = middle;
    }
    return low;
}

ssize_t stored_read(const struct stored *stored, char *data, size_t size, uint64_t offset)
{
    size = MIN(size, stored->size - MIN(offset, stored->size));
    for (size_t done = 0; done < size;) {
        uint64_t position = stored->skipped + offset + done;
        size_t number = extent_holding(stored, position);
        const struct stored_extent *extent = &stored->extents[number];
        uint64_t inside = number ? position - stored->starts[number] : position;
        size_t part = MIN(size - done, extent->size - inside);

        if (fd_read_at(stored->fd, data + done, part, (off_t)(extent->offset + inside)) != (ssize_t)part)
            return fail("it could not be read");
        done += part;
    }
    return (ssize_t)size;
}

static void xor_with_key(char *data, size_t size, struct bytes key, uint64_t position)
{
    for (size_t i = 0, k = position % key.size; i < size; i++) {
        data[i] ^= key.data[k];
        k = k + 1 == key.size ? 0 : k + 1;
    }
}

static ssize_t pull_stored(struct source *source, char *data, size_t size)
{
    struct stored_reader *reader = CONTAINER_OF(source, struct stored_reader, source);
    ssize_t count = stored_read(&reader->stored, data, MIN(size, FIRST_READ + reader->done), reader->done);
    if (count < 0)
        return -1;

    if (reader->key.size)
        xor_with_key(data, (size_t)count, reader->key, reader->done);
    reader->done += (uint64_t)count;
    return count;
}

struct stored_reader stored_reader_open(const struct stored *stored, uint64_t start, uint64_t end)
{
    return (struct stored_reader){.source = {.pull = pull_stored},
                                  .stored = stored_range(stored, start, end)};
}

void stored_reader_cleanup(struct stored_reader *reader)
{
    source_free(&reader->source);
}

static void flush(struct scratch *scratch)
{
    if (scratch->pending.size && !scratch->opened) {
        scratch->opened = true;
        scratch->fd = file_large_scratch();
        if (scratch->fd < 0)
            scratch->problem = xstrdup(error_message());
    }

    if (scratch->pending.size && !scratch->problem &&
        fd_write(scratch->fd, scratch->pending.data, scratch->pending.size) < 0)
        scratch->problem = xprintf("cannot write to scratch space (%s); set TMPDIR", strerror(errno));
    scratch->pending.size = 0;
}

void scratch_add(struct scratch *scratch, struct bytes data)
{
    buf_add(&scratch->pending, data.data, data.size);
    scratch->extent.size += data.size;
    if (scratch->pending.size >= WRITE_SIZE)
        flush(scratch);
}

void scratch_add_source(struct scratch *scratch, struct source *source)
{
    for (struct bytes next; (next = source_peek(source, 1)).size; source_skip(source, next.size))
        scratch_add(scratch, next);
}

struct stored scratch_stored(struct scratch *scratch)
{
    flush(scratch);
    return (struct stored){
        .fd = scratch->opened ? scratch->fd : -1,
        .extents = &scratch->extent,
        .count = 1,
        .size = scratch->problem ? 0 : scratch->extent.size,
    };
}

void scratch_cleanup(struct scratch *scratch)
{
    if (scratch->opened)
        fd_cleanup(&scratch->fd);
    buf_cleanup(&scratch->pending);
    free(scratch->problem);
    *scratch = (struct scratch){0};
}
