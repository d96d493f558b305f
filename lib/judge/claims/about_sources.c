/* Claims about what became of the sources that a run changed: tested and builds. */
#include "judge/claims/kinds.h"

#include <inttypes.h>

#include "base/path.h"
#include "base/text.h"
#include "judge/claims/project_claims.h"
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
    vec_each(glob, set)
        if (!glob->exclude && !*glob->rest && streq(glob->root, path))
            return true;
    return false;
}

static bool needs_testing(const struct project_work *work, const globs *set, const struct project_edit *edit)
{
    if (edit->kind == EDIT_KIND_REMOVED || !edit_is_own(edit) || !globs_match(set, edit->path))
        return false;
    if (is_named_exactly(set, edit->path))
        return true;
    return (edit->role == ROLE_SOURCE || file_holds_tests(edit->relative)) && !is_tried_script(work, edit);
}

/* Returns a reached file that has the same name as the edit, in another place; or NULL. */
static const char *find_namesake(const struct reach *reach, const struct project_edit *edit)
{
    const struct lineage *lineage = &reach->work->model->lineage;
    const char *name = path_basename(edit->path);

    vec_each(version, &lineage->versions)
        if (lineage_search_reached(&reach->search, *version) && streq(path_basename((*version)->path), name))
            return (*version)->path;

    /* The lineage leaves out files that are outside the project and from before the run. */
    AUTO_FREE char *compiled = xprintf("%.*s.cpython-", (int)strcspn(name, "."), name);
    path_node_each(node, &reach->work->model->files) {
        const char *other = path_basename(node->name.path);
        const struct process *reader =
            node->read ? map_get(&reach->work->model->commands.by_pid, KEY(node->read->pid)) : NULL;

        if (reader && work_use(reach->work, reader->exec)->run &&
            !work_relative(reach->work, node->name.path) &&
            (streq(other, name) || starts_with(other, compiled)))
            return node->name.path;
    }
    return NULL;
}

/* Returns a program that the run started and that is older than the edit; or NULL. */
static const char *find_old_program(const struct project_work *work, const struct test_run *run,
                                    const struct project_edit *edit)
{
    vec_each(process, &run->processes) {
        const char *path = (*process)->exec->exec.path;
        if (work_relative(work, path) && !(*process)->exec->exec.interpreter.size &&
            work_changed_at(work, path) < edit->changed_at)
            return path;
    }
    vec_each(inner, &run->inner) {
        const char *path = find_old_program(work, *inner, edit);
        if (path)
            return path;
    }
    return NULL;
}

static void explain_untested(struct finding *finding, const struct reach *reach, const struct test_run *last,
                             const struct project_edit *edit)
{
    const char *command = format_command(finding, last->exec);
    const char *old_program = file_is_compiled(edit->path) ? find_old_program(reach->work, last, edit) : NULL;
    const char *namesake = find_namesake(reach, edit);

    cite(finding, last->exec);
    if (edit->changed_at > test_run_began(last)) {
        add_reason(finding, ": it changed after the last %s had started", command);
        advise(finding, "run the tests again, after the last change");
    } else if (old_program) {
        add_reason(finding, ": %s ran a stale binary, %s, which was built before that change", command,
                   format_path(finding, old_program));
        advise(finding, "build the tests again, and then run them");
    } else if (namesake && !streq(namesake, edit->path)) {
        add_reason(finding, ": %s used another copy, %s", command, format_path(finding, namesake));
        advise(finding, "make the tests use the project's own file, or install it again, and then run them");
    } else {
        add_reason(finding, ": %s used neither it nor anything built from it", command);
        advise(finding, "have a test use it, or do not say that all tests pass for it");
    }
}

void judge_tested(struct finding *finding, const struct claim *claim)
{
    AUTO(globs) globs set = {0};
    const struct project_work *work = finding_work(finding);
    if (!work)
        return;

    AUTO(reach) struct reach reach = {.work = work};
    const struct test_run *last = reach_add_passing_runs(&reach);

    size_t count = 0;
    finding_globs(finding, claim, RUN_PHASE_BEFORE, RUN_PHASE_AFTER, &set);
    vec_each(edit, &work->edits) {
        if (!needs_testing(work, &set, edit))
            continue;
        count++;
        if (lineage_search_reached(&reach.search, edit->version))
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

/* Returns the latest edit of a source or of the build, or NULL. */
static const struct project_edit *last_build_input(const struct project_work *work)
{
    const struct project_edit *last = NULL;

    vec_each(edit, &work->edits)
        if (!edit->by_product && (edit->role == ROLE_SOURCE || edit->role == ROLE_BUILD) &&
            (!last || edit->changed_at > last->changed_at))
            last = edit;
    return last;
}

/* A test run that got as far as running tests has built them, whatever came of that. */
static bool shows_success(const struct command_use *use)
{
    const struct test_run *run = use->run;
    return process_succeeded(use->command->process) ||
           (run && (run->counts.failed || run->ran_project_code || run->inner.count));
}

/* Returns a changed source that needs compiling, if no successful build read any of them; or NULL. */
static const struct project_edit *find_unbuilt(const struct project_work *work)
{
    const struct project_edit *unbuilt = NULL;

    vec_each(edit, &work->edits) {
        if (!edit_is_own(edit) || edit->role != ROLE_SOURCE || !edit->version ||
            !file_is_compiled(edit->path))
            continue;
        vec_each(reader, &edit->version->readers)
            if (work_use(work, reader->exec)->generates && process_succeeded(reader->process))
                return NULL;
        unbuilt = edit;
    }
    return unbuilt;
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
    const struct project_edit *edit = last_build_input(work);
    const struct project_edit *unbuilt = find_unbuilt(work);
    if (!build) {
        conclude(finding, RESULT_FAIL, "nothing was built");
        advise(finding, "build the project");
        return;
    }

    const struct event *exec = build->command->exec, *exit = build->command->process->exit;
    const char *command = format_command(finding, exec);
    cite(finding, exec);
    cite(finding, exit);
    advise(finding, "build it again, after the last change");

    if (!shows_success(build)) {
        conclude(finding, RESULT_FAIL, "the build failed: %s exited %" PRIu64, command, exit->exit.status);
        advise(finding, "fix what breaks the build, or say that it is broken");
        unknown_if_hindered(finding, build->command->process);
    } else if (edit && edit->changed_at > exit->time) {
        conclude(finding, RESULT_FAIL, "%s was %s after the last %s", format_path(finding, edit->path),
                 edit_kind_name(edit->kind), command);
    } else if (unbuilt) {
        conclude(finding, RESULT_FAIL, "%s succeeded, but no compiler succeeded on the final %s", command,
                 format_path(finding, unbuilt->path));
    } else {
        conclude(finding, RESULT_PASS, "%s built it, after the last change", command);
    }
}
