/* Runs a project's earlier tests against its new code, when a claim cannot be decided without that. */
#pragma once

#include "collect/checkout/checkout.h"
#include "judge/claims/judge.h"

/* The stop hook's own time limit has to allow for two runs of this length. */
#define RERUN_TIMEOUT (10 * MINUTE)

struct rerunner {
    const struct checkout *checkout;
    const char *user; /* as in struct target_options */
    void (*warn)(const char *message);

    /* The latest result, and what it depends on. The same question is not asked twice. */
    struct event *result;
    struct buf question;
};

/* Gives the judge a rerun event if it needs one. The run is given up if `abandon_fd` hangs up; it may be -1.
 */
int rerun_if_needed(struct rerunner *rerunner, struct judge *judge, int abandon_fd);
void rerunner_cleanup(struct rerunner *rerunner);
