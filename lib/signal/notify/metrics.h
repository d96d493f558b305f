/* Host metrics and signals, kept for Prometheus. The functions may be called from any thread. */
#pragma once

#include "evidence/stream/event.h"

struct metrics;

struct metrics *metrics_new(void);
/* Takes `pulse` and `signal` events, and ignores the others. */
void metrics_observe(struct metrics *metrics, const struct event *event);
/* Appends all metrics in the text format of Prometheus. */
void metrics_print(struct metrics *metrics, struct buf *out);
void metrics_free(struct metrics *metrics);
DEFINE_CLEANUP(metrics)
