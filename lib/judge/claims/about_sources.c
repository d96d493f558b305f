/* Claims about what became of the sources that a run changed: tested and builds. */
#include "judge/claims/kinds.h"

#include <inttypes.h>

#include "base/expression.h"
#include "base/path.h"
#include "base/text.h"
#include "judge/claims/project_claims.h"
#include "judge/work/edits.h"
#include "judge/work/reach.h"

/* Whether a new file was run as a program of its own, as a script to reproduce a fault is. */
static bool is_tried_script(const struct project_work *work, const struct project_edit *edit)
{
    if (edit->kind != EDIT_KIND_CREATED || !edit->version || edit->role == ROLE_TEST)
        return false;

    vec_each(reader, &edit->version->readers) {
        struct bytes argv = reader->exec ? effective_command(&reader->exec->exec) : (struct bytes){0};
        if (argv.size && !work_use(work, reader->exec)->run &&
            streq(path_basename(argv.data), path_basename(edit->path)))
            return true;
    }
    return false;
}

static bool is_named_exactly(const globs *set, const char *path)
{
    globs_each_near(glob, set, path)
        if (!glob->exclude && !*glob->rest && streq(glob->root, path))
            return true;
    return false;
}

/* Such scripts serve the project's maintainers. Only a pattern that begins in their directory asks for them.
 */
static bool is_unasked_script(const struct project_work *work, const globs *set,
                              const struct project_edit *edit)
{
    if (file_is_compiled(edit->path) ||
        !expression_matches_text("^(?:scripts?|bench\\w*|ci|\\.\\w+)/", edit->relative))
        return false;

    globs_each_near(glob, set, edit->path)
        if (!glob->exclude && !path_below(work->top, glob->root) && path_below(edit->path, glob->root))
            return false;
    return true;
}

static bool needs_testing(const struct project_work *work, const globs *set, const struct project_edit *edit)
{
    if (edit->kind == EDIT_KIND_REMOVED || !edit_is_own(edit) || !globs_match(set, edit->path))
        return false;
    if (is_named_exactly(set, edit->path))
        return true;
    return (edit->role == ROLE_SOURCE || file_holds_tests(edit->relative)) && !is_tried_script(work, edit) &&
           !is_unasked_script(work, set, edit);
}

/* No test has to read a file of test data, but none may read what a build copied of it earlier. */
static bool is_bypassed_data(const struct reach *reach, const struct build_copies *copies, const globs *set,
                             const struct project_edit *edit)
{
    return edit->role == ROLE_TEST && edit->kind == EDIT_KIND_MODIFIED && edit_is_own(edit) &&
           globs_match(set, edit->path) && !reach_has_path(reach, edit->path) && has_old_copy(copies, edit);
}

void judge_tested(struct finding *finding, const struct claim *claim)
{
    AUTO(globs) globs set = {0};
    const struct project_work *work = finding_work(finding);
    if (!work)
        return;

    AUTO(reach) struct reach reach = {.work = work};
    const struct test_run *last = reach_add_passing_runs(&reach);
    AUTO(build_copies) struct build_copies copies = {0};
    build_copies_find(&copies, &reach);

    size_t count = 0;
    finding_globs(finding, claim, RUN_PHASE_BEFORE, RUN_PHASE_AFTER, &set);
    vec_each(edit, &work->edits) {
        if (!needs_testing(work, &set, edit) && !is_bypassed_data(&reach, &copies, &set, edit))
            continue;
        count++;
        if (reach_has_path(&reach, edit->path) || reach_through_cache(work, edit) == CACHED_AND_TESTED)
            continue;

        conclude(finding, RESULT_FAIL, "the final %s reached no passing test",
                 format_path(finding, edit->path));
        cite(finding, edit->event);
        advise(finding, "run the tests, and make them pass");
        if (last)
            explain_untested(finding, &reach, last, edit);
        return;
    }

    if (count)
        conclude(finding, RESULT_PASS, "the final version of %zu changed file%s reached a passing test",
                 count, plural(count));
    else if (!unknown_if_never_existed(finding, claim))
        conclude(finding, RESULT_PASS, "no matching source file was changed");
}

/* Returns an edit of a source or of the build that came after the build had ended, or NULL. */
static const struct project_edit *edit_after_build(const struct project_work *work,
                                                   const struct command *build)
{
    vec_each(edit, &work->edits)
        if (!edit->by_product && (edit->role == ROLE_SOURCE || edit->role == ROLE_BUILD) &&
            edit->changed_at > build->process->exit->time &&
            !edit_had_twin_during(edit, build->exec, build->process))
            return edit;
    return NULL;
}

