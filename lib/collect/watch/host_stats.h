/* The figures that the kernel keeps for the whole host, and for its disks, file systems and cgroups. */
#pragma once

#include "collect/watch/process_table.h"
#include "sys/mounts.h"

/* Zero it to begin. */
struct host_stats {
    struct map readings; /* the latest of each counter and level, by its name and owner */
    uint64_t tick;       /* the number of calls of host_stats_read() */
    struct buf text;     /* the file that was read last */

    mounts mounted;
    int64_t mounts_read_at;
    char *cgroup2_root;     /* NULL if it is not mounted */
    char *cgroup1_cpu_root; /* likewise, for the cpu hierarchy of version 1 */
};

/*
 * Begins a tick, and fills in all of `pulse` but the host, the interval and the boot id. `waited` is only an
 * estimate, from the number of runnable tasks at this moment.
 */
void host_stats_read(struct host_stats *stats, int64_t interval, struct pulse_fields *pulse);

/* These take the sink, the time and the host's name from `table`. */
int host_stats_report_disks(struct host_stats *stats, const struct process_table *table);
int host_stats_report_filesystems(struct host_stats *stats, const struct process_table *table);
/* Reports those of table->cgroups and their ancestors, and empties that set. */
int host_stats_report_cgroups(struct host_stats *stats, struct process_table *table);

/* Has each file system reported again, so that a stream that begins here can be read alone. */
void host_stats_reset_levels(struct host_stats *stats);
void host_stats_cleanup(struct host_stats *stats);
