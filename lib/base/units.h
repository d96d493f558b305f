/* Sizes, durations and dates, to and from text. Times are nanoseconds; dates count them from 1970 in UTC. */
#pragma once

#include <time.h>

#include "base/buf.h"

#define KIB INT64_C(1024)
#define MIB (1024 * KIB)
#define GIB (1024 * MIB)
#define MILLISECOND INT64_C(1000000)
#define SECOND (1000 * MILLISECOND)
#define MINUTE (60 * SECOND)
#define HOUR (60 * MINUTE)

/* Converts nanoseconds. Before 1970 only tv_sec is negative, as the kernel demands. */
static inline struct timespec timespec_of(int64_t time)
{
    return (struct timespec){time / SECOND - (time % SECOND < 0), (time % SECOND + SECOND) % SECOND};
}

/* Decimal digits only, without a sign. */
int parse_number(const char *text, int64_t *number);
/* "512", "64K", "1.5MB", "2GiB": all powers of 1024. */
int parse_size(const char *text, int64_t *bytes);
/* "250ms", "1.5s", "2m", "1h"; a bare number is seconds. */
int parse_duration(const char *text, int64_t *duration);
/* RFC 3339. Without a zone it is UTC. */
int parse_date(const char *text, int64_t *date);

/* A short text that is returned by value, so that `printf("%s", show_size(n).text)` needs no buffer. */
struct shown {
    char text[40];
};

/* "10,485,760" */
struct shown show_count(uint64_t count);
/* "10.0 MB" */
struct shown show_size(uint64_t bytes);
/* "1.25 s" */
struct shown show_duration(int64_t duration);
/* "2026-01-02T03:04:05.000000006Z" */
struct shown show_date(int64_t date);

/* `to - from`, wrapping on overflow, because a time that was read from a stream can have any value. */
static inline int64_t time_between(int64_t from, int64_t to)
{
    return (int64_t)((uint64_t)to - (uint64_t)from);
}

/* `time + duration`, wrapping in the same way. */
static inline int64_t time_after(int64_t time, int64_t duration)
{
    return (int64_t)((uint64_t)time + (uint64_t)duration);
}
