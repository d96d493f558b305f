/* Limits on the memory and the number of processes of a whole tree, by cgroups of either version. */
#pragma once

#include "base/alloc.h"

/* 0 is no limit. */
struct limits {
    int64_t memory, processes;
};

/* clang-format off */
#define LIMIT_OPTIONS(limits) \
    {"memory", 0, OPTION_SIZE, &(limits).memory, "SIZE", "limit the memory of all its processes together"}, \
    {"processes", 0, OPTION_NUMBER, &(limits).processes, "N", "limit its processes and threads"}
/* clang-format on */

struct enclosure;

/* Fails if a limit cannot be enforced. With `own_users` the tree will have a user namespace of its own, in
 * which the kernel counts processes without any cgroup, unless they are root's. */
struct enclosure *enclosure_new(struct limits limits, bool own_users);
/* For the tree's first process to call, once it is in its user namespace. */
int enclosure_enter(const struct enclosure *enclosure);
/* Whether the kernel killed a process for want of memory, or refused one. */
bool enclosure_hit_memory(const struct enclosure *enclosure);
bool enclosure_hit_processes(const struct enclosure *enclosure);
/* Kills whatever is still in its cgroups. */
void enclosure_free(struct enclosure *enclosure);
DEFINE_CLEANUP(enclosure)
