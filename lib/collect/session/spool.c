/*
 * The spool is a list of chunks with one producer and one consumer. Past MEMORY_LIMIT, the bytes of new
 * chunks are appended to a scratch file, in which a hole is punched once they have been read.
 */
#include "collect/session/spool.h"

#include <fcntl.h>
#include <pthread.h>
#include <unistd.h>

#include "base/error.h"
#include "base/file.h"
#include "base/units.h"

#define MEMORY_LIMIT (4 * MIB)
/* Chunks in the file begin at multiples of this, so that punching one out frees all its blocks. */
#define FILE_BLOCK_SIZE (4 * KIB)

struct spool_chunk {
    struct spool_chunk *next;
    char *data; /* NULL if the bytes are in the file, at `offset` */
    off_t offset;
    size_t size, consumed;
};

struct spool {
    struct source source;
    const struct idle_hook *idle;
    size_t limit;
    int fd; /* the scratch file, or -1 until it is needed */
    off_t file_size;

    pthread_mutex_t lock; /* protects the fields below */
    pthread_cond_t changed;
    struct spool_chunk *head, **tail;
    size_t in_memory, in_file; /* in bytes */
    bool closed;
};

static bool store_in_file(struct spool *spool, struct spool_chunk *chunk, struct bytes data)
{
    if (spool->fd < 0)
        spool->fd = file_scratch(NULL);
    if (spool->fd < 0 || pwrite(spool->fd, data.data, data.size, spool->file_size) != (ssize_t)data.size)
        return false;

    chunk->offset = spool->file_size;
    spool->file_size += roundup((off_t)data.size, FILE_BLOCK_SIZE);
    return true;
}

int spool_push(void *context, struct bytes data)
{
    struct spool *spool = context;
    pthread_mutex_lock(&spool->lock);
    bool memory_is_full = spool->in_memory > MEMORY_LIMIT;
    pthread_mutex_unlock(&spool->lock);

    struct spool_chunk *chunk = NEW(struct spool_chunk);
    chunk->size = data.size;
    if (!memory_is_full || !store_in_file(spool, chunk, data))
        chunk->data = xmemdup(data.data, data.size);

    pthread_mutex_lock(&spool->lock);
    if (chunk->data)
        spool->in_memory += chunk->size;
    else
        spool->in_file += chunk->size;
    *spool->tail = chunk;
    spool->tail = &chunk->next;
    pthread_cond_signal(&spool->changed);
    pthread_mutex_unlock(&spool->lock);
    return 0;
}

bool spool_is_full(struct spool *spool)
{
    pthread_mutex_lock(&spool->lock);
    /* in_memory grows far past MEMORY_LIMIT only when the file cannot be written. */
    bool full = spool->in_memory + spool->in_file > spool->limit || spool->in_memory > 2 * MEMORY_LIMIT;
    pthread_mutex_unlock(&spool->lock);
    return full;
}

void spool_close(struct spool *spool)
{
    pthread_mutex_lock(&spool->lock);
    spool->closed = true;
    pthread_cond_signal(&spool->changed);
    pthread_mutex_unlock(&spool->lock);
}

static void drop_head(struct spool *spool)
{
    pthread_mutex_lock(&spool->lock);
    struct spool_chunk *chunk = spool->head;
    spool->head = chunk->next;
    if (!spool->head)
        spool->tail = &spool->head;
    if (chunk->data)
        spool->in_memory -= chunk->size;
    else
        spool->in_file -= chunk->size;
    pthread_mutex_unlock(&spool->lock);

    if (!chunk->data)
        fallocate(spool->fd, FALLOC_FL_PUNCH_HOLE | FALLOC_FL_KEEP_SIZE, chunk->offset,
                  roundup((off_t)chunk->size, FILE_BLOCK_SIZE));
    free(chunk->data);
    free(chunk);
}

/* Returns NULL once the spool is closed and empty. */
static struct spool_chunk *wait_for_head(struct spool *spool)
{
    pthread_mutex_lock(&spool->lock);
    while (!spool->head && !spool->closed)
        pthread_cond_wait(&spool->changed, &spool->lock);
    struct spool_chunk *chunk = spool->head;
    pthread_mutex_unlock(&spool->lock);
    return chunk;
}

static ssize_t pull(struct source *source, char *data, size_t size)
{
    struct spool *spool = CONTAINER_OF(source, struct spool, source);
    if (spool->idle->call)
        spool->idle->call(spool->idle->context);

    struct spool_chunk *chunk = wait_for_head(spool);
    if (!chunk)
        return 0;

    size = MIN(size, chunk->size - chunk->consumed);
    if (chunk->data)
        memcpy(data, chunk->data + chunk->consumed, size);
    else if (fd_read_at(spool->fd, data, size, chunk->offset + (off_t)chunk->consumed) != (ssize_t)size)
        return fail_errno("cannot read the spool");

    chunk->consumed += size;
    if (chunk->consumed == chunk->size)
        drop_head(spool);
    return (ssize_t)size;
}

struct spool *spool_new(size_t limit, const struct idle_hook *idle)
{
    struct spool *spool = NEW(struct spool);
    *spool = (struct spool){
        .source.pull = pull,
        .idle = idle,
        .limit = limit,
        .fd = -1,
        .tail = &spool->head,
    };
    pthread_mutex_init(&spool->lock, NULL);
    pthread_cond_init(&spool->changed, NULL);
    return spool;
}

struct source *spool_source(struct spool *spool)
{
    return &spool->source;
}

void spool_free(struct spool *spool)
{
    if (!spool)
        return;
    while (spool->head)
        drop_head(spool);
    source_free(&spool->source);
    fd_cleanup(&spool->fd);
    free(spool);
}
