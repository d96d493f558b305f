/*
 * The memory of another process: either live, or the few blocks that were copied before it died. A block is
 * read once and kept, so a `struct remote` serves for one stack trace.
 */
#pragma once

#include <sys/types.h>

#include "base/map.h"
#include "base/rights.h"

/* A copy has small blocks. A live process is read by the page, so that neighbours are from the same moment.
 */
#define REMOTE_BLOCK_SIZE 512
#define REMOTE_PAGE_SIZE 4096

/* When zeroed, it is a copy that has no blocks yet. */
struct remote {
    bool live;
    int fd;            /* /proc/TID/mem, if it is live */
    struct map blocks; /* from an aligned address to a block, or if it is live to a page */
};

/*
 * Opens the memory of a thread's process, which goes on running. It needs the permission to trace the
 * process. Returns false with errno set.
 */
bool remote_open(struct remote *remote, pid_t tid, enum rights rights);
/* Adds a block to a copy. One that is not aligned or not of REMOTE_BLOCK_SIZE is ignored. */
void remote_add_block(struct remote *remote, uint64_t address, struct bytes block);
/* Copies up to the first byte that cannot be read, and returns the count. */
size_t remote_read(struct remote *remote, uint64_t address, void *data, size_t size);
/* The little-endian number of `size` bytes at `address`, or 0 if it cannot be read. */
uint64_t remote_number(struct remote *remote, uint64_t address, size_t size);
/* Makes a live process be read afresh. */
void remote_forget(struct remote *remote);
void remote_cleanup(struct remote *remote);

static inline uint64_t remote_word(struct remote *remote, uint64_t address)
{
    return remote_number(remote, address, sizeof(uint64_t));
}
