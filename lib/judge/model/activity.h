/* When each process ran on a CPU, when it waited and for what, and who told it to end. */
#pragma once

#include "judge/model/commands.h"

/* Times from the evidence are cut to these, so that sums and differences of them do not overflow. */
#define TIME_CEILING (INT64_C(1) << 62)
#define DURATION_CEILING (INT64_C(1) << 55)

/* A period in which a process did one thing. Periods are merged when there are many, so `amount` can be less
 * than their length. For CPU time, it is more if several threads ran. */
struct stretch {
    int64_t from, to, amount;
    enum wait_kind kind; /* WAIT_KIND_NONE for CPU time */
    const char *object;  /* of a wait, or ""; equal objects have one address */
};

typedef VEC(struct stretch) stretches;

struct process_activity {
    stretches cpu, waits;
    int64_t cpu_gap;     /* samples that are closer than this belong to one stretch */
    int64_t killed;      /* when a recorded process first told it to end, or 0 */
    int64_t interrupted; /* when something outside the recording last did, or 0 */
};

struct activity {
    VEC(struct process_activity) by_process; /* by the process's index; it may be shorter than that */
    struct map objects;                      /* a set */
    uint64_t wait_count;
    int64_t group_killed; /* when a recorded process last told a process group to end */
};

/* Call it after the commands have observed the event. */
void activity_observe(struct activity *activity, struct commands *commands, const struct event *event);
const struct process_activity *activity_of(const struct activity *activity, const struct process *process);
void activity_cleanup(struct activity *activity);

/* The part of the stretch's amount that lies between two times, if it is spread evenly. */
int64_t stretch_share(const struct stretch *stretch, int64_t from, int64_t to);

static inline int64_t clamp_time(int64_t time, int64_t earliest, int64_t latest)
{
    return MAX(earliest, MIN(time, latest));
}
