/* One bundle or stream, read and judged. */
#pragma once

#include "judge/claims/judge.h"
#include "judge/claims/load.h"

struct judged {
    struct input *input;
    struct claim_set set;
    struct judge *judge;
};

/* Opens the evidence, to be judged by the options' claims or, if they give none, by those in it. The evidence
 * is passed on to `next`, unless that is NULL. */
int judged_open(struct judged *judged, const char *path, const struct claim_options *options,
                struct sink *next);
/* Reads all of the evidence and judges it. The events go to `first`, which must pass them on to the judge's
 * sink, or straight to that sink if `first` is NULL. */
int judged_read(struct judged *judged, struct sink *first);
void judged_cleanup(struct judged *judged);
