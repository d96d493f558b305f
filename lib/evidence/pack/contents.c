/*
 * The blobs of a pack follow each other, and the whole is cut into frames of FRAME_SIZE that are compressed
 * one by one. So small files share a frame and compress well, every CPU can work at once, and one file can be
 * read without the others.
 */
#include "evidence/pack/contents.h"

#include <sys/mman.h>
#include <unistd.h>
#include <zstd.h>

#include "base/error.h"
#include "base/file.h"
#include "base/pool.h"

/* This is a part of the format. */
#define FRAME_SIZE ((size_t)4 * MIB)
/* With the default of 3, a bundle is larger than a gzipped tar of the same files, since it has events too. */
#define LEVEL 5
#define HURRIED_LEVEL 1
/* How many frames are in memory at one time. */
#define BACKLOG 8

struct frame_job {
    struct bytes input;
    char *output;    /* has room for ZSTD_compressBound(FRAME_SIZE) */
    size_t result;   /* the size of the output, or an error of zstd */
    uint64_t offset; /* of the frame in the decompressed whole */
    int level;
};

/* A mapped file, and the jobs that work on it. Fresh memory costs page faults, so the jobs are used again. */
struct frame_work {
    struct bytes mapped;
    struct pool *pool;
    struct frame_job jobs[BACKLOG + 1];
    size_t started;
};

static void keep_job(void *job)
{
}

static int frame_work_init(struct frame_work *work, int fd, struct pool_work functions)
{
    off_t size = lseek(fd, 0, SEEK_END);
    void *data = size > 0 ? mmap(NULL, (size_t)size, PROT_READ, MAP_SHARED, fd, 0) : NULL;
    if (size < 0 || data == MAP_FAILED)
        return fail_errno("cannot read the contents of the pack");

    functions.release = keep_job;
    functions.backlog = BACKLOG;
    work->mapped = (struct bytes){data, (size_t)size};
    work->pool = pool_new(&functions);
    return 0;
}

static int frame_work_add(struct frame_work *work, struct frame_job wanted)
{
    struct frame_job *job = &work->jobs[work->started++ % LENGTH(work->jobs)];

    wanted.output = job->output ?: xrealloc(NULL, ZSTD_compressBound(FRAME_SIZE), 1);
    *job = wanted;
    return pool_add(work->pool, job);
}

static void frame_work_cleanup(struct frame_work *work)
{
    pool_free(work->pool);
    for (size_t i = 0; i < LENGTH(work->jobs); i++)
        free(work->jobs[i].output);
    if (work->mapped.size)
        munmap((void *)work->mapped.data, work->mapped.size);
}

/* Writing. */

static void compress_frame(void *given)
{
    struct frame_job *job = given;

    job->result = ZSTD_compress(job->output, ZSTD_compressBound(FRAME_SIZE), job->input.data, job->input.size,
                                job->level);
}

static int write_frame(void *member, void *given)
{
    const struct frame_job *job = given;

    if (ZSTD_isError(job->result))
        return fail("cannot compress the contents of the pack: %s", ZSTD_getErrorName(job->result));
    if (fd_write(*(const int *)member, job->output, job->result) < 0)
        return fail_errno("cannot write to $TMPDIR or /var/tmp");
    return 0;
}

int pack_compress_contents(int blobs, int member, bool hurried)
{
    AUTO(frame_work) struct frame_work work = {0};
    if (frame_work_init(
            &work, blobs,
            (struct pool_work){.run = compress_frame, .deliver = write_frame, .context = &member}) < 0)
        return -1;

    for (size_t offset = 0; offset < work.mapped.size; offset += FRAME_SIZE) {
        struct frame_job job = {
            .input = {work.mapped.data + offset, MIN(FRAME_SIZE, work.mapped.size - offset)},
            .level = hurried ? HURRIED_LEVEL : LEVEL,
        };
        if (frame_work_add(&work, job) < 0)
            return -1;
    }
    return pool_flush(work.pool);
}

/* Reading. */

struct blob_reader {
    const struct pack *pack;
    const pack_blob_list *wanted;
    size_t next; /* the first of those that is not complete */
    struct hasher *hasher;
    blob_consumer *consume;
    void *context;
};

static const char *path_of_blob(const struct pack *pack, const struct pack_blob *blob)
{
    const struct map *lists[] = {&pack->files, &pack->results};

    for (size_t i = 0; i < LENGTH(lists); i++)
        map_each(entry, lists[i])
            if (((const struct pack_file *)entry->value)->blob == blob)
                return entry->key;
    return "a file";
}

