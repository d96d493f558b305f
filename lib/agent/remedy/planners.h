/* One planner for each action of the catalogue. plan_action() in plan.h states what they all promise. */
#pragma once

#include "agent/remedy/plan.h"

/* plan_processes.c */
int plan_renice(const struct plan_input *input, struct plan *plan);
int plan_idle(const struct plan_input *input, struct plan *plan);
int plan_affinity(const struct plan_input *input, struct plan *plan);
int plan_ionice(const struct plan_input *input, struct plan *plan);
int plan_pause(const struct plan_input *input, struct plan *plan);
int plan_resume(const struct plan_input *input, struct plan *plan);
int plan_terminate(const struct plan_input *input, struct plan *plan);

/* plan_cgroups.c */
int plan_cpu_limit(const struct plan_input *input, struct plan *plan);
int plan_io_limit(const struct plan_input *input, struct plan *plan);
int plan_memory_limit(const struct plan_input *input, struct plan *plan);
int plan_raise_cpu_limit(const struct plan_input *input, struct plan *plan);
int plan_raise_memory_limit(const struct plan_input *input, struct plan *plan);
int plan_restart(const struct plan_input *input, struct plan *plan);

/* plan_host.c */
int plan_sync(const struct plan_input *input, struct plan *plan);
int plan_drop_caches(const struct plan_input *input, struct plan *plan);
int plan_swappiness(const struct plan_input *input, struct plan *plan);
int plan_writeback(const struct plan_input *input, struct plan *plan);
int plan_port_range(const struct plan_input *input, struct plan *plan);
