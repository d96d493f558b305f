/* Passes on the events that meet some conditions, and states in the stream what that leaves out. */
#pragma once

#include "evidence/stream/event.h"

/* Within one kind any may match; every kind that is given must. */
struct filter_options {
    strings types, paths, pids;
    const char *since, *until; /* a date, or a time after the first event */
};

struct filter;

/* With `keep_meta`, events about the evidence itself always pass, so that a judge still knows its gaps. */
struct filter *filter_new(const struct filter_options *options, bool keep_meta, struct sink *next);
struct sink *filter_sink(struct filter *filter);
void filter_free(struct filter *filter);
DEFINE_CLEANUP(filter)

/* A moment as a user gives it: a date, a time of day as text output shows it, or a time after the start. */
struct moment {
    enum {
        MOMENT_DATE,
        MOMENT_OF_DAY,
        MOMENT_AFTER_START
    } kind;
    int64_t value;
};

int moment_parse(const char *text, struct moment *moment);
int64_t moment_resolve(struct moment moment, int64_t start);
