/* Runs a command that can use only what it was granted. ks-jail(1) says what that keeps out. */
#pragma once

#include "run/jail/grants.h"
#include "sys/cgroup_limits.h"

struct jail_options {
    struct grant_options grants;
    struct resource_limits limits;
    int64_t timeout;
    strings command;
};

struct jail_ending {
    int code;       /* as a shell reports it */
    int exec_errno; /* why the command could not be started */
    bool timed_out, hit_memory, hit_processes;
};

/* Fails, before the command has started, if anything that was asked for cannot be enforced. Call it once, and
 * exit soon after: it leaves signals blocked, and threads that may still be connecting. */
int jail_run(const struct jail_options *options, struct jail_ending *ending);
