/* Merges an application's own log files into the events of its run. */
#pragma once

#include "evidence/bundle/output.h"

struct logs;

/* Notes how long the files are now, so that only what the run adds is taken. `preview`, which may be NULL,
 * is shown the run's events as they come. */
struct logs *logs_new(const strings *paths, struct output *preview);
/* Holds the run's events in scratch space: a buffered log line is written long after its time. */
struct sink *logs_sink(struct logs *logs);
/* Gives `sink` those events and the logs' new lines, in the order of time. */
int logs_merge(struct logs *logs, struct sink *sink, void (*warn)(const char *message));
void logs_free(struct logs *logs);
DEFINE_CLEANUP(logs)
