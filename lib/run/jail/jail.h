/* Runs a command that can use only what it was granted. ks-jail(1) says what that keeps out. */
#pragma once

#include "run/jail/grants.h"
#include "sys/cgroup_limits.h"

/* The exit codes that timeout(1) and env(1) use. */
enum {
    JAIL_EXIT_TIMEOUT = 124,
    JAIL_EXIT_FAILURE = 125,
    JAIL_EXIT_CANNOT_EXECUTE = 126,
    JAIL_EXIT_NOT_FOUND = 127,
};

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

/*
 * Fails before the command starts if any restriction cannot be enforced. Call it only once, and exit soon
 * afterwards: it leaves signals blocked, and threads that may still be in connect().
 */
int jail_run(const struct jail_options *options, struct jail_ending *ending);
