/* Turns telemetry into signals. It reads nothing but its events, so a replay gives what was given live. */
#pragma once

#include "signal/engine/settings.h"

struct engine;

/* Borrows the settings. Signals go to `next`, and so does the input, but for its own signals. */
struct engine *engine_new(const settings *all, struct sink *next);
struct sink *engine_sink(struct engine *engine);
/* How many intervals it has seen, and how many signals it has raised. */
uint64_t engine_pulses(const struct engine *engine);
uint64_t engine_raised(const struct engine *engine);

struct baseline {
    const char *host, *name, *subject, *measure;
    double value;
};

void engine_each_baseline(const struct engine *engine,
                          void (*visit)(void *context, const struct baseline *baseline), void *context);
void engine_free(struct engine *engine);
DEFINE_CLEANUP(engine)
