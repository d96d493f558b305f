/* Generate, build, run, verify and feed back, until the claims hold or the budget is spent. */
#pragma once

#include "base/json.h"
#include "judge/claims/load.h"
#include "run/jail/grants.h"
#include "sys/cgroup_limits.h"

struct loop_options {
    struct claim_options claims;
    const char *task, *generate, *build, *directory, *check;
    strings command;
    int64_t budget, timeout, generate_timeout;
    bool jail, enforce;
    struct grant_options grants;
    struct resource_limits limits;
    void (*warn)(const char *message);
    int (*report)(void *context, const json_t *result); /* after each iteration */
    void *context;
};

int loop_run(const struct loop_options *options, bool *passed);
