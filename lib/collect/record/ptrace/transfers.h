/* Reads, writes, sends and receives. */
#pragma once

#include "collect/record/ptrace/state.h"

/* Returns whether the call's return is wanted. */
bool transfer_entered(struct tracer *tracer, struct traced_task *task);
void transfer_returned(struct tracer *tracer, struct traced_task *task, int64_t result);
/* Ends the task's batches, so that its I/O stays in order with whatever else it does to files. */
void transfers_end_batches(struct traced_task *task);
