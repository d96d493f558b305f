/* What each action of the catalogue would change on this host now. */
#pragma once

#include "agent/remedy/catalogue.h"

/* What a limit leaves the culprit: of the host's CPUs, or of its present disk traffic. */
#define LIMITED_PART 0.1

/* on_processes.c */
int plan_renice(const struct order *order, struct plan *plan);
int plan_idle(const struct order *order, struct plan *plan);
int plan_affinity(const struct order *order, struct plan *plan);
int plan_ionice(const struct order *order, struct plan *plan);
int plan_pause(const struct order *order, struct plan *plan);
int plan_resume(const struct order *order, struct plan *plan);
int plan_terminate(const struct order *order, struct plan *plan);

/* on_cgroups.c */
int plan_cpu_limit(const struct order *order, struct plan *plan);
int plan_io_limit(const struct order *order, struct plan *plan);
int plan_memory_limit(const struct order *order, struct plan *plan);
int plan_raise_cpu_limit(const struct order *order, struct plan *plan);
int plan_raise_memory_limit(const struct order *order, struct plan *plan);
int plan_restart(const struct order *order, struct plan *plan);

/* on_host.c */
int plan_sync(const struct order *order, struct plan *plan);
int plan_drop_caches(const struct order *order, struct plan *plan);
int plan_swappiness(const struct order *order, struct plan *plan);
int plan_writeback(const struct order *order, struct plan *plan);
int plan_port_range(const struct order *order, struct plan *plan);

/* An attribute of the disk that is the order's subject, which the caller frees, or NULL. */
char *disk_attribute(const struct order *order, const char *name);
