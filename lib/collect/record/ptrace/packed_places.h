/* Repeats the addresses and the ports that the kernel chooses. */
#pragma once

#include "collect/record/ptrace/packing.h"

/* Returns whether the call's return is needed. */
bool packed_places_entered(struct tracer *tracer, struct traced_task *task, const struct pack_rule *rule);
void packed_places_returned(struct tracer *tracer, struct traced_task *task, const struct pack_rule *rule,
                            int64_t result);
