/* Serves the metrics over HTTP and keeps their textfile, from a thread of its own. */
#pragma once

#include "signal/notify/metrics.h"

struct exporter;

/* `address` is PORT, for loopback, or IP:PORT. It and `textfile` may each be NULL. */
struct exporter *exporter_start(struct metrics *metrics, const char *address, const char *textfile);
/* Stops it, and writes the textfile a last time. */
int exporter_finish(struct exporter *exporter);
void exporter_free(struct exporter *exporter);
DEFINE_CLEANUP(exporter)
