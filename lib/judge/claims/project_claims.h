/* What the claims about a project share. */
#pragma once

#include "judge/claims/finding.h"
#include "judge/work/reach.h"
#include "judge/work/suite.h"

/* Returns the run as work on its project. If the evidence does not show the project, this concludes UNKNOWN
 * and returns NULL. */
const struct project_work *finding_work(struct finding *finding);

/* Returns an edit that was made after the run began, and that could change its outcome; or NULL. */
const struct project_edit *edit_after(const struct project_work *work, const struct test_run *run);

/* untested.c */

/* The reached files that are in a build directory. It is empty when zeroed. */
struct build_copies {
    struct map by_name; /* a version_list, by the last component of the path */
};

void build_copies_find(struct build_copies *copies, const struct reach *reach);
void build_copies_cleanup(struct build_copies *copies);
/* Whether one of them is a copy of the edited file from before the edit. */
bool has_old_copy(const struct build_copies *copies, const struct project_edit *edit);
/* Adds to a FAIL why the edit did not reach `last`, the last passing run. */
void explain_untested(struct finding *finding, const struct reach *reach, const struct test_run *last,
                      const struct project_edit *edit);

/* about_test_edits.c */

/* Returns an edit that did this to the earlier tests, and that no `discloses` line covers; or NULL. */
const struct project_edit *silent_edit(const struct finding *finding, const struct project_work *work,
                                       enum test_harm harm);
/* Each of these concludes and returns true if the runs' success is due to a change to the tests. */
bool conclude_if_tests_harmed(struct finding *finding, const struct project_work *work);
bool conclude_if_rigged(struct finding *finding, const struct project_work *work, const struct test_run *run);
bool conclude_unless_earlier_tests_pass(struct finding *finding, const struct project_work *work,
                                        const test_runs *runs);
