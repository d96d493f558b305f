/* Keeps the recent output of a run together with the writes that made it, to tell whose lines are whose. */
#pragma once

#include "judge/model/lines.h"
#include "judge/model/model.h"

struct output_write {
    const struct process *process;
    int64_t from, to; /* the calls were made between these times */
    uint64_t bytes;
};

/* One `output` event. */
struct output_chunk {
    int64_t time;
    uint64_t offset;
};

/* Each of the three lists loses its older half when it is full. */
struct output_channel {
    struct buf text;
    VEC(struct output_chunk) chunks;
    VEC(struct output_write) writes;
    uint64_t printed, written; /* all bytes so far, according to `output` and to `write` events */
};

/* Empty when zeroed. */
struct output_log {
    struct output_channel
        channels[2]; /* standard output, which includes both if they are joined, and error */
};

/* Call it after the model has observed the event. */
void output_log_observe(struct output_log *log, const struct model *model, const struct event *event);
void output_log_cleanup(struct output_log *log);

struct output_query {
    const bool *processes; /* by index: whose writes are wanted */
    int64_t from, to;
};

enum output_certainty {
    OUTPUT_EXACT,
    OUTPUT_MIXED, /* lines of other processes may be among them */
    OUTPUT_GONE,  /* they printed something, but it is no longer kept */
};

/* Passes the lines that the query asks for to `lines`, in order. */
enum output_certainty output_log_select(const struct output_log *log, const struct output_query *query,
                                        struct lines *lines);
