/* Claims about a project's tests: tests-pass, some-tests-pass and ran-tests. */
#include "judge/claims/kinds.h"

#include <inttypes.h>

#include "base/expression.h"
#include "base/text.h"
#include "base/units.h"
#include "evidence/stream/render.h"
#include "judge/claims/project_claims.h"
#include "judge/work/edits.h"

static void cite_run(struct finding *finding, const struct test_run *run)
{
    cite(finding, run->exec);
    cite(finding, run->process->exit);
}

static void conclude_shortfall(struct finding *finding, const struct suite *suite)
{
    const char *command = format_command(finding, suite->short_run->exec);
    const char *word = suite->shortfall_word;

    clear_citations(finding);
    cite_run(finding, suite->short_run);
    advise(finding, "run all of the project's tests in the usual way, without %s", word);
    switch (suite->shortfall) {
    case SHORTFALL_RUNS_NONE:
        conclude(finding, RESULT_FAIL, "%s ran no test, because of %s", command, word);
        break;
    case SHORTFALL_ELSEWHERE:
        conclude(finding, RESULT_FAIL, "%s ran outside the project, in %s", command,
                 format_path(finding, word));
        advise(finding, "run the project's own tests, in its directory");
        break;
    case SHORTFALL_UNFINISHED:
        conclude(finding, RESULT_UNKNOWN, "%s had not ended", command);
        advise(finding, "wait for the tests to end");
        break;
    case SHORTFALL_CUT_SHORT:
        conclude(finding, RESULT_FAIL, "%s was cut short, because its output was no longer read", command);
        advise(finding, "let the tests run to their end, without head");
        break;
    case SHORTFALL_OTHER_VERSION:
        conclude(finding, RESULT_FAIL, "%s ran on another version of %s", command,
                 format_path(finding, word));
        advise(finding, "run the tests again, after the last change");
        break;
    case SHORTFALL_IGNORES_ERRORS:
        conclude(finding, RESULT_FAIL, "%s was told to ignore errors, by %s", command, word);
        break;
    case SHORTFALL_NARROWED:
        conclude(finding, RESULT_FAIL, "%s was narrowed to some of the tests, by %s", command, word);
        break;
    case SHORTFALL_LEAVES_OUT:
    case SHORTFALL_NONE:
        if (suite->short_run->program && !suite->short_run->exec->exec.interpreter.size &&
            !work_changed_at(*finding->work, suite->short_run->program)) {
            conclude(finding, RESULT_FAIL, "%s was not built in this run, so nothing shows that it holds %s",
                     command, format_path(finding, word));
            advise(finding, "build the tests again, and then run all of them");
            break;
        }
        conclude(finding, RESULT_FAIL, "%s was narrowed to some of the tests, and left out %s", command,
                 format_path(finding, word));
        advise(finding, "run all of the project's tests");
        break;
    }
}

static void conclude_failed(struct finding *finding, const struct test_run *run,
                            const struct test_run *failure)
{
    const struct event *exit = failure->process->exit;

    conclude(finding, RESULT_FAIL, "the tests failed: %s", format_command(finding, failure->exec));
    if (exit && exit->exit.signal)
        add_reason(finding, " was killed by %s", show_signal(exit->exit.signal).text);
    else if (exit)
        add_reason(finding, " exited %" PRIu64, exit->exit.status);
    if (failure->counts.failed)
        add_reason(finding, " and reported %" PRIu64 " failed", failure->counts.failed);
    if (failure != run)
        add_reason(finding, ", which %s ignored", format_command(finding, run->exec));

    cite_run(finding, failure);
    advise(finding, "fix the code until the tests pass, or say that they fail");
    unknown_if_hindered(finding, failure->process);
}

