/* The options of the tools that confine a command: its grants and its limits. */
#pragma once

#include "cli/options.h"
#include "run/jail/grants.h"
#include "sys/cgroup_limits.h"

/* clang-format off */
#define GRANT_OPTIONS(grants) \
    {.name = "read", .kind = OPTION_LIST, .value = &(grants).reads, .argument = "PATH", \
     .help = "let it read this file or directory; repeatable"}, \
    {.name = "write", .kind = OPTION_LIST, .value = &(grants).writes, .argument = "PATH", \
     .help = "let it read and change this one; repeatable"}, \
    {.name = "connect", .kind = OPTION_LIST, .value = &(grants).peers, .argument = "ADDR", \
     .help = "let it reach IP:PORT, HOST:PORT or unix:PATH; repeatable"}

#define LIMIT_OPTIONS(limits) \
    {.name = "memory", .kind = OPTION_SIZE, .value = &(limits).memory, .argument = "SIZE", \
     .help = "limit the memory of all its processes together"}, \
    {.name = "processes", .kind = OPTION_NUMBER, .value = &(limits).processes, .argument = "N", \
     .help = "limit its processes and threads"}
/* clang-format on */
