/* Whether a test run passed. */
#pragma once

#include "judge/work/work.h"

/* Returns the run itself or an inner one, whichever did not succeed or reported a failed test; or NULL. */
const struct test_run *test_run_failure(const struct test_run *run);
/* Whether they are the same command in the same directory. */
bool test_runs_are_alike(const struct test_run *a, const struct test_run *b);
