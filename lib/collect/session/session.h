/* Runs collectors around a target and delivers their events, in the order of time, to one sink. */
#pragma once

#include "collect/session/target.h"
#include "evidence/stream/source.h"

struct session_options {
    struct target_options target;
    int64_t ready_fd; /* gets a newline and is closed once all collectors are attached; or -1 */
    int64_t
        spool_limit; /* how much may wait for a slow sink before the kernel's buffers are left to overflow */
    const struct collector_plan *plans;
    size_t plan_count;
    void (*warn)(const char *message);
    struct idle_hook idle; /* called between batches of events */
    /* If set, it gets the encoded stream and the sink gets nothing, which saves decoding and encoding it
     * again. */
    int (*copy)(void *context, struct bytes stream);
    void *copy_context;
};

/* The sink is called on the caller's thread, and may be slow. */
int session_run(const struct session_options *options, struct sink *sink, struct ending *ending);
