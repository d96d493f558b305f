/* The collector of CPU samples. Stacks are unwound and named while recording; no raw copy of one is kept. */
#pragma once

#include "collect/session/collector.h"

#define PROFILER_MAX_FREQUENCY 10000

struct profiler_options {
    int64_t frequency; /* samples a second on each CPU */
};

struct collector_plan profiler_plan(const struct profiler_options *options);
