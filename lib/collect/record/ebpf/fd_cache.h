/* The user-space half of the fd cache, which bpf/record.bpf.c explains. */
#pragma once

#include "base/map.h"
#include "bpf/record.h"
#include "collect/record/tracker/call.h"

/* Zero it to begin. */
struct fd_cache {
    struct map by_tid; /* of FD_CACHE_SLOTS entries each */
};

/* Stores the file that `call` has, or fills it in from the cache, as record->fd_cache says. */
void fd_cache_apply(struct fd_cache *cache, const struct record *record, struct call *call);
void fd_cache_remove_thread(struct fd_cache *cache, uint32_t tid);
void fd_cache_cleanup(struct fd_cache *cache);
