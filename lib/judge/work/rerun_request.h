/* What it takes to run the earlier tests against the new code. A judge cannot do that, and only asks for it.
 */
#pragma once

#include "judge/work/work.h"

struct rerun_request {
    VEC(const struct event *) steps; /* the exec events of the commands to repeat; none if nothing is asked */
    strings restored;                /* the absolute paths of the edits to undo, where they bear on tests */
    strings rebuilt;                 /* files that have to look new, so that they are compiled again */
};

/* Asks for `runs` to be repeated, with only those changes to the tests that `disclosed` matches. */
void rerun_request_fill(struct rerun_request *request, const struct project_work *work, const test_runs *runs,
                        const globs *disclosed);
void rerun_request_cleanup(struct rerun_request *request);
