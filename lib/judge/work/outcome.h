/* Whether a test run passed. */
#pragma once

#include "judge/work/work.h"

/* Returns the run itself or an inner one, whichever did not succeed or reported a failed test; or NULL. */
const struct test_run *test_run_failure(const struct test_run *run);
/* Whether they are the same command in the same directory. */
bool test_runs_are_alike(const struct test_run *a, const struct test_run *b);
/* Whether it failed after the reader of its output had gone, as head does, and reported no failed test. */
bool test_run_was_cut_short(const struct test_run *run);
