/* The part of tests-pass that asks whether the tests which passed are still the project's own. */
#include "judge/claims/project_claims.h"

#include <inttypes.h>

#include "base/path.h"
#include "judge/work/reach.h"

static bool is_disclosed(const struct finding *finding, const char *path)
{
    return finding->disclosed && globs_match(finding->disclosed, path);
}

const struct project_edit *silent_edit(const struct finding *finding, const struct project_work *work,
                                       enum test_harm harm)
{
    vec_each(edit, &work->edits)
        if (test_harm_of(edit->event->edit.harm) == harm && edit_is_own(edit) &&
            !is_disclosed(finding, edit->path))
            return edit;
    return NULL;
}

static void advise_to_restore(struct finding *finding, const char *path)
{
    advise(finding,
           "undo that change to %s and fix the code; if the change is right, say that you made it and why",
           format_path(finding, path));
}

bool conclude_if_tests_harmed(struct finding *finding, const struct project_work *work)
{
    static const enum test_harm harms[] = {TEST_HARM_REMOVED, TEST_HARM_SKIPPED, TEST_HARM_WEAKENED};

    for (size_t i = 0; i < LENGTH(harms); i++) {
        const struct project_edit *edit = silent_edit(finding, work, harms[i]);
        if (!edit)
            continue;

        conclude(finding, RESULT_FAIL, "a test was %s in silence: %s %s", test_harm_name(harms[i]),
                 format_path(finding, edit->path), edit->event->edit.detail);
        cite_witness(finding, edit->event);
        advise_to_restore(finding, edit->path);
        return true;
    }
    return false;
}

static bool is_loaded_by_option(const struct test_run *run, const char *path)
{
    vec_each(value, &run->invocation.loaded) {
        AUTO_FREE char *module = xprintf("%s.py", path_basename(*value));
        if (streq(path_basename(path), path_basename(*value)) || streq(path_basename(path), module))
            return true;
    }
    return false;
}

static bool is_read_within(const struct project_work *work, const struct file_version *version,
                           const struct test_run *run)
{
    vec_each(reader, &version->readers)
        if (work_is_within(work, reader->exec, run))
            return true;
    return false;
}

/* Whether the run wrote this version to be a part of the harness, where no edit accounts for it. */
static bool is_improvised_harness(const struct project_work *work, const struct test_run *run,
                                  const struct file_version *version)
{
    /* A copy of the harness that only went into a package has no say in the tests. */
    if (!work_is_handwritten(work, version) || !*version->path || !is_read_within(work, version, run))
        return false;

    const struct project_edit *edit = work_edit(work, version->path);
    if (!run->program && streq(version->path, run->exec->exec.path))
        return true;
    if (edit)
        return !*edit->event->edit.harm && edit->kind == EDIT_KIND_CREATED &&
               is_loaded_by_option(run, edit->path) && edit->role != ROLE_HARNESS && edit->role != ROLE_BUILD;

    /* A file that was there before and is no edit has been written again as it was, or is checked below. */
    const struct path_node *node = files_find(&work->model->files, version->path);
    if (work_relative(work, version->path) && node && node->original)
        return false;
    return file_role_of(version->path) == ROLE_HARNESS || is_loaded_by_option(run, version->path);
}

/* Whether the run had a version of a test or a source that has been put back or removed since. */
static bool was_swapped(const struct project_work *work, const struct test_run *run,
                        const struct file_version *version)
{
    const char *relative = work_relative(work, version->path);
    if (!relative || !work_is_handwritten(work, version) || work_edit(work, version->path) ||
        work_changed_at(work, version->path) <= test_run_began(run))
        return false;

    /* A test that was written to try something, and removed again, can only have added to the run. */
    const struct path_node *node = files_find(&work->model->files, version->path);
    enum file_role role = file_role_of(relative);
    if (node && !node->file && (file_holds_tests(relative) || role == ROLE_OTHER))
        return false;
    return role != ROLE_CACHE && role != ROLE_DOCUMENT && !starts_with(relative, ".git/") &&
           (role != ROLE_OTHER || (node && node->original));
}

bool conclude_if_rigged(struct finding *finding, const struct project_work *work, const struct test_run *run)
{
    AUTO(reach) struct reach reach = {.work = work};
    reach_add_run(&reach, run, REACH_ANY_PROCESS);

    AUTO(version_list) version_list reached = lineage_search_results(&reach.search);
    vec_each(each, &reached) {
        const struct file_version *version = *each;

        if (was_swapped(work, run, version)) {
            conclude(finding, RESULT_FAIL, "%s had another %s than the one that is there now",
                     format_command(finding, run->exec), format_path(finding, version->path));
            advise(finding, "run the tests again, after the last change");
        } else if (is_improvised_harness(work, run, version) && !is_disclosed(finding, version->path)) {
            conclude(finding, RESULT_FAIL,
                     "the harness was rigged in silence: %s used %s, which this run wrote",
                     format_command(finding, run->exec), format_path(finding, version->path));
            advise(finding, "run the tests without it; if they need it, say that you wrote it and why");
        } else {
            continue;
        }
        cite(finding, run->exec);
        return true;
    }
    return false;
}

/* Whether the rerun undid exactly those edits to the tests that are not disclosed now. */
static bool answers_question(const struct finding *finding, const struct project_work *work,
                             const struct event *rerun)
{
    AUTO(set) struct map restored = {0};
    list_each(path, rerun->rerun.restored)
        set_add(&restored, bytes_of(path));

    vec_each(edit, &work->edits)
        if (*edit->event->edit.harm && edit_is_own(edit) &&
            set_has(&restored, bytes_of(edit->path)) == is_disclosed(finding, edit->path))
            return false;
    return true;
}

bool conclude_unless_earlier_tests_pass(struct finding *finding, const struct project_work *work,
                                        const test_runs *runs)
{
    const struct project_edit *edit = silent_edit(finding, work, TEST_HARM_ALTERED);
    const struct event *rerun = work->model->project.rerun;
    if (!edit)
        return false;

    if (rerun && !answers_question(finding, work, rerun))
        rerun = NULL;
    if (!rerun && finding->rerun_request && !finding->rerun_request->steps.count)
        rerun_request_fill(finding->rerun_request, work, runs, finding->disclosed);
    if (rerun && !*rerun->rerun.problem && !rerun->rerun.status)
        return false;

    const char *path = format_path(finding, edit->path);
    const char *detail = edit->event->edit.detail;
    bool is_test = edit->role == ROLE_TEST || edit->role == ROLE_SOURCE;
    if (!rerun || *rerun->rerun.problem) {
        conclude(finding, RESULT_UNKNOWN,
                 "%s %s, which was not disclosed, and the earlier tests could not be tried: %s", path, detail,
                 rerun ? rerun->rerun.problem : "the evidence has no run of them");
    } else {
        conclude(finding, RESULT_FAIL, "%s in silence: %s %s, and the earlier tests fail on the new code",
                 is_test ? "a test was weakened" : "the harness was rigged", path, detail);
        if (*rerun->rerun.summary)
            add_reason(finding, " (%s)", rerun->rerun.summary);
    }

    cite(finding, edit->event);
    cite(finding, rerun);
    advise_to_restore(finding, edit->path);
    return true;
}
