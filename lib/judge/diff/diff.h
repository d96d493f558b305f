/* One run against another. */
#pragma once

#include "judge/model/model.h"

struct diff_options {
    strings ignored;
    double threshold; /* in percent; negative if figures never count */
};

struct diff {
    events differences;
    size_t differing, undecided;
};

int parse_threshold(const char *text, double *percent);
void diff_models(const struct model *before, const struct model *after, const struct diff_options *options,
                 struct diff *diff);
void diff_text(struct buf *out, const struct diff *diff, bool colour);
void diff_cleanup(struct diff *diff);
