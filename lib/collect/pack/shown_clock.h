/*
 * The wall clock that a replayed command is shown, as far as files are concerned.
 *
 * The kernel stamps a file with the machine's time, which to the command lies in the future. So when the
 * command looks at such a file, the tracer first gives it the mtime that the command saw in the recording.
 * If there is none, this converts the kernel's stamp, in a way that keeps the order of files.
 */
#pragma once

#include "base/map.h"

/* At this time of the machine, the command had been shown that one. */
struct clock_anchor {
    int64_t real, shown;
};

struct shown_clock {
    VEC(struct clock_anchor) anchors; /* both of their times rise */
    struct map stamps;                /* the set of the mtimes that we have given to files */
};

/* The machine's CLOCK_REALTIME. */
int64_t wall_clock(void);

void shown_clock_init(struct shown_clock *clock, int64_t start);
void shown_clock_cleanup(struct shown_clock *clock);
/* The latest time that any thread has reached. */
int64_t shown_clock_latest(const struct shown_clock *clock);
/* Some thread has reached this time. */
void shown_clock_advance(struct shown_clock *clock, int64_t shown);

/* Whether an mtime is from the kernel, during the replay, or from us. */
bool shown_clock_has_stamped(const struct shown_clock *clock, int64_t mtime);
/* Converts such an mtime. One of ours stays as it is. */
int64_t shown_clock_convert(const struct shown_clock *clock, int64_t mtime);
void shown_clock_note_stamp(struct shown_clock *clock, int64_t mtime);
