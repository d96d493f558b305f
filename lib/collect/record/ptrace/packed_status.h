/* In a replay, makes the root's files and the user look as the recorded ones did. */
#pragma once

#include "collect/record/ptrace/packing.h"

/* Call it once the call's paths have been walked. Returns whether its return is needed. */
bool packed_status_entered(struct tracer *tracer, struct traced_task *task, const struct pack_rule *rule);
void packed_status_returned(struct packing *packing, struct traced_task *task, const struct pack_rule *rule,
                            int64_t result);
