/* A queue of bytes in shared memory, from the tracer's process to the recorder's. It never drops any. */
#pragma once

#include "base/buf.h"

struct shared_ring;

/* Call it before forking the writer. */
struct shared_ring *shared_ring_new(void);
void shared_ring_free(struct shared_ring *ring);

/* Appends `data`, and waits while the ring is full. `socket` leads to the reader, which is woken through it
 * if the data is `urgent` or the ring is filling. Returns false if the reader has gone. */
bool shared_ring_write(struct shared_ring *ring, int socket, struct bytes data, bool urgent);
/* Moves all that is in the ring to `out`. Returns whether the ring was so full that the writer may be behind.
 */
bool shared_ring_read(struct shared_ring *ring, struct buf *out);
