/* A host's telemetry summed over a stretch of time, by the names of its processes. */
#pragma once

#include "signal/engine/host.h"
#include "signal/engine/host_metrics.h"

/* The processes of one name, inside or outside the culprit's family. */
struct crowd {
    char *name;
    bool family, held_up; /* the second: by the culprit's lock */
    uint32_t pid;         /* the busiest of them */
    unsigned count;       /* the most that there were in one interval */
    double amounts[METRIC_COUNT];

    double busiest;
    unsigned present;
};

/* What a sample is about. All of it may be zero. */
struct focus {
    uint32_t culprit;
    uint64_t started;
    bool alone; /* its descendants are not to blame */
    const char *cgroup, *volume;
};

enum gauge {
    GAUGE_THROTTLED, /* these three are of the cgroup */
    GAUGE_CGROUP_CPU,
    GAUGE_CGROUP_STALL,
    GAUGE_OVERFLOWS,
    GAUGE_RESIDENT, /* these three are what a level has gained */
    GAUGE_DESCRIPTORS,
    GAUGE_VOLUME,
    GAUGE_COUNT
};

/* Empty when zeroed. */
struct sample {
    double seconds;
    unsigned intervals;
    struct map crowds;
    double host_metrics[HOST_METRIC_COUNT], gauges[GAUGE_COUNT]; /* the first weighted by seconds */
    double levels[GAUGE_COUNT];
    char *full_cgroup; /* one around the culprit that is at its memory limit */
};

/* Adds the interval that has just ended. */
void sample_add(struct sample *sample, const struct host *host, const struct focus *focus);
/* Scales everything down, so that the past counts for less. */
void sample_fade(struct sample *sample, double factor);
void sample_cleanup(struct sample *sample);

static inline double sample_rate(const struct sample *sample, double amount)
{
    return sample->seconds > 0 ? amount / sample->seconds : 0;
}

typedef VEC(const struct crowd *) crowds;

/* Those that bear any of a burden, the greatest first. Free `at`. */
crowds sample_ranked(const struct sample *sample, enum process_metric metric);
/* The culprit, if it is still the process that was meant. */
const struct host_process *focus_process(const struct focus *focus, const struct host *host);
bool focus_includes(const struct focus *focus, const struct host *host, const struct host_process *process);
/* "cc1 (8 processes, the busiest pid 12)", with the name quoted if it needs to be. */
void crowd_name(struct buf *out, const struct crowd *crowd);