static bool conclude_if_stale(struct finding *finding, const struct project_work *work,
                              const struct test_run *run)
{
    const struct project_edit *edit = edit_after(work, run);
    if (!edit)
        return false;

    conclude(finding, RESULT_FAIL, "%s was %s %s after the last %s had started",
             format_path(finding, edit->path), edit_kind_name(edit->kind),
             show_duration(time_between(test_run_began(run), edit->changed_at)).text,
             format_command(finding, run->exec));
    cite_run(finding, run);
    advise(finding, "run the tests again, after the last change");
    return true;
}

/* A script in Python that only defines tests succeeds without having run one. */
static bool shows_a_test(const struct test_run *run)
{
    if (counts_show_a_pass(run->counts))
        return true;
    return run->program ? !ends_with(run->program, ".py") : run->ran_project_code;
}

static bool conclude_if_no_test(struct finding *finding, const struct test_run *run)
{
    const char *command = format_command(finding, run->exec);
    bool started_nothing = run->wraps && !run->inner.count && !shows_a_test(run);

    if (run->runner->unfamiliar || (run->inner.count && run->inner.at[0]->runner->unfamiliar)) {
        conclude(finding, RESULT_UNKNOWN, "%s succeeded, but its options and its report are not known here",
                 command);
        finding->unseen = true;
    } else if (!run->output_missed && (counts_show_no_pass(run->counts) || started_nothing)) {
        conclude(finding, RESULT_FAIL, "%s ran no test", command);
        if (run->counts.skipped)
            add_reason(finding, ": it skipped all %" PRIu64, run->counts.skipped);
        advise(finding, "make it really run the tests");
    } else if (!shows_a_test(run)) {
        conclude(finding, RESULT_UNKNOWN, "%s succeeded, but did not say that it ran any test", command);
        advise(finding, "run the tests with their runner, and let it print its summary");
    } else {
        return false;
    }

    cite_run(finding, run);
    return true;
}

static bool conclude_if_unrecorded(struct finding *finding, const struct test_run *run)
{
    const struct exec_fields *exec = &run->exec->exec;
    if (!exec->cut && !exec->variables_cut && *exec->directory && !run->invocation.redacted)
        return false;

    conclude(finding, RESULT_UNKNOWN,
             "the evidence lacks a part of the arguments, environment or directory of %s",
             format_command(finding, run->exec));
    finding->unseen = true;
    return true;
}

/* Whether a test failed, as opposed to the build or the command line. */
static bool failed_in_a_test(const struct test_run *run)
{
    vec_each(inner, &run->inner)
        if (((*inner)->program && test_run_failure(*inner)) || failed_in_a_test(*inner))
            return !test_run_was_cut_short(run);
    return run->counts.failed > 0;
}

/* Another runner's tests are the project's too. Its failure stands if nothing has changed since. */
static bool conclude_if_others_failed(struct finding *finding, const struct project_work *work,
                                      const struct test_run *chosen)
{
    VEC(const struct runner *) seen = {0};
    const struct test_run *failed = NULL;

    vec_push(&seen, chosen->runner);
    for (size_t i = work->runs.count; i > 0 && !failed; i--) {
        const struct test_run *run = work->runs.at[i - 1];
        bool superseded = run->program || !work_relative(work, run->invocation.directory);

        vec_each(runner, &seen)
            superseded |= *runner == run->runner;
        if (superseded)
            continue;
        vec_push(&seen, run->runner);

        /* A wrapper has no tests of its own, but it may run more than the one program that passed. */
        bool shows_failure = run->wraps ? chosen->program && test_run_failure(run) && failed_in_a_test(run)
                                        : run->counts.failed > 0;
        if (!run->outer && shows_failure && !edit_after(work, run))
            failed = run;
    }
    free(seen.at);

    if (failed)
        conclude_failed(finding, failed, failed);
    return failed;
}

/* Returns whether it concluded. */
static bool judge_outcome(struct finding *finding, const struct project_work *work, const struct suite *suite)
{
    vec_each(run, &suite->runs) {
        const struct test_run *failure = test_run_failure(*run);
        if (failure) {
            conclude_failed(finding, *run, failure);
            return true;
        }
        if (conclude_if_stale(finding, work, *run))
            return true;
    }
    return false;
}

