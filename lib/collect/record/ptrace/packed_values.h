/* Gives a thread the time, the random bytes and the other answers that a replay repeats. */
#pragma once

#include "collect/record/ptrace/packing.h"

/* The task is stopped before the first instruction of a new program. */
void packed_values_begin_program(struct tracer *tracer, struct traced_task *task);
/* The task is about to open what `live` leads to. */
void packed_values_note_open(struct tracer *tracer, struct traced_task *task, const char *live);
/* Returns whether the call's return is wanted. */
bool packed_values_entered(struct tracer *tracer, struct traced_task *task, const struct pack_rule *rule);
void packed_values_returned(struct tracer *tracer, struct traced_task *task, const struct pack_rule *rule,
                            int64_t result);
