/* Passes on the events that meet some conditions, and states in the stream what that leaves out. */
#pragma once

#include "evidence/stream/event.h"

/* An event must meet every condition that is given. For a list, it is enough to match one item. */
struct filter_options {
    strings types, paths, pids;
    const char *since, *until; /* see evidence/time_arg.h */
};

struct filter;

/*
 * Set `keep_meta` if the result is evidence. Events of EVENT_CLASS_META then always pass, and `blind` events
 * state what was dropped, so that a judge still knows the gaps. It borrows `options`.
 */
struct filter *filter_new(const struct filter_options *options, bool keep_meta, struct sink *next);
struct sink *filter_sink(struct filter *filter);
void filter_free(struct filter *filter);
DEFINE_CLEANUP(filter)
