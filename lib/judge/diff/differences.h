/* What the parts of a comparison share. Private to this folder. */
#pragma once

#include "judge/diff/diff.h"

enum {
    BEFORE,
    AFTER,
    RUN_COUNT
};

/* `before` or `after` is NULL if that run has no such thing. */
void diff_add(struct diff *diff, struct difference_fields fields, enum difference_weight weight);
/* `time` is when it arose, or 0. */
void diff_add_at(struct diff *diff, int64_t time, struct difference_fields fields,
                 enum difference_weight weight);
/* For the likely causes and the output, which have their weight only with `inputs` in struct diff_options. */
void diff_add_optional(struct diff *diff, const struct diff_options *options, struct difference_fields fields,
                       enum difference_weight weight);
