/* Whether a test run passed. */
#pragma once

#include "judge/work/work.h"

/* Returns the run itself or an inner one, whichever did not succeed or reported a failed test; or NULL. */
const struct test_run *test_run_failure(const struct test_run *run);
/* Builds a key in `key` that is the same for runs of the same command in the same directory. */
struct bytes test_run_key(struct buf *key, const struct test_run *run);
/* Whether it failed after the reader of its output had gone, as head does, and reported no failed test. */
bool test_run_was_cut_short(const struct test_run *run);
