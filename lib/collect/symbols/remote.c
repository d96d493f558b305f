/*
 * Reads another process through /proc/TID/mem. Unlike process_vm_readv(2), that is checked against the
 * effective ids, which are the ones that WITH_RIGHTS() changes, and it does not wait for a userfaultfd.
 */
#include "collect/symbols/remote.h"

#include <errno.h>
#include <unistd.h>

#include "base/units.h"
#include "sys/processes.h"

/* It bounds the time and memory that a corrupt process can cost. */
#define BLOCK_LIMIT (64 * MIB / REMOTE_PAGE_SIZE)

bool remote_open(struct remote *remote, pid_t tid, enum rights rights)
{
    remote->fd = thread_open_memory(tid, rights);
    remote->live = remote->fd >= 0;
    remote->error = remote->live ? 0 : errno;
    return remote->live;
}

void remote_add_block(struct remote *remote, uint64_t address, struct bytes block)
{
    if (address % REMOTE_BLOCK_SIZE || block.size != REMOTE_BLOCK_SIZE ||
        remote->blocks.entries.count >= BLOCK_LIMIT)
        return;
    memcpy(map_make(&remote->blocks, KEY(address), REMOTE_BLOCK_SIZE), block.data, REMOTE_BLOCK_SIZE);
}

static const char *find_block(struct remote *remote, uint64_t address)
{
    const char *known = map_get(&remote->blocks, KEY(address));
    if (known || !remote->live || !address || address > INT64_MAX ||
        remote->blocks.entries.count >= BLOCK_LIMIT)
        return known;

    AUTO_FREE char *block = xrealloc(NULL, 1, REMOTE_PAGE_SIZE);
    if (pread(remote->fd, block, REMOTE_PAGE_SIZE, (off_t)address) != REMOTE_PAGE_SIZE)
        return NULL;
    map_put(&remote->blocks, KEY(address))->value = block;
    return TAKE(block);
}

size_t remote_read(struct remote *remote, uint64_t address, void *data, size_t size)
{
    size_t block_size = remote->live ? REMOTE_PAGE_SIZE : REMOTE_BLOCK_SIZE;
    size_t done = 0;
    while (done < size) {
        size_t within = (address + done) % block_size;
        const char *block = find_block(remote, address + done - within);
        if (!block)
            break;

        size_t count = MIN(size - done, block_size - within);
        memcpy((char *)data + done, block + within, count);
        done += count;
    }
    return done;
}

uint64_t remote_number(struct remote *remote, uint64_t address, size_t size)
{
    uint64_t value = 0;
    return remote_read(remote, address, &value, size) == size ? value : 0;
}

void remote_forget(struct remote *remote)
{
    map_cleanup(&remote->blocks);
}

void remote_cleanup(struct remote *remote)
{
    if (remote->live)
        close(remote->fd);
    remote->live = false;
    map_cleanup(&remote->blocks);
}
