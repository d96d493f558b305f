/* What an iteration came to, beside those before it: as JSON to keep, a line for people and a prompt for the
 * next. */
#pragma once

#include <jansson.h>

#include "judge/claims/judge.h"

struct attempt {
    const char *digest, *bundle;
    const char *stage;      /* generate, build or run: the last that it reached */
    const char *problem;    /* what went wrong there, other than verdicts; or NULL */
    const events *verdicts; /* NULL if nothing was judged */
    struct bytes feedback;  /* for the generator */
};

/* `earlier` is the array of the results so far. The caller owns the new one. */
json_t *progress_result(const json_t *earlier, const struct attempt *attempt);
bool progress_passed(const json_t *result);
void progress_line(struct buf *out, const json_t *result);
/* `last` is NULL for the first iteration. */
void progress_prompt(struct buf *out, const char *task, const claims *list, const strings *command,
                     const json_t *last);
