/* The options that fill a struct resource_limits, for the tools that confine a command. */
#pragma once

#include "cli/options.h"
#include "sys/cgroup_limits.h"

/* clang-format off */
#define LIMIT_OPTIONS(limits) \
    {.name = "memory", .kind = OPTION_SIZE, .value = &(limits).memory, .argument = "SIZE", \
     .help = "limit the memory of all its processes together"}, \
    {.name = "processes", .kind = OPTION_NUMBER, .value = &(limits).processes, .argument = "N", \
     .help = "limit its processes and threads"}
/* clang-format on */
