/* What the telemetry of one host has said so far. Its clock is the sum of its intervals, so steps and gaps do
 * not move it. */
#pragma once

#include "base/map.h"
#include "judge/model/model.h"

/* What a process can be blamed for, or suffer from. All are rates, smoothed over about half a second. */
enum process_metric {
    METRIC_NONE,
    METRIC_DEMAND, /* CPU time used and wanted */
    METRIC_RUNNING,
    METRIC_WAITING,
    METRIC_BLOCKING,
    METRIC_SWITCHES,
    METRIC_FORKS,
    METRIC_DISK,
    METRIC_WRITING,
    METRIC_FAULTS,
    METRIC_MEMORY, /* its size, in full only while it takes more pages */
    METRIC_RETRANSMITS,
    METRIC_SEGMENTS,
    METRIC_PORTS,
    METRIC_COUNT
};

#define CLIMB_STEPS 8

/* The lowest level in each of the latest stretches of time. A leak raises the floor; work that is undone does
 * not. */
struct climb {
    uint64_t floors[CLIMB_STEPS], lowest;
    size_t count;
    int64_t began; /* the current stretch */
};

struct host_process {
    struct event *identity;
    struct event *load; /* of the interval under way, or NULL */
    double now[METRIC_COUNT], usual[METRIC_COUNT];
    uint64_t resident, fds, fd_limit;
    struct climb memory_climbs[2], fd_climbs[2]; /* over the window, and over a far longer one */
    char peer[64];
    int64_t gone_at, heard_at;
};

#define FREE_SAMPLES 4

struct volume {
    uint64_t size, free;
    uint64_t earlier[FREE_SAMPLES]; /* a second apart, the latest first */
    size_t count;
};

struct host {
    char *name;
    int64_t clock, time, sampled_at;
    struct pulse_fields pulse;
    struct map processes; /* by pid */
    struct map volumes;   /* by path */
    events current;       /* the deaths, kills, disks and cgroups of the interval under way */
    struct map crashes;   /* the detector's own */
    struct map states;    /* the engine's own */
};

/* Finds the host of such an event in a map by name, or adds it as the start of `size` bytes. NULL if there
 * are too many. */
void *host_of(struct map *hosts, const struct event *event, size_t size);
/* Takes any event of the host but its pulse. */
void host_observe(struct host *host, const struct event *event);
/* Ends an interval. Returns false if it does not follow on from the one before. */
bool host_beat(struct host *host, const struct event *pulse);
void host_begin_interval(struct host *host);
struct host_process *host_find_process(const struct host *host, uint64_t pid);
/* What the process bore in the interval that has just ended: sums, not rates. */
void host_process_amounts(const struct host_process *process, int64_t interval, double amounts[METRIC_COUNT]);
void host_cleanup(struct host *host);

/* blame.c */
struct suspect {
    const struct host_process *process; /* NULL if nobody bears any */
    unsigned share;                     /* in percent */
};

/* `cgroup` (may be NULL) confines the search. A nonzero `rate` looks for the burden nearest to it, not the
 * greatest. */
struct suspect blame(const struct host *host, enum process_metric metric, const char *cgroup, double rate);
/* Whether it is `ancestor`, or descends from it. Either may be NULL. */
bool descends_from(const struct host *host, const struct host_process *process,
                   const struct host_process *ancestor);
/* Appends those outside the culprit's family who suffer most, as a list. */
void list_victims(const struct host *host, enum process_metric harm, const struct host_process *culprit,
                  const char *cgroup, struct buf *list);
