/* Counts the passed tests that a command's output reports. It needs no recording of the project. */
#pragma once

#include "judge/model/lines.h"
#include "judge/work/runners.h"

struct pass_count {
    uint64_t count;
    bool of_groups; /* the runner numbered no tests, so each part that it reported as passed counts as one */
};

struct passes;

struct passes *passes_new(void);
void passes_take_line(struct passes *passes, const struct line *line);
/* What the output has reported in the format of `runner`, which is in `runners` or is `test_program`. */
struct pass_count passes_reported(const struct passes *passes, const struct runner *runner);
void passes_free(struct passes *passes);
