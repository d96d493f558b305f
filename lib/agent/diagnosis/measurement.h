/* A measurement is a host's telemetry summed over a span of time, with processes grouped by their name. */
#pragma once

#include "signal/engine/host.h"
#include "signal/engine/host_metrics.h"

/* The processes that share a name (comm). Those in the culprit's process tree form groups of their own. */
struct comm_group {
    char *name;
    bool in_culprit_tree;
    bool blocked_by_culprit; /* one of them has waited for a file lock that the culprit holds */
    uint32_t busiest_pid;
    double busiest_time;   /* the CPU demand plus the blocked time of busiest_pid, in one interval */
    unsigned peak_count;   /* the most processes in any one interval */
    unsigned latest_count; /* the processes in the latest interval */
    double amounts[METRIC_COUNT];
};

/* The process, cgroup and file system that a measurement is about. Any of them may be zero. */
struct focus {
    uint32_t culprit;
    uint64_t started;  /* the culprit's start time, which tells it from a later process with its pid */
    bool culprit_only; /* its descendants are not to blame */
    const char *cgroup, *volume;
};

/* The figures that are not kept for each comm_group. */
enum gauge {
    GAUGE_THROTTLED,    /* the time for which the focus's cgroup was throttled */
    GAUGE_CGROUP_CPU,   /* the CPU time of the focus's cgroup */
    GAUGE_CGROUP_STALL, /* the time for which the culprit's cgroup stalled on memory */
    GAUGE_OVERFLOWS,    /* the host's listen queue overflows */
    GAUGE_RESIDENT,     /* the growth of the culprit's resident memory */
    GAUGE_DESCRIPTORS,  /* the growth of the culprit's count of descriptors */
    GAUGE_VOLUME,       /* the growth of the used space on the focus's file system */
    GAUGE_COUNT
};

/* Empty when zeroed. */
struct measurement {
    double seconds;
    unsigned intervals;
    struct map groups;                      /* struct comm_group */
    double host_metrics[HOST_METRIC_COUNT]; /* each interval's value times its length in seconds */
    double gauges[GAUGE_COUNT];
    double last_levels[GAUGE_COUNT]; /* the latest reading, for each gauge that measures growth */
    char *full_cgroup;               /* a cgroup that holds the culprit and is at its memory limit, or NULL */
};

/* Adds the interval that has just ended on `host`. */
void measurement_add_interval(struct measurement *measurement, const struct host *host,
                              const struct focus *focus);
/* Multiplies the time, the host metrics and the groups' sums by `factor`, so that the past counts less. */
void measurement_decay(struct measurement *measurement, double factor);
void measurement_cleanup(struct measurement *measurement);

/* Turns one of the measurement's sums into an amount a second. */
static inline double measurement_rate(const struct measurement *measurement, double amount)
{
    return measurement->seconds > 0 ? amount / measurement->seconds : 0;
}

typedef VEC(const struct comm_group *) comm_groups;

static inline void comm_groups_cleanup(comm_groups *list)
{
    free(list->at);
}

/* Returns the groups that have any amount of `metric`, the greatest first. */
comm_groups measurement_ranked(const struct measurement *measurement, enum process_metric metric);
/* Returns the culprit, or NULL if the host does not know it or its pid has been reused. */
const struct host_process *focus_process(const struct focus *focus, const struct host *host);
/* Whether `process` is the culprit or, without culprit_only, one of its descendants. */
bool focus_includes(const struct focus *focus, const struct host *host, const struct host_process *process);
/* Appends text such as "cc1 (8 processes, the busiest pid 12)", with the name quoted if it needs to be. */
void format_comm_group(struct buf *out, const struct comm_group *group);
