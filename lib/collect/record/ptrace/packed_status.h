/* In a replay, makes the root's files look as the recorded ones did. */
#pragma once

#include "collect/record/ptrace/packing.h"

/* For the return of a call whose rule has `status` or `changes_owner`. */
void packed_status_returned(struct packing *packing, struct traced_task *task, const struct pack_rule *rule,
                            int64_t result);
