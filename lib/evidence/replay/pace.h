/* Passes events on at the pace at which they were recorded. */
#pragma once

#include "evidence/stream/event.h"
#include "evidence/stream/source.h"

/* Set `speed`, `next` and `idle` (called before each wait), then call pacer_sink(). */
struct pacer {
    double speed;
    struct sink *next;
    struct idle_hook idle;
    struct sink sink;
    int64_t first_event_time;
    int64_t started; /* host_monotonic() when the first event passed */
};

/* Parses "2", "0.5" or "10x". An empty text is 1. */
int parse_speed(const char *text, double *speed);
struct sink *pacer_sink(struct pacer *pacer);
