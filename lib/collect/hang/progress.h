/* Tells when a run last made progress. PROGRESS in ks-hangs(7) says what counts. */
#pragma once

#include "base/map.h"
#include "evidence/stream/event.h"
#include "sys/processes.h"

struct progress {
    int64_t last;    /* by host_now(); set it to begin */
    struct map seen; /* the set of hashes of the commands and reads that have occurred */

    struct map cpu_times; /* of each process with its reaped children (int64_t), at the last poll */
    struct map
        transfers; /* the context switches (uint64_t) of each thread that was then in a read or write */
    int64_t polled_at;
    int64_t window_began, window_cpu_time;
};

void progress_observe(struct progress *progress, const struct event *event);
/* Counts the CPU time that the processes have used. `window` is the time over which it is averaged. */
void progress_poll(struct progress *progress, const pids *members, int64_t window);
void progress_cleanup(struct progress *progress);
