#include "collect/session/spool.h"

#include <fcntl.h>
#include <pthread.h>
#include <unistd.h>

#include "base/error.h"
#include "base/file.h"
#include "base/units.h"

#define MEMORY_LIMIT (4 * MIB)

struct piece {
    struct piece *next;
    char *data; /* NULL if it is in the file */
    off_t offset;
    size_t size, taken;
};

struct spool {
    struct source source;
    const struct idle_hook *idle;
    pthread_mutex_t lock;
    pthread_cond_t changed;
    struct piece *first, **end;
    size_t limit, in_memory, in_file;
    int fd;
    off_t file_size;
    bool closed;
};

static bool store_in_file(struct spool *spool, struct piece *piece, struct bytes chunk)
{
    if (spool->fd < 0)
        spool->fd = file_scratch(NULL);
    piece->offset = spool->file_size;
    if (spool->fd < 0 || pwrite(spool->fd, chunk.data, chunk.size, piece->offset) != (ssize_t)chunk.size)
        return false;
    spool->file_size +=
        roundup((off_t)chunk.size, 4 * KIB); /* whole blocks, so that each can be given back */
    return true;
}

int spool_push(void *context, struct bytes chunk)
{
    struct spool *spool = context;
    struct piece *piece = NEW(struct piece);
    piece->size = chunk.size;
    pthread_mutex_lock(&spool->lock);
    bool overflows = spool->in_memory > MEMORY_LIMIT;
    pthread_mutex_unlock(&spool->lock);
    if (!overflows || !store_in_file(spool, piece, chunk))
        piece->data = xmemdup(chunk.data, chunk.size);
    pthread_mutex_lock(&spool->lock);
    *(piece->data ? &spool->in_memory : &spool->in_file) += chunk.size;
    *spool->end = piece;
    spool->end = &piece->next;
    pthread_cond_signal(&spool->changed);
    pthread_mutex_unlock(&spool->lock);
    return 0;
}

bool spool_is_full(struct spool *spool)
{
    pthread_mutex_lock(&spool->lock);
    /* Memory grows past its limit only when the disk refuses. */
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

static void drop_first(struct spool *spool)
{
    pthread_mutex_lock(&spool->lock);
    struct piece *piece = spool->first;
    spool->first = piece->next;
    if (!spool->first)
        spool->end = &spool->first;
    *(piece->data ? &spool->in_memory : &spool->in_file) -= piece->size;
    pthread_mutex_unlock(&spool->lock);
    if (!piece->data)
        fallocate(spool->fd, FALLOC_FL_PUNCH_HOLE | FALLOC_FL_KEEP_SIZE, piece->offset,
                  roundup((off_t)piece->size, 4 * KIB));
    free(piece->data);
    free(piece);
}

static ssize_t pull(struct source *source, char *data, size_t size)
{
    struct spool *spool = CONTAINER_OF(source, struct spool, source);
    if (spool->idle->call)
        spool->idle->call(spool->idle->context);
    pthread_mutex_lock(&spool->lock);
    while (!spool->first && !spool->closed)
        pthread_cond_wait(&spool->changed, &spool->lock);
    struct piece *piece = spool->first;
    pthread_mutex_unlock(&spool->lock);
    if (!piece)
        return 0;
    size = MIN(size, piece->size - piece->taken);
    if (piece->data)
        memcpy(data, piece->data + piece->taken, size);
    else if (fd_read_at(spool->fd, data, size, piece->offset + (off_t)piece->taken) != (ssize_t)size)
        return fail_errno("cannot read the spool");
    piece->taken += size;
    if (piece->taken == piece->size)
        drop_first(spool);
    return (ssize_t)size;
}

struct spool *spool_new(size_t limit, const struct idle_hook *idle)
{
    struct spool *spool = NEW(struct spool);
    *spool = (struct spool){
        .source = {.pull = pull}, .idle = idle, .end = &spool->first, .limit = limit, .fd = -1};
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
    while (spool->first)
        drop_first(spool);
    source_free(&spool->source);
    fd_cleanup(&spool->fd);
    free(spool);
}
