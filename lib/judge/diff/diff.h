/* Compares the models of two runs. */
#pragma once

#include "judge/model/model.h"

/* With this threshold, figures and functions are shown, and never count as a difference. */
#define DIFF_NO_THRESHOLD (-1)

struct diff_options {
    strings ignored;  /* globs for paths, commands and peers */
    double threshold; /* in percent, or DIFF_NO_THRESHOLD */
};

struct diff {
    events differences;
    size_t differing,
        undecided; /* how many of them have DIFFERENCE_WEIGHT_DIFFERS, and DIFFERENCE_WEIGHT_UNDECIDED */
};

int diff_parse_threshold(const char *text, double *percent);
/* Adds a `difference` event to `diff` for each thing that differs, may differ or is only shown. */
void diff_models(const struct model *before, const struct model *after, const struct diff_options *options,
                 struct diff *diff);
/* Appends the differences as text, and a last line that sums them up. */
void diff_text(struct buf *out, const struct diff *diff, bool colour);
void diff_cleanup(struct diff *diff);
