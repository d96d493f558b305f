/* One command from start to verdict: hash, record, check, hash, judge. */
#pragma once

#include "claims/judge.h"
#include "claims/load.h"
#include "session/session.h"

struct run_options {
    struct session_options session;
    strings hash;      /* more patterns to hash before and after */
    const char *check; /* a shell command to run before the last hashing */
};

/* The evidence goes through `judge`. If the command fails and no claim allows that, `exit 0` joins the claims. */
int run_command(const struct run_options *options, struct claim_set *set, struct judge *judge, struct ending *ending);
