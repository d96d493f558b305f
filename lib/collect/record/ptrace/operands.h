/* Gathers what a call's rule asks for, into `task->call.message`. */
#pragma once

#include "collect/record/ptrace/state.h"

/* Begins the message, with all that is known before the call has run. */
void operands_gather(struct tracer *tracer, struct traced_task *task);
/* Whether another thread has rewritten one of the call's paths since. */
bool operands_were_rewritten(struct tracer *tracer, struct traced_task *task);
/* Gives the message the call's result, and sends it. */
void operands_send(struct tracer *tracer, struct traced_task *task, int64_t result);
