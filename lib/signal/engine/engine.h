/*
 * The signal engine turns the telemetry of ks-watch into `signal` events, which are alerts that name a
 * culprit. They have nothing to do with Unix signals. The top of engine.c explains how it works.
 */
#pragma once

#include "signal/engine/settings.h"

struct engine;

/*
 * Borrows the settings. The input is passed on to `next`, together with the signals. Any `signal` events in
 * the input are dropped, since the engine computes them again.
 */
struct engine *engine_new(const settings *all, struct sink *next);
struct sink *engine_sink(struct engine *engine);
/* The number of intervals that it has evaluated, over all hosts. */
uint64_t engine_tick_count(const struct engine *engine);
uint64_t engine_raised_count(const struct engine *engine);

/* The average of one detector's value for one subject, over the time in which nothing was wrong. */
struct baseline {
    const char *host, *name, *subject, *measure;
    double value;
};

void engine_each_baseline(const struct engine *engine,
                          void (*visit)(void *context, const struct baseline *baseline), void *context);
void engine_free(struct engine *engine);
DEFINE_CLEANUP(engine)
