/* Whether a replay has reproduced its recording. */
#pragma once

#include "run/replay/attempt.h"
#include "run/replay/compared_run.h"

enum outcome_kind {
    OUTCOME_REPRODUCED,
    OUTCOME_DIVERGED,
    OUTCOME_UNKNOWN,
};

/* Zero it to begin. */
struct outcome {
    enum outcome_kind kind;
    struct buf headline; /* such as "exit 0; the recorded run: exit 2" */
    events differences;  /* those that decide it, the earliest first */
    events set_aside;    /* in a replay that has reproduced */
    strings causes, notes;
};

int outcome_find(struct outcome *outcome, const struct compared_run *recorded,
                 const struct replay_attempt *attempt, const struct diff_options *options);
/* `tally`, such as "3 of 20", may be NULL. */
void outcome_text(struct buf *out, const struct outcome *outcome, const char *tally, bool colour);
void outcome_cleanup(struct outcome *outcome);
