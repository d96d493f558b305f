/* Adds the files that a call names to the pack, before the call runs. */
#pragma once

#include "collect/record/ptrace/packing.h"

void packed_paths_entered(struct tracer *tracer, struct traced_task *task, const struct pack_rule *rule);
/* For a path that the task uses without naming it in a call. */
void packed_paths_use(struct tracer *tracer, struct traced_task *task, const char *path, enum packed_use use);
