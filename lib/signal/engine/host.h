/*
 * The state of one host, built from its telemetry: its processes with moving averages of their metrics, its
 * file systems, and the events of the current interval. The signal engine and the agent both use it.
 */
#pragma once

#include "base/map.h"
#include "judge/model/model.h"

/* What a process can be blamed for, or suffer from. */
enum process_metric {
    METRIC_NONE,
    METRIC_DEMAND,      /* the sum of the next two */
    METRIC_RUNNING,     /* time on a CPU */
    METRIC_WAITING,     /* time on a run queue; 0 for a niced process, which waits by choice */
    METRIC_BLOCKING,    /* time in uninterruptible sleep or waiting for a file lock */
    METRIC_SWITCHES,    /* context switches */
    METRIC_FORKS,       /* processes started */
    METRIC_DISK,        /* bytes of block I/O */
    METRIC_WRITING,     /* bytes written for disks or, if there are none, anywhere */
    METRIC_FAULTS,      /* major page faults */
    METRIC_MEMORY,      /* resident size times seconds; it counts in full only while pages are faulted in */
    METRIC_RETRANSMITS, /* TCP segments sent again */
    METRIC_SEGMENTS,    /* TCP segments sent on the connections that had retransmissions */
    METRIC_PORTS,       /* connects that found no free local port */
    METRIC_COUNT
};

#define GROWTH_BUCKETS 8

/* The minimum of a level, such as resident size, in each part of a sliding window. See detect_growth.c. */
struct growth_window {
    uint64_t minima[GROWTH_BUCKETS]; /* of the finished buckets, the oldest first */
    size_t finished_count;
    uint64_t open_minimum; /* of the bucket that is being filled */
    int64_t open_since;    /* 0 before the first sample */
};

struct growth_history {
    struct growth_window short_window, long_window;
};

struct host_process {
    struct event *identity; /* its latest `identity` event */
    struct event *load;     /* its `load` event of the current interval, or NULL */
    /* Exponential moving averages of each metric per second, over about half a second and a minute. */
    double recent[METRIC_COUNT], usual[METRIC_COUNT];
    uint64_t resident, fds, fd_limit;
    struct growth_history memory_growth, fd_growth;
    char peer[64];   /* of its latest TCP retransmission */
    int64_t gone_at; /* when it exited, or 0 if it has not */
    int64_t last_event_at;
};

#define FREE_SAMPLES 4

/* A mounted file system. Sizes are in bytes. */
struct volume {
    uint64_t size, free;
    uint64_t free_samples[FREE_SAMPLES]; /* a second apart, the latest first */
    size_t sample_count;
};

struct host {
    char *name;
    /*
     * The sum of its intervals, which steps of the wall clock and gaps do not move. `*_at` fields go by it.
     */
    int64_t clock;
    int64_t time;              /* the wall-clock time of the latest `pulse` event */
    struct pulse_fields pulse; /* that event's host-wide counters */
    struct map processes;      /* struct host_process, by pid */
    struct map volumes;        /* struct volume, by mount point */
    int64_t volumes_sampled_at;
    events current;     /* the `death`, `oom`, `disk` and `cgroup` events of the current interval */
    struct map crashes; /* private to detect_crash_loop() */
};

/*
 * Finds the host of a telemetry event in a map by name, or adds it. A new value has `size` zeroed bytes, so
 * that the caller can have a larger struct that begins with a struct host. Fails if there are too many hosts.
 */
void *host_of(struct map *hosts, const struct event *event, size_t size);
/* Takes any telemetry event of the host except `pulse`. */
void host_observe(struct host *host, const struct event *event);
/* Takes the `pulse` event that ends an interval. Returns false if a gap or a clock step came before it. */
bool host_end_interval(struct host *host, const struct event *pulse);
/* Discards the events of the interval that has ended. */
void host_begin_interval(struct host *host);
struct host_process *host_find_process(const struct host *host, uint64_t pid);
/* The process's metrics in the interval that has just ended, as totals and not as rates. */
void host_process_amounts(const struct host_process *process, int64_t interval, double amounts[METRIC_COUNT]);
void host_cleanup(struct host *host);

static inline const struct identity_fields *host_process_identity(const struct host_process *process)
{
    return &process->identity->identity;
}

/* The rest is in blame.c. */

struct suspect {
    const struct host_process *process; /* NULL if no process has any of the metric */
    unsigned share;                     /* of it and its descendants, in percent */
};

/*
 * Finds the process that is responsible for most of a metric, within `cgroup` unless that is NULL. If
 * `target_rate` is not 0, it looks for the process whose rate is nearest to that, instead of the highest.
 */
struct suspect blame(const struct host *host, enum process_metric metric, const char *cgroup,
                     double target_rate);
/* Whether `process` is `ancestor` or descends from it. Either may be NULL. */
bool descends_from(const struct host *host, const struct host_process *process,
                   const struct host_process *ancestor);
/* Appends one item, "PID NAME", to a signal's list of victims. */
void add_victim(struct buf *list, const struct host_process *process);
/* Appends the processes that have the most of a metric, except for the culprit and its descendants. */
void list_victims(const struct host *host, enum process_metric metric, const struct host_process *culprit,
                  const char *cgroup, struct buf *list);
