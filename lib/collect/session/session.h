/* Runs collectors around a target and delivers their events, in the order of time, to one sink. */
#pragma once

#include "collect/coredump/cores.h"
#include "collect/session/target.h"
#include "evidence/stream/source.h"

struct session_options {
    struct target_options target;
    const struct collector_plan *plans;
    size_t plan_count;
    const struct cores *cores; /* if not NULL, a snapshot takes cores too */

    /* A descriptor that gets a newline and is closed once all collectors are attached; or -1. */
    int64_t ready_fd;
    /* How many bytes may wait for a slow sink before the kernel's buffers are left to overflow. */
    int64_t spool_limit;

    void (*warn)(const char *message);
    struct idle_hook idle; /* called between batches of events */

    /* If `copy` is set, it gets the encoded stream and the sink gets nothing. That saves decoding the events
     * and encoding them again. */
    int (*copy)(void *context, struct bytes stream);
    void *copy_context;
};

/* Records until the target has ended. The sink is called on the caller's thread, and may be slow. */
int session_run(const struct session_options *options, struct sink *sink, struct ending *ending);
