/* Monitors compare the detectors' readings with thresholds, and raise and clear signals. See engine.c. */
#pragma once

#include "signal/engine/detectors.h"

/* What a detector has measured for one subject in one interval. Only `value` and `harmful` are required. */
struct reading {
    double value; /* in the detector's `measure` */
    bool harmful; /* something suffers from it; without that, no value raises a signal */
    bool critical;
    const char *subject; /* NULL for the whole host */

    uint64_t culprit_pid;     /* if 0, blame() searches by the detector's `culprit_metric` */
    const char *culprit_name; /* for a culprit that may have died before it had an `identity` event */
    uint64_t victim_pid;      /* if 0, list_victims() searches by the detector's `victim_metric` */
    const char *cgroup;       /* confines both searches */
    double culprit_rate;      /* see `target_rate` of blame() */

    double baseline;    /* given only by windowed detectors; the monitor computes it for the others */
    double trend;       /* the change of `value` in a minute */
    int64_t exhaustion; /* the time until the resource runs out at that rate */
};

/* The state of one detector's signal for one subject of one host. Its times are by `host->clock`. */
struct monitor {
    const struct detector *detector;
    char *subject;
    int64_t last_reading_at;

    double baseline;
    int64_t baseline_span; /* how much time the baseline is an average of */

    /* A breach is an unbroken series of harmful readings at or above the threshold. */
    int64_t breach_start; /* NO_BREACH if there is none */
    int64_t last_breach_at;

    struct event *raised; /* the `signal` event, until it is cleared */
    int64_t raised_at;
};

/* Where the monitors of all hosts send their signals. */
struct signal_output {
    struct sink *sink;
    int result; /* -1 once the sink has failed */
    uint64_t raised_count;

    /* Signals that are raised in quick succession form a group, which has the id of its first. */
    struct event *group_leader;
    int64_t last_raised_time;
};

/*
 * A detector calls this at most once for each subject in a tick. A subject that it leaves out counts as
 * harmless. The summary is formatted only if the reading raises the signal.
 */
void report_reading(struct evaluation *evaluation, const struct reading *reading, const char *summary, ...)
    PRINTF(3, 4);

/* Makes every hold time start again. */
void monitors_reset_pending(struct map *monitors);
/* Call it after the detectors have run. It clears the signals that are over, and frees idle monitors. */
void monitors_end_tick(struct map *monitors, const struct host *host, struct signal_output *output);
void monitors_cleanup(struct map *monitors);
