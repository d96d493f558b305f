/* What /proc says of single processes. */
#pragma once

#include "base/map.h"
#include "bpf/watch.h"

struct placement {
    char *cgroup, *unit, *container, *pod, *scheduled;
};

/* Since boot, in nanoseconds. */
int64_t proc_uptime(void);
/* The tallies are its totals; those of disks and waiting only `in_full`. False if it has ended. */
bool proc_read_process(uint32_t pid, bool in_full, struct thread_report *report);
/* `fallback` (may be NULL) is the cgroup of one that has ended. */
void proc_read_placement(uint32_t pid, const char *fallback, struct placement *place);
void placement_cleanup(struct placement *place);
uint64_t proc_count_fds(uint32_t pid);
uint64_t proc_fd_limit(uint32_t pid);
/* Who holds the file lock that it waits for; 0 if there is none. */
uint32_t proc_lock_holder(uint32_t pid);
/* The process with the longest queue of connections to accept, or 0. */
uint32_t proc_slowest_listener(uint64_t *queued);

/* Without eBPF: reports what each process has done since `previous`, which it keeps up to date. */
void proc_sweep(struct map *previous, void (*take)(void *context, const struct thread_report *report),
                void *context);
