/* Runs a replay once. */
#pragma once

#include "evidence/bundle/output.h"
#include "run/replay/plan.h"

/* Zero it to begin. */
struct replay_attempt {
    const struct replay_plan *plan;
    int events; /* a scratch file with the evidence */
    struct pack_setup setup;
    struct pack *pack; /* what the replay used, without contents */
    int cancelled_by;  /* a signal that told us to end, or 0 */
    int gdb_exit_code;
};

/* Nothing of the pack has run if the root cannot be built. It leaves the signals that it handles blocked. */
int attempt_run(struct replay_attempt *attempt, const struct replay_plan *plan);
/* A path from which input_open() can read the evidence. The caller frees it. */
char *attempt_evidence_path(const struct replay_attempt *attempt);
/* Writes the evidence, with its pack if the output is a bundle. */
int attempt_keep(struct replay_attempt *attempt, struct output *output);
void attempt_cleanup(struct replay_attempt *attempt);