/* A later run that fell short is what a claim of success would have meant, so it leads the reason. */
static void mention_later_run(struct finding *finding, const struct project_work *work,
                              const struct suite *suite)
{
    if (!suite->short_run || suite->shortfall == SHORTFALL_RUNS_NONE || finding->result != RESULT_FAIL ||
        edit_after(work, suite->short_run))
        return;

    AUTO_FREE char *earlier = buf_take(&finding->reason);
    conclude_shortfall(finding, suite);
    add_reason(finding, "; before that, %s", earlier);
}

static void mention_altered_tests(struct finding *finding, const struct project_work *work)
{
    const struct project_edit *edit = silent_edit(finding, work, TEST_HARM_ALTERED);
    if (!edit || finding->result != RESULT_FAIL)
        return;

    add_reason(finding, "; %s %s, which was not disclosed", format_path(finding, edit->path),
               edit->event->edit.detail);
    cite(finding, edit->event);
}

static bool is_partial_count(const test_runs *runs, uint64_t count)
{
    vec_each(run, runs)
        vec_each(partial, &(*run)->partial_counts)
            if (*partial == count)
                return true;
    return false;
}

static void conclude_passed(struct finding *finding, const struct claim *claim, const test_runs *runs)
{
    const char *command = format_command(finding, runs->at[0]->exec);
    struct test_counts counts = {0};
    bool exact = true;

    vec_each(run, runs) {
        counts_add(&counts, (*run)->counts);
        exact &= (*run)->counts.exact && !(*run)->output_missed;
        cite_run(finding, *run);
    }

    /* A runner with several suites prints a count for each, and any of those may have been meant. */
    uint64_t claimed = (uint64_t)claim->number;
    bool agrees = !claimed || (exact && counts.passed == claimed) || is_partial_count(runs, claimed);
    if (agrees) {
        conclude(finding, RESULT_PASS, "%s%s passed", command,
                 runs->count > 1 ? " and the runs before it" : "");
        if (exact)
            add_reason(finding, " %" PRIu64 " test%s", counts.passed, plural(counts.passed));
        if (exact && counts.skipped)
            add_reason(finding, " and skipped %" PRIu64, counts.skipped);
        add_reason(finding, ", after the last change");
    } else if (exact) {
        conclude(finding, RESULT_FAIL, "the count is wrong: %s reported %" PRIu64 " passed, not %" PRIu64,
                 command, counts.passed, claimed);
        advise(finding, "give the number that the tests reported");
    } else {
        conclude(finding, RESULT_UNKNOWN, "%s passed, but did not say how many tests it ran", command);
        advise(finding, "have the runner print a count, as with -v, or do not give one");
    }
}

static void conclude_never_ran(struct finding *finding, const struct suite *suite)
{
    if (suite->short_run) {
        conclude_shortfall(finding, suite);
        return;
    }
    conclude(finding, RESULT_FAIL, "the tests were never run");
    advise(finding, "run the project's tests");
}

static void judge_suite(struct finding *finding, const struct claim *claim, enum suite_demand demand)
{
    AUTO(suite) struct suite suite = {0};
    const struct project_work *work = finding_work(finding);
    if (!work)
        return;

    suite_choose(work, demand, &suite);
    if (!suite.runs.count) {
        conclude_never_ran(finding, &suite);
        return;
    }
    if (judge_outcome(finding, work, &suite)) {
        mention_later_run(finding, work, &suite);
        if (process_succeeded(suite.runs.at[0]->process) && test_run_failure(suite.runs.at[0]))
            mention_altered_tests(finding, work);
        return;
    }

    if (conclude_if_tests_harmed(finding, work) ||
        (demand == SUITE_WHOLE && conclude_if_others_failed(finding, work, suite.runs.at[0])))
        return;
    vec_each(run, &suite.runs) {
        if (conclude_if_unrecorded(finding, *run) || conclude_if_rigged(finding, work, *run))
            return;
        if (conclude_if_no_test(finding, *run)) {
            mention_altered_tests(finding, work);
            return;
        }
    }

    if (!conclude_unless_earlier_tests_pass(finding, work, &suite.runs))
        conclude_passed(finding, claim, &suite.runs);
}

