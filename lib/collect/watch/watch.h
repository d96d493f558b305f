/* Whole-host telemetry, an interval at a time, until the duration is over or a signal says to stop. */
#pragma once

#include "evidence/bundle/output.h"

struct watch_options {
    int64_t interval; /* 0 chooses */
    int64_t duration, keep, ready_fd;
    const char *directory, *host;
    void (*warn)(const char *message);
};

/* `output` may be NULL if there is a directory. */
int watch_run(const struct watch_options *options, struct output *output);
