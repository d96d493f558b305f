/*
 * The detectors. Each kind of signal has one entry in detectors[] and one function that measures it.
 * ks-signal(1) gives the reason for each threshold.
 */
#pragma once

#include "signal/engine/host.h"

/* What a thresholds file can set for one detector. */
struct setting {
    int64_t threshold;
    /* How long the value must stay at the threshold. For a windowed detector, the length of its window. */
    int64_t hold;
    bool off;
};

/* One run of one detector, on the interval of one host that has just ended. */
struct evaluation {
    struct host *host;
    const struct detector *detector;
    const struct setting *setting;

    /* These are only for report_reading(). */
    struct map *monitors;
    struct signal_output *output;
};

struct detector {
    const char *name;
    const char *measure; /* the unit of its value and threshold, in words */
    struct setting defaults;
    /*
     * Its value already covers a window of time, so it raises the signal as soon as it is at the threshold.
     */
    bool windowed;
    /* The metrics by which processes are ranked as culprits and as victims. METRIC_NONE means no search. */
    enum process_metric culprit_metric, victim_metric;
    /* Calls report_reading() for each subject. */
    void (*detect)(struct evaluation *evaluation);
};

/* Ends with an entry that has no name. */
extern const struct detector detectors[];

/* detect_pressure.c: tasks are waiting for a resource now. */
void detect_cpu_saturation(struct evaluation *evaluation);
void detect_cpu_throttling(struct evaluation *evaluation);
void detect_process_thrashing(struct evaluation *evaluation);
void detect_fork_storm(struct evaluation *evaluation);
void detect_memory_pressure(struct evaluation *evaluation);
void detect_swap_thrashing(struct evaluation *evaluation);
void detect_io_bottleneck(struct evaluation *evaluation);
void detect_blocking_syscall(struct evaluation *evaluation);
void detect_network_degradation(struct evaluation *evaluation);
void detect_tcp_exhaustion(struct evaluation *evaluation);

/* detect_growth.c: the use of a resource keeps growing, so that it will run out. */
void detect_memory_leak(struct evaluation *evaluation);
void detect_fd_leak(struct evaluation *evaluation);
void detect_disk_filling(struct evaluation *evaluation);

/* detect_deaths.c: processes have been killed or have crashed. */
void detect_oom_kill(struct evaluation *evaluation);
void detect_crash_loop(struct evaluation *evaluation);
