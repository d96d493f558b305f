/* Limits on the memory and the number of processes of a whole tree, by cgroups of either version. */
#pragma once

#include "base/alloc.h"

/* 0 is no limit. */
struct resource_limits {
    int64_t memory, processes;
};

struct cgroup_limits;

/* Fails if a limit cannot be enforced. `own_user_namespace` says that the tree will have a user namespace of
 * its own. There RLIMIT_NPROC can limit the processes without any cgroup, unless they are root's. */
struct cgroup_limits *cgroup_limits_new(struct resource_limits limits, bool own_user_namespace);
/* Puts the caller under the limits. The tree's first process calls it, once it is in its user namespace. */
int cgroup_limits_enter(const struct cgroup_limits *cgroups);
/* Whether the kernel killed a process for want of memory, or refused a fork. */
bool cgroup_limits_hit_memory(const struct cgroup_limits *cgroups);
bool cgroup_limits_hit_processes(const struct cgroup_limits *cgroups);
/* Kills whatever is still in its cgroups. */
void cgroup_limits_free(struct cgroup_limits *cgroups);
DEFINE_CLEANUP(cgroup_limits)
