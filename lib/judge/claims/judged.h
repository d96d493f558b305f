/* One bundle or stream, read and judged. */
#pragma once

#include "judge/claims/judge.h"
#include "judge/claims/load.h"

struct judged {
    struct input *input;
    struct claim_set set;
    struct judge *judge;
};

/* By the options' claims or, if they give none, by its own. The evidence is passed on to `next`, unless that
 * is NULL. */
int judged_open(struct judged *judged, const char *path, const struct claim_options *options,
                struct sink *next);
/* `first` must lead to the judge's sink; NULL is that sink itself. */
int judged_read(struct judged *judged, struct sink *first);
void judged_cleanup(struct judged *judged);
