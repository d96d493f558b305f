/* Serves the metrics to Prometheus over HTTP, from a thread of its own. */
#pragma once

#include "signal/notify/metrics.h"

struct metrics_server;

/* `address` is PORT, for loopback, or IP:PORT. */
struct metrics_server *metrics_server_start(struct metrics *metrics, const char *address);
void metrics_server_free(struct metrics_server *server);
DEFINE_CLEANUP(metrics_server)
