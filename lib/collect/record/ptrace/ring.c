/*
 * A ring with one writer and one reader. Writing makes no system call unless the reader has to be woken,
 * which matters because a traced thread waits while the tracer works.
 */
#include "collect/record/ptrace/ring.h"

#include <poll.h>
#include <stdatomic.h>
#include <sys/mman.h>
#include <sys/socket.h>

#include "base/error.h"
#include "base/units.h"

#define RING_SIZE ((size_t)(2 * MIB))
#define WAKE_THRESHOLD (RING_SIZE / 4)
#define FULL_WAIT_MS 1

struct shared_ring {
    _Atomic uint64_t written, taken; /* totals, which never wrap */
    atomic_bool woken;               /* the reader has been woken, and has not read since */
    char data[RING_SIZE];
};

struct shared_ring *shared_ring_new(void)
{
    void *memory =
        mmap(NULL, sizeof(struct shared_ring), PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0);
    if (memory != MAP_FAILED)
        return memory;

    error_set(errno, "cannot make the tracer's buffer");
    return NULL;
}

void shared_ring_free(struct shared_ring *ring)
{
    if (ring)
        munmap(ring, sizeof(*ring));
}

/* How many of `wanted` bytes from the position `total` lie before the end of the array. */
static size_t contiguous(uint64_t total, size_t wanted)
{
    return MIN(wanted, RING_SIZE - total % RING_SIZE);
}

bool shared_ring_write(struct shared_ring *ring, int socket, struct bytes data, bool urgent)
{
    while (data.size) {
        uint64_t written = ring->written;
        size_t used = written - ring->taken;
        size_t size = contiguous(written, MIN(data.size, RING_SIZE - used));

        memcpy(ring->data + written % RING_SIZE, data.data, size);
        ring->written = written + size;
        data = (struct bytes){data.data + size, data.size - size};

        if ((urgent || used + size >= WAKE_THRESHOLD) && !atomic_exchange(&ring->woken, true))
            send(socket, "", 1, MSG_NOSIGNAL | MSG_DONTWAIT);

        /* POLLHUP needs no asking. A reader that has only shut down its own sending is still reading. */
        if (!size && poll(&(struct pollfd){.fd = socket}, 1, FULL_WAIT_MS) > 0)
            return false;
    }
    return true;
}

bool shared_ring_read(struct shared_ring *ring, struct buf *out)
{
    ring->woken = false;

    uint64_t taken = ring->taken;
    size_t available = ring->written - taken;
    size_t first = contiguous(taken, available);

    buf_add(out, ring->data + taken % RING_SIZE, first);
    buf_add(out, ring->data, available - first);
    ring->taken = taken + available;
    return available >= RING_SIZE - WAKE_THRESHOLD;
}
