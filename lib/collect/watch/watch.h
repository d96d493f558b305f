/*
 * Streams whole-host telemetry, an interval at a time, until the duration is over or SIGINT or SIGTERM comes.
 */
#pragma once

#include "evidence/bundle/output.h"

struct watch_options {
    int64_t interval;      /* 0 for the default, which depends on whether eBPF is available */
    int64_t duration;      /* 0 for no limit */
    const char *directory; /* for a rolling history; may be NULL */
    int64_t keep;          /* how far back the history goes */
    int64_t ready_fd;      /* gets a newline and is closed once watching has begun; negative for none */
    const char *host;      /* the name in the events; NULL for the node name */
    void (*warn)(const char *message);
};

/* `output` may be NULL if there is a directory. */
int watch_run(const struct watch_options *options, struct output *output);
