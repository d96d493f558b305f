/* Keeps the metrics in a file for node_exporter's textfile collector, from a thread of its own. */
#pragma once

#include "signal/notify/metrics.h"

struct metrics_file;

/* Writes the file at once, so that a bad path is an error, and then every few seconds. */
struct metrics_file *metrics_file_start(struct metrics *metrics, const char *path);
/* Stops the thread, and writes the file a last time. */
int metrics_file_finish(struct metrics_file *file);
void metrics_file_free(struct metrics_file *file);
DEFINE_CLEANUP(metrics_file)
