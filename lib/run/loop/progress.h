/*
 * The result of an iteration, compared with earlier ones: as JSON, as a line of text, and as the next prompt.
 */
#pragma once

#include <jansson.h>

#include "judge/claims/judge.h"

enum loop_stage {
    LOOP_STAGE_GENERATE,
    LOOP_STAGE_BUILD,
    LOOP_STAGE_RUN,
};

struct loop_attempt {
    const char *digest, *bundle;
    enum loop_stage stage;  /* the last one that it reached */
    const char *problem;    /* what went wrong there, other than verdicts; or NULL */
    const events *verdicts; /* NULL if nothing was judged */
    struct bytes feedback;  /* for the generator */
};

/* `earlier` is the array of the results so far. The caller owns the new one. */
json_t *progress_result(const json_t *earlier, const struct loop_attempt *attempt);
bool progress_passed(const json_t *result);
void progress_line(struct buf *out, const json_t *result);
/* `last` is NULL for the first iteration. */
void progress_prompt(struct buf *out, const char *task, const claims *list, const strings *command,
                     const json_t *last);