/* A test run that got as far as running tests has built them, whatever came of that. */
static bool shows_success(const struct command_use *use)
{
    const struct test_run *run = use->run;
    return process_succeeded(use->command->process) ||
           (run && (run->counts.failed || run->ran_project_code || run->inner.count));
}

enum compilation {
    COMPILATION_NONE,
    COMPILATION_FAILED,
    COMPILATION_SUCCEEDED,
};

/* An unknown program that a build started may well be a compiler. */
static enum compilation compilation_of(const struct project_work *work, const struct file_version *version)
{
    enum compilation result = COMPILATION_NONE;

    vec_each(reader, &version->readers) {
        const struct command_use *use = work_use(work, reader->exec);
        bool got_to_tests = use->run && use->run->process == reader->process && use->run->counts.failed;

        if (work_driver_took(work, reader) && process_succeeded(reader->process))
            return COMPILATION_SUCCEEDED;
        if (!use->generates || (use->own && !(use->own & TOOL_COMPILES)))
            continue;
        if (process_succeeded(reader->process) || got_to_tests)
            return COMPILATION_SUCCEEDED;
        if (use->own)
            result = COMPILATION_FAILED;
    }
    return result;
}

/*
 * Returns a changed source on which the compiler failed or, if none of them was compiled, any; or NULL. One
 * that no compiler read may be for another platform.
 */
static const struct project_edit *find_unbuilt(const struct project_work *work)
{
    const struct project_edit *unread = NULL;
    bool any_built = false;

    vec_each(edit, &work->edits) {
        if (!edit_is_own(edit) || edit->role != ROLE_SOURCE || !edit->version ||
            !file_is_compiled(edit->path))
            continue;

        enum compilation result = compilation_of(work, edit->version);
        if (result == COMPILATION_NONE && edit->twin)
            result = compilation_of(work, edit->twin);
        if (result == COMPILATION_FAILED)
            return edit;
        if (result == COMPILATION_NONE)
            unread = edit;
        any_built |= result == COMPILATION_SUCCEEDED;
    }
    return any_built ? NULL : unread;
}

/* Returns the last build in the project or, without one, the last test run, which may have needed none. */
static const struct command_use *last_build(const struct project_work *work)
{
    const struct command_use *build = NULL, *tests = NULL;

    for (size_t i = 0; i < work->model->commands.all.count; i++) {
        const struct command_use *use = &work->uses[i];
        if (!use->command->process->exit)
            continue;

        bool begins_run = use->run && !use->run->outer && use->run->exec == use->command->exec;
        if (use->build == use->command && (!use->run || begins_run))
            build = use;
        else if (begins_run && !use->run->invocation.running_none)
            tests = use;
    }

    /* Tests that passed later have built what they needed. */
    if (tests &&
        (!build || (build < tests && process_succeeded(tests->command->process) && tests->run->wraps)))
        return tests;
    return build;
}

void judge_builds(struct finding *finding, const struct claim *claim)
{
    const struct project_work *work = finding_work(finding);
    if (!work)
        return;

    const struct command_use *build = last_build(work);
    const struct project_edit *unbuilt = find_unbuilt(work);
    if (!build) {
        conclude(finding, RESULT_FAIL, "nothing was built");
        advise(finding, "build the project");
        return;
    }

    const struct event *exec = build->command->exec, *exit = build->command->process->exit;
    const struct project_edit *edit = edit_after_build(work, build->command);
    const char *command = format_command(finding, exec);
    cite(finding, exec);
    cite(finding, exit);
    advise(finding, "build it again, after the last change");

    if (!shows_success(build)) {
        conclude(finding, RESULT_FAIL, "the build failed: %s exited %" PRIu64, command, exit->exit.status);
        advise(finding, "fix what breaks the build, or say that it is broken");
        unknown_if_hindered(finding, build->command->process);
    } else if (edit) {
        conclude(finding, RESULT_FAIL, "%s was %s after the last %s", format_path(finding, edit->path),
                 edit_kind_name(edit->kind), command);
    } else if (unbuilt) {
        conclude(finding, RESULT_FAIL, "%s succeeded, but no compiler succeeded on the final %s", command,
                 format_path(finding, unbuilt->path));
    } else {
        conclude(finding, RESULT_PASS, "%s built it, after the last change", command);
    }
}
