/* Keeps the descriptions of files that the BPF program sends once, and from then on only refers to. */
#include "collect/record/ebpf/fd_cache.h"

struct cached_file {
    struct file_object object;

    /* The storage that `object` points to. */
    struct buf path;
    struct endpoint *endpoint;
};

static void free_slots(void *value)
{
    struct cached_file *slots = value;

    for (size_t i = 0; slots && i < FD_CACHE_SLOTS; i++) {
        buf_cleanup(&slots[i].path);
        free(slots[i].endpoint);
    }
    free(slots);
}

static void store(struct cached_file *cached, const struct file_object *object)
{
    cached->object = *object;

    cached->path.size = 0;
    buf_puts(&cached->path, object->path);
    cached->object.path = buf_text(&cached->path);

    if (object->endpoint) {
        if (!cached->endpoint)
            cached->endpoint = NEW(struct endpoint);
        *cached->endpoint = *object->endpoint;
        cached->object.endpoint = cached->endpoint;
    }
}

void fd_cache_apply(struct fd_cache *cache, const struct record *record, struct call *call)
{
    if (record->fd_cache.use == FD_CACHE_UNUSED)
        return;

    struct cached_file *slots = map_make(&cache->by_tid, KEY(call->tid), FD_CACHE_SLOTS * sizeof(*slots));
    struct cached_file *cached = &slots[record->fd_cache.slot % FD_CACHE_SLOTS];
    struct file_object *object = &call->operands[record->fd_cache.operand % OPERAND_COUNT].object;

    if (record->fd_cache.use == FD_CACHE_HIT)
        *object = cached->object;
    else
        store(cached, object);

    struct cached_file *copy = &slots[record->fd_cache.copy_slot % FD_CACHE_SLOTS];
    if (copy != cached && object->path)
        store(copy, object);
}

void fd_cache_remove_thread(struct fd_cache *cache, uint32_t tid)
{
    free_slots(map_remove(&cache->by_tid, KEY(tid)));
}

void fd_cache_cleanup(struct fd_cache *cache)
{
    map_clear(&cache->by_tid, free_slots);
}
