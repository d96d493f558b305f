/* Pieces of text that several kinds of report need. */
#pragma once

#include "base/units.h"

/* These are in UTC. "2026-01-02 03:04:05" */
struct shown show_day_and_time(int64_t date);
/* "03:04:05" */
struct shown show_time_of_day(int64_t date);
/* "03:04:05.000006" */
struct shown show_precise_time_of_day(int64_t date);

/* A citation, which is an item of a verdict's `evidence`, has the form "DATE PID TEXT". PID may be "-". */
const char *citation_without_date(const char *citation);
const char *citation_text(const char *citation);
/* 0 if it has none. */
uint32_t citation_pid(const char *citation);
/* The time of day, to the microsecond. */
struct bytes citation_time(const char *citation);
