/* Recognizes, in text, the times at which a run took place and the durations that it could have measured. */
#pragma once

#include "base/buf.h"

struct run_times {
    int64_t first, last; /* in seconds since 1970 */
    int64_t duration;    /* in nanoseconds */
    /* The run's days in each of the usual notations: in any time zone, and in UTC. */
    strings dates, utc_dates;
};

void run_times_init(struct run_times *times, int64_t earliest, int64_t latest);
void run_times_cleanup(struct run_times *times);

/* Each of these returns the length of what it finds at offset `at` of a line, or 0. */

/* A date, a time of day, both, or a count of seconds or smaller units since 1970. */
size_t run_times_match_moment(const struct run_times *times, struct bytes line, size_t at);
/* A number, with its unit, that the text before it shows to be a measured time. */
size_t run_times_match_duration(const struct run_times *times, struct bytes line, size_t at);

/* Whether one of the words, which end with NULL, is among the few characters before `at`, in any case. */
bool line_has_word_before(struct bytes line, size_t at, const char *const *words);
