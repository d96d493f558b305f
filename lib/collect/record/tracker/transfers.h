/* Reads, writes, sends and receives. Private to this folder. */
#pragma once

#include "collect/record/tracker/state.h"

/* The first slot for writes. Those before it are for reads. */
#define FIRST_WRITE_SLOT (BATCH_SLOTS / 2)

/* The event of a transfer on the first operand that is not coalesced with others. Its strings last until the
 * next event is made. */
struct event make_transfer_event(struct tracker *tracker, const struct call *call,
                                 const struct batch_totals *totals);

/* Reports FICLONE or FICLONERANGE as a read of the second operand and a write of the first. */
void report_clone(struct tracker *tracker, const struct call *call);

/* Frees a value of tracker.io_batches. */
void io_batches_free(void *batches);
