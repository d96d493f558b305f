/* Loads the watcher's eBPF programs, bpf/watch.bpf.c, and reads what they gather. */
#pragma once

#include "collect/watch/process_table.h"

struct tracers;

struct tracers *tracers_start(void);
/* Adds to `table` what the threads have done since the last call. */
int tracers_collect(struct tracers *tracers, struct process_table *table);
/* Emits a latency event for each histogram that has grown since the last call. */
int tracers_report_latencies(struct tracers *tracers, const struct process_table *table);
void tracers_free(struct tracers *tracers);
DEFINE_CLEANUP(tracers)
