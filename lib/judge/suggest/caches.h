/* The caches and build directories of a run's tools, which a run with cold caches fills. */
#pragma once

#include "judge/suggest/suggest.h"

/* Adds GLOBs for those of all the runs, whether or not the runs wrote to them. */
void caches_find(const good_runs *runs, strings *patterns);
