/* The figures that the kernel keeps for the host, its disks, file systems and cgroups. */
#pragma once

#include "collect/watch/process_table.h"
#include "sys/mounts.h"

/* Zeroed at the start. The first reading of a counter, and one after it has been reset, counts as no change.
 */
struct gauges {
    struct map counters; /* the latest readings, by name */
    uint64_t round;
    struct buf text;
    mounts mounted;
    int64_t mounts_read_at;
    char *cgroup_roots[2]; /* of version 2, and of version 1's cpu hierarchy; NULL if there is none */
};

/* Fills in all but the host's name and the interval. `waited` is a rough figure, for want of a better one. */
void gauges_read_host(struct gauges *gauges, int64_t interval, struct pulse_fields *pulse);
int gauges_report_disks(struct gauges *gauges, const struct census *census);
int gauges_report_filesystems(struct gauges *gauges, const struct census *census);
/* Those that the census has noted, and those above them. */
int gauges_report_cgroups(struct gauges *gauges, struct census *census);
/* Makes it say every level again, for a reader that begins here. */
void gauges_repeat_levels(struct gauges *gauges);
void gauges_cleanup(struct gauges *gauges);
