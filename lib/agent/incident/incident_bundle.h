/* With --dir, each incident gets a bundle that runs from a while before it opened until it closed. */
#pragma once

#include "evidence/bundle/output.h"
#include "signal/engine/host.h"

/* A queue of the latest telemetry and signal events, with which a new bundle begins. Empty when zeroed. */
struct recent_events {
    events kept;
    size_t first; /* the entries of `kept` before this one have been dropped, and are NULL */
};

void recent_events_add(struct recent_events *recent, const struct event *event);
void recent_events_cleanup(struct recent_events *recent);

/* Opens the bundle for `signal`, which must be the latest event in `recent`. */
struct output *incident_bundle_open(const char *directory, const struct recent_events *recent,
                                    const struct event *signal, const struct host *host);
/* Adds an event if it is about that host. A failure to write is reported later, by output_finish(). */
void incident_bundle_add(struct output *bundle, const char *host, const struct event *event);
