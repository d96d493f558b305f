/* Learns a claims file from good runs. The top of suggest.c says how. */
#pragma once

#include "judge/claims/judge.h"

/* A run to learn from. Its judge has had all of its events, and has counted passes. */
struct good_run {
    const char *name; /* for messages */
    struct judge *judge;
};

typedef VEC(struct good_run) good_runs;

enum suggest_outcome {
    SUGGEST_DONE,
    SUGGEST_BAD_RUNS, /* a run failed, or the runs do not belong together */
    SUGGEST_NO_PROOF, /* the evidence supports no claim that shows the work being done */
};

/*
 * Appends a claims file, in which each claim holds for every run. `trusted` has the `trusts` lines that the
 * judges were made with. `warn` gets those comments of the file that the user must not miss. Unless the
 * outcome is SUGGEST_DONE, there is an error message and the file is not to be used.
 */
enum suggest_outcome claims_suggest(const good_runs *runs, const claims *trusted, struct buf *out,
                                    void (*warn)(const char *message));
