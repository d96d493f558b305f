/* How much of the project's tests a test run took in, by its directory and its operands. */
#pragma once

#include "judge/work/work.h"

struct extent {
    bool elsewhere; /* it ran tests that are not the project's */
    /* The test files, or packages, that it would have had to run, as absolute paths, and which of them it
     * did. If nothing restricted it, both are empty. */
    strings due, taken;
    const char *unmatched; /* an operand that selects less than a file, or NULL */
};

void extent_of(const struct project_work *work, const struct test_run *run, struct extent *extent);
void extent_cleanup(struct extent *extent);