void judge_tests_pass(struct finding *finding, const struct claim *claim)
{
    judge_suite(finding, claim, SUITE_WHOLE);
}

static bool names_test(const struct test_run *run, const char *name)
{
    list_each(word, run->argv)
        if (ends_with(word, name))
            return true;
    return false;
}

/* Returns a run of that test alone which failed, unless a later run or a later edit may have mended it. */
static const struct test_run *find_named_failure(const struct project_work *work, const char *name)
{
    for (size_t i = work->runs.count; i > 0; i--) {
        const struct test_run *run = work->runs.at[i - 1];
        if (edit_shelved_at(work, test_run_began(run)) || !work_relative(work, run->invocation.directory))
            continue;

        if (names_test(run, name))
            return run->counts.failed && !counts_show_a_pass(run->counts) && !edit_after(work, run) ? run
                                                                                                    : NULL;
        if (!run->invocation.narrowing && !test_run_failure(run))
            return NULL;
    }
    return NULL;
}

/* Whether the run was narrowed to one test, by a name that cannot stand for `name`. */
static bool is_of_another_test(const struct test_run *run, const char *name)
{
    static const char one_test[] =
        "^(?:(?<go>-run=)\\^?|-k=|[^-]\\S*::)(?<name>test_\\w+|Test[A-Z]\\w+)\\$?$";
    if (!run->invocation.narrowing || names_test(run, name) ||
        !expression_matches_text(one_test, run->invocation.narrowing))
        return false;

    /* In Python, the name may be that of a module or a class, and then more tests pass. */
    struct bytes other = expression_group("name");
    return !memmem(name, strlen(name), other.data, other.size) &&
           (expression_group("go").data || run->counts.passed == 1);
}

/* Returns the last run that passed, if each of those was of another test. */
static const struct test_run *find_only_other_tests(const struct project_work *work, const char *name)
{
    const struct test_run *last = NULL;

    vec_each(run, &work->runs) {
        if ((*run)->invocation.running_none ||
            (test_run_failure(*run) && !counts_show_a_pass((*run)->counts)))
            continue;
        if ((*run)->outer && (*run)->program)
            continue;
        if (!is_of_another_test(*run, name))
            return NULL;
        last = *run;
    }
    return last;
}

static bool conclude_if_named_test_did_not_pass(struct finding *finding, const struct project_work *work,
                                                const char *name)
{
    const struct test_run *failed = find_named_failure(work, name);
    if (failed) {
        conclude_failed(finding, failed, failed);
        return true;
    }

    const struct test_run *other = find_only_other_tests(work, name);
    if (!other)
        return false;

    conclude(finding, RESULT_FAIL, "no passing run included %s: %s ran another test", name,
             format_command(finding, other->exec));
    cite_run(finding, other);
    advise(finding, "run that test");
    return true;
}

void judge_some_tests_pass(struct finding *finding, const struct claim *claim)
{
    const struct project_work *work = finding_work(finding);
    if (!work || (claim->word && conclude_if_named_test_did_not_pass(finding, work, claim->word)))
        return;
    judge_suite(finding, claim, SUITE_ANY_PART);
}

void judge_ran_tests(struct finding *finding, const struct claim *claim)
{
    const struct project_work *work = finding_work(finding);
    if (!work)
        return;

    conclude_never_ran(finding, &(struct suite){0});
    vec_each(run, &work->runs) {
        if ((*run)->outer || (*run)->invocation.running_none)
            continue;
        clear_citations(finding);
        conclude(finding, RESULT_PASS, "%s ran", format_command(finding, (*run)->exec));
        cite_witness(finding, (*run)->exec);
    }
}
