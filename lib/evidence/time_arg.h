/* A point in time as the user gives it to --since, --until or --at. */
#pragma once

#include <stdint.h>

enum time_arg_kind {
    TIME_ARG_DATE,        /* 2026-01-31T14:05:00Z */
    TIME_ARG_TIME_OF_DAY, /* 14:05:00.25 in UTC, as text output shows it */
    TIME_ARG_AFTER_START, /* 1.5s after the first event */
};

struct time_arg {
    enum time_arg_kind kind;
    int64_t value; /* nanoseconds since 1970, since midnight, or since the first event */
};

int time_arg_parse(const char *text, struct time_arg *arg);
/* The date that `arg` stands for, in evidence whose first event is at `start`. */
int64_t time_arg_resolve(struct time_arg arg, int64_t start);
