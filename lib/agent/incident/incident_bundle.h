/* A bundle for each incident, from a while before it opened until it closed. */
#pragma once

#include "evidence/bundle/output.h"
#include "signal/engine/host.h"

/* The latest events. Empty when zeroed. */
struct prologue {
    events kept;
    size_t first;
};

void prologue_add(struct prologue *prologue, const struct event *event);
void prologue_cleanup(struct prologue *prologue);
/* Opens the bundle of a signal, which must be the prologue's latest event. */
struct output *dossier_open(const char *directory, const struct prologue *prologue,
                            const struct event *signal, const struct host *host);
/* Adds an event, if it is about that host. */
void dossier_add(struct output *dossier, const char *host, const struct event *event);
