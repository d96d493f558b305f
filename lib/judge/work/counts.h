/* How many tests a runner says that it ran. */
#pragma once

#include "judge/work/runners.h"

struct test_counts {
    bool exact; /* the numbers below are known */
    uint64_t passed, failed, skipped;
    bool some;   /* without numbers, it said that tests passed */
    bool none;   /* without numbers, it said that there were no tests, if only in some place */
    bool cached; /* it repeated a result from an earlier run */
};

/* Reads a list of the lines that one process printed. */
struct test_counts counts_of_lines(const struct runner *runner, struct bytes lines);
void counts_add(struct test_counts *sum, struct test_counts more);

static inline bool counts_show_a_pass(struct test_counts counts)
{
    return counts.exact ? counts.passed > 0 : counts.some;
}

static inline bool counts_show_no_pass(struct test_counts counts)
{
    return (counts.exact || counts.none) && !counts_show_a_pass(counts);
}
