/* The thresholds file: lines of "SIGNAL threshold N", "SIGNAL hold TIME" or "SIGNAL off". */
#pragma once

#include "signal/engine/detectors.h"

typedef VEC(struct setting) settings;

/* One for each detector, in their order. `path` may be NULL. */
int settings_load(const char *path, settings *all);

static inline void settings_cleanup(settings *all)
{
    free(all->at);
}
