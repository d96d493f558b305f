/*
 * Runs one command of an iteration. It may hang, print without end or fork without end, so it is limited in
 * each of these, and none of its processes outlives the step.
 */
#pragma once

#include "base/buf.h"
#include "sys/cgroup_limits.h"

#define STEP_OUTPUT_LIMIT (64 << 20)

struct loop_step {
    strings argv;
    struct bytes input;
    int stdout_fd; /* its standard output; with -1, that is captured together with its standard error */
    int64_t timeout;
    int64_t grace; /* between SIGTERM and SIGKILL */
    struct resource_limits limits;
    const strings *read_only_paths; /* paths that are read-only for it; may be NULL */
    bool is_ks_run;                 /* the command is ks-run, which keeps our privileges */
};

struct step_result {
    int code;
    char *problem;     /* NULL if it ended by itself, and either had status 0 or is ks-run */
    struct buf output; /* the start and the end of what it printed */
};

/* A command that fails is reported in `result`. This fails only if we cannot run it, or are interrupted. */
int step_run(const struct loop_step *step, struct step_result *result);
void step_result_cleanup(struct step_result *result);