/* Takes the decompressed bytes that begin at `offset`. */
static int take_bytes(struct blob_reader *reader, uint64_t offset, struct bytes data)
{
    uint64_t end = offset + data.size;

    for (; reader->next < reader->wanted->count; reader->next++) {
        const struct pack_blob *blob = reader->wanted->at[reader->next];
        uint64_t from = MAX(offset, blob->offset), to = MIN(end, blob->offset + blob->size);

        if (from < to) {
            struct bytes piece = {data.data + (from - offset), to - from};

            hasher_add(reader->hasher, piece.data, piece.size);
            if (reader->consume(reader->context, blob, from - blob->offset, piece) < 0)
                return -1;
        }
        if (blob->offset + blob->size > end)
            return 0;

        struct digest actual = hasher_finish(reader->hasher);
        if (!bytes_equal(digest_bytes(&actual), digest_bytes(&blob->sha256)))
            return fail("the contents of %.200s do not match their SHA-256",
                        path_of_blob(reader->pack, blob));
    }
    return 0;
}

static void decompress_frame(void *given)
{
    struct frame_job *job = given;

    job->result = ZSTD_decompress(job->output, FRAME_SIZE, job->input.data, job->input.size);
}

static int take_frame(void *context, void *given)
{
    struct blob_reader *reader = context;
    const struct frame_job *job = given;

    if (job->result != MIN(FRAME_SIZE, reader->pack->contents_size - job->offset))
        return fail(PACK_CONTENTS_NAME " is corrupt: %s", ZSTD_isError(job->result)
                                                              ? ZSTD_getErrorName(job->result)
                                                              : "a frame has the wrong size");
    return take_bytes(reader, job->offset, (struct bytes){job->output, job->result});
}

int pack_read_blobs(const struct pack *pack, const pack_blob_list *wanted, blob_consumer *consume,
                    void *context)
{
    AUTO(hasher) struct hasher *hasher = hasher_new();
    struct blob_reader reader = {
        .pack = pack,
        .wanted = wanted,
        .hasher = hasher,
        .consume = consume,
        .context = context,
    };
    AUTO(frame_work) struct frame_work work = {0};
    if (frame_work_init(
            &work, pack->contents,
            (struct pool_work){.run = decompress_frame, .deliver = take_frame, .context = &reader}) < 0)
        return -1;

    const struct pack_blob *last = wanted->count ? wanted->at[wanted->count - 1] : NULL;
    uint64_t end = last ? last->offset + last->size : 0;
    size_t ahead = 0; /* the first wanted blob that does not end before the frame */
    struct bytes rest = work.mapped;
    for (uint64_t offset = 0; offset < end; offset += FRAME_SIZE) {
        size_t size = ZSTD_findFrameCompressedSize(rest.data, rest.size);
        if (ZSTD_isError(size))
            return fail(PACK_CONTENTS_NAME " is corrupt or cut short: %s", ZSTD_getErrorName(size));

        while (wanted->at[ahead]->offset + wanted->at[ahead]->size <= offset)
            ahead++;

        struct frame_job job = {.input = {rest.data, size}, .offset = offset};
        if (offset + FRAME_SIZE > wanted->at[ahead]->offset && frame_work_add(&work, job) < 0)
            return -1;
        rest = (struct bytes){rest.data + size, rest.size - size};
    }

    if (pool_flush(work.pool) < 0)
        return -1;
    if (end == pack->contents_size && rest.size)
        return fail(PACK_CONTENTS_NAME " has more than the index lists");

    /* Empty blobs may be in no frame. */
    return take_bytes(&reader, end, (struct bytes){0});
}

int pack_read_contents(const struct pack *pack, const struct pack_blob *only, blob_consumer *consume,
                       void *context)
{
    pack_blob_list all = {0};
    if (only)
        return pack_read_blobs(pack, &(pack_blob_list){.at = &only, .count = 1}, consume, context);

    map_each(entry, &pack->blobs)
        vec_push(&all, entry->value);
    int result = pack_read_blobs(pack, &all, consume, context);
    free(all.at);
    return result;
}

static int append_piece(void *out, const struct pack_blob *blob, uint64_t offset, struct bytes piece)
{
    buf_add(out, piece.data, piece.size);
    return 0;
}

int pack_read_blob(const struct pack *pack, const struct pack_blob *blob, struct buf *out)
{
    return pack_read_contents(pack, blob, append_piece, out);
}
