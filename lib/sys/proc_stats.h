/* Statistics of single processes, read from /proc. */
#pragma once

#include "base/map.h"
#include "bpf/watch.h"

/* Where a process runs. All but `cgroup` may be NULL. */
struct placement {
    char *cgroup, *unit, *container, *pod;
    char *scheduled; /* the cgroup or autogroup within which the CPU scheduler weighs it against others */
};

/* The time since boot, in nanoseconds. */
int64_t proc_uptime(void);
/* Fills `report` with the process's totals since its start. Its I/O, run queue time, context switches and fd
 * table size are read only if `in_full`. Returns false if the process has ended. */
bool proc_read_process(uint32_t pid, bool in_full, struct thread_report *report);
uint64_t proc_count_fds(uint32_t pid);
uint64_t proc_fd_limit(uint32_t pid);

/* `fallback`, which may be NULL, is the cgroup to assume if the process has ended. */
void proc_read_placement(uint32_t pid, const char *fallback, struct placement *placement);
void placement_cleanup(struct placement *placement);

/* The process that holds the file lock for which `pid` waits, or 0. */
uint32_t proc_lock_holder(uint32_t pid);
/* The process with the longest accept queue, or 0. `*queued` gets the length of that queue. */
uint32_t proc_slowest_listener(uint64_t *queued);

/* Stands in for the eBPF task iterator: calls `take` with what each process has done since the last call.
 * `previous` holds the state between calls. It starts empty, and the first call reports nothing. */
void proc_scan_threads(struct map *previous, void (*take)(void *context, const struct thread_report *report),
                       void *context);
