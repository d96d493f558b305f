/* The thresholds file: lines of "SIGNAL threshold N", "SIGNAL hold TIME" or "SIGNAL off". */
#pragma once

#include "signal/engine/detectors.h"

typedef VEC(struct setting) settings;

/* Fills an empty list with a setting for each entry of detectors[]. A NULL `path` gives the defaults. */
int settings_load(const char *path, settings *all);

static inline void settings_cleanup(settings *all)
{
    free(all->at);
}
