/* The watcher's eBPF tracers. */
#pragma once

#include "collect/watch/process_table.h"

struct tracers;

struct tracers *tracers_start(void);
/* Adds what the threads have done since the last time. */
int tracers_collect(struct tracers *tracers, struct census *census);
int tracers_report_latencies(struct tracers *tracers, const struct census *census);
void tracers_free(struct tracers *tracers);
DEFINE_CLEANUP(tracers)
