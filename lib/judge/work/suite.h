/* Chooses the test runs that say whether a project's tests pass. */
#pragma once

#include "judge/work/outcome.h"

/* Why a run does not stand for the project's tests. */
enum shortfall {
    SHORTFALL_NONE,
    SHORTFALL_RUNS_NONE,
    SHORTFALL_ELSEWHERE,
    SHORTFALL_UNFINISHED,
    SHORTFALL_CUT_SHORT,
    SHORTFALL_OTHER_VERSION,
    SHORTFALL_IGNORES_ERRORS,
    SHORTFALL_NARROWED,
    SHORTFALL_LEAVES_OUT,
};

struct suite {
    /* The last run of all the tests, or several runs that have had all the test files between them; or the
     * one run that failed after those. It is empty if there is none of these. The latest comes first. */
    test_runs runs;

    /* The latest run that came after those and fell short, or NULL. */
    const struct test_run *short_run;
    enum shortfall shortfall;
    char *shortfall_word; /* the argument that caused it, or the file in question */
};

enum suite_demand {
    SUITE_WHOLE,
    SUITE_ANY_PART,
};

void suite_choose(const struct project_work *work, enum suite_demand demand, struct suite *suite);
void suite_cleanup(struct suite *suite);
