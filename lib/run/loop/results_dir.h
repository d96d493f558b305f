/* A loop's directory: its claims, and the results from which it can go on after being killed. */
#pragma once

#include <jansson.h>

#include "judge/claims/load.h"

struct ledger {
    char *directory; /* without links */
    int lock;
    json_t *results; /* an array, in order */
    strings code;
};

/* Makes the directory if need be, locks it and reads the results. */
int ledger_open(struct ledger *ledger, const char *directory);
/* Keeps a copy of the claims or, if it has one, replaces `set` by that. `changed` says that they differed. */
int ledger_settle_claims(struct ledger *ledger, struct claim_set *set, bool *changed);
/* Keeps the prompt of the next iteration, and gives the time at which that was first done. */
int ledger_begin(struct ledger *ledger, struct bytes prompt, int64_t *began);
/* A step cannot write to the directory, but it can rename one above it. This fails if one has. */
int ledger_check_place(const struct ledger *ledger);
/* The path of the next iteration's file with this suffix. The caller frees it. */
char *ledger_path(const struct ledger *ledger, const char *digest, const char *suffix);
/* Completes the next iteration, and keeps the list of the code. */
int ledger_add(struct ledger *ledger, const char *digest, json_t *result);
void ledger_cleanup(struct ledger *ledger);
