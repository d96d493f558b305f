/* One command of an iteration, which may hang, flood or fork without end. Nothing of it outlives the step. */
#pragma once

#include "base/buf.h"
#include "sys/cgroup_limits.h"

#define STEP_OUTPUT_LIMIT (64 << 20)

struct step {
    strings argv;
    struct bytes input;
    int results;            /* becomes its standard output; with -1 that is kept with its standard error */
    int64_t timeout, grace; /* between SIGTERM and SIGKILL */
    struct resource_limits limits;
    const strings *guarded; /* paths that it sees read-only; may be NULL */
    bool ours;              /* it is ks-run, which keeps our privileges */
};

struct step_result {
    int code;
    char *problem;     /* NULL if it ended by itself, with status 0 or as ours */
    struct buf output; /* its start and its end */
};

/* Fails only for our own trouble, or an interruption. */
int step_run(const struct step *step, struct step_result *result);
void step_result_cleanup(struct step_result *result);
