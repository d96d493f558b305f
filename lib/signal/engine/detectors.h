/* The signals: one entry and one function each. ks-signal(1) gives the reason for each threshold. */
#pragma once

#include "signal/engine/host.h"

/* What a thresholds file can set. */
struct setting {
    int64_t threshold;
    int64_t hold; /* how long the figure must stay there; for a leak or crashes, the window that it is taken
                     over */
    bool off;
};

struct exam;

struct detector {
    const char *name, *measure;
    struct setting usual;
    bool windowed;
    enum process_metric cause, harm;
    void (*examine)(struct exam *exam);
};

/* Ends with an entry that has no name. */
extern const struct detector detectors[];

/* One detector's look at one interval of one host. */
struct exam {
    struct host *host;
    const struct detector *detector;
    const struct setting *setting;
    void *engine;
};

struct reading {
    double value;
    bool harmful;                 /* without this no value is enough: busy is not sick */
    const char *subject, *cgroup; /* NULL for the whole host */
    uint64_t culprit;             /* a pid; 0 leaves it to the detector's cause */
    const char *culprit_name;     /* for one that may never have been named */
    uint64_t victim;
    double rate;            /* see blame() */
    double baseline, trend; /* where the detector knows them better than by its past values */
    int64_t exhaustion;
    bool critical;
};

/* Call it at most once for each subject. One that is left out is taken to be well. */
void report_reading(struct exam *exam, struct reading reading, const char *summary, ...) PRINTF(3, 4);

/* pressures.c: what is scarce now. */
void examine_cpu_saturation(struct exam *exam);
void examine_cpu_throttling(struct exam *exam);
void examine_process_thrashing(struct exam *exam);
void examine_fork_storm(struct exam *exam);
void examine_memory_pressure(struct exam *exam);
void examine_swap_thrashing(struct exam *exam);
void examine_io_bottleneck(struct exam *exam);
void examine_blocking_syscall(struct exam *exam);
void examine_network_degradation(struct exam *exam);
void examine_tcp_exhaustion(struct exam *exam);

/* declines.c: what is running out, and what has died. */
void examine_memory_leak(struct exam *exam);
void examine_fd_leak(struct exam *exam);
void examine_disk_filling(struct exam *exam);
void examine_oom_kill(struct exam *exam);
void examine_crash_loop(struct exam *exam);
