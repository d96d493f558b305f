/* Records a coding agent, judges its final message at each stop and at the end, and sends it back. */
#pragma once

#include "run/pipeline/run.h"

/* Every run of ks-vet has this claim, so that one without a message is undecided. */
#define VET_FIRST_CLAIM "final-message"

struct vet_options {
    struct run_options run;
    const char *said;    /* a file that holds the final message once the agent has ended, or NULL */
    int64_t max_repeats; /* how often in a row the agent may be sent back */
};

/* The evidence goes through `judge`, and the claims that are made of the final message join `set`. */
int vet_agent(const struct vet_options *options, struct claim_set *set, struct judge *judge,
              struct run_result *result);
