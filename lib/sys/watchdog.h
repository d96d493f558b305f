/* A helper process that kills a cgroup's members as soon as we are gone, however we end. */
#pragma once

#include "sys/cgroup.h"

/* Returns a descriptor whose closing triggers the watchdog. Call it before starting threads. */
int watchdog_start(const struct cgroup *cgroup);
