/* The hosts' figures and signals as Prometheus metrics. The functions may be called from any thread. */
#pragma once

#include "evidence/stream/event.h"

struct metrics;

struct metrics *metrics_new(void);
void metrics_observe(struct metrics *metrics, const struct event *event);
void metrics_print(struct metrics *metrics, struct buf *out);
/* Replaces the file, as node_exporter's textfile collector needs. */
int metrics_save(struct metrics *metrics, const char *path);
void metrics_free(struct metrics *metrics);
DEFINE_CLEANUP(metrics)
