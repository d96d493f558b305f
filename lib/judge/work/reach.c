/* Searches the lineage from the processes of test runs. */
#include "judge/work/reach.h"

#include "base/expression.h"
#include "base/path.h"
#include "judge/work/edits.h"
#include "judge/work/outcome.h"

#define GO_CACHE_ENTRY_SUFFIX "-d"
#define PACKAGE_ARCHIVE "\\.(?:tar\\.gz|tgz|whl|zip|jar)$"

/*
 * An agent reads every source, and writes the tests and their input. That does not make the tests depend on
 * those sources. So of what a caller of the run wrote, only a generated file in the project is followed, or a
 * package such as tox copies.
 */
static bool follows_writer(const void *context, const struct file_version *version,
                           const struct process *writer)
{
    const struct reach *reach = context;

    /* A driver such as go writes a little into every part of a build, and adds nothing from the sources. Only
     * an object that it copied to its cache must be followed, although that leads to all that it had read. */
    if (work_use(reach->work, writer->exec)->own & TOOL_DRIVES)
        return ends_with(version->path, GO_CACHE_ENTRY_SUFFIX);
    if (!map_get(&reach->callers, KEY(writer)) || expression_matches_text(PACKAGE_ARCHIVE, version->path))
        return true;
    const char *relative = work_relative(reach->work, version->path);
    return relative && *relative != '.' && !work_edit(reach->work, version->path);
}

void reach_add_process(struct reach *reach, const struct process *process)
{
    reach->search.lineage = &reach->work->model->lineage;
    reach->search.follows = follows_writer;
    reach->search.context = reach;
    lineage_search_from(&reach->search, process);
}

void reach_add_run(struct reach *reach, const struct test_run *run, enum reach_kind kind)
{
    /* A caller that is in the set has its own callers there too. */
    const struct process *caller = run->outer ? NULL : run->process->parent;
    while (caller && set_add(&reach->callers, KEY(caller)))
        caller = caller->parent;

    vec_each(process, &run->processes)
        if (kind == REACH_ANY_PROCESS || !(work_use(reach->work, (*process)->exec)->own & TOOL_TESTS_NONE))
            reach_add_process(reach, *process);
    vec_each(inner, &run->inner)
        reach_add_run(reach, *inner, kind);
}

bool reach_has_path(const struct reach *reach, const char *path)
{
    const struct model *model = reach->work->model;
    const struct project_edit *edit = work_edit(reach->work, path);

    return lineage_search_reached(&reach->search, lineage_version_at(&model->lineage, &model->files, path)) ||
           (edit && lineage_search_reached(&reach->search, edit->twin));
}

void reach_cleanup(struct reach *reach)
{
    lineage_search_cleanup(&reach->search);
    map_clear(&reach->callers, NULL);
}

static bool is_passing(const struct project_work *work, const struct test_run *run)
{
    return run->process->exit && !test_run_failure(run) && !run->invocation.running_none &&
           !counts_show_no_pass(run->counts) && !edit_shelved_at(work, test_run_began(run));
}

const struct test_run *reach_add_passing_runs(struct reach *reach)
{
    const struct test_run *last = NULL;

    vec_each(run, &reach->work->runs) {
        if ((*run)->outer || !is_passing(reach->work, *run))
            continue;
        reach_add_run(reach, *run, REACH_TESTS);
        last = *run;
    }
    return last;
}

static bool took_tests_in(const struct project_work *work, const struct test_run *run, const char *directory)
{
    vec_each(input, lineage_inputs(&work->model->lineage, run->process)) {
        const char *below = path_below(input->version->path, directory);
        if (!below || !*below || strchr(below + 1, '/') ||
            !expression_matches_text(run->runner->test_files, below))
            continue;

        vec_each(reader, &input->version->readers)
            if (reader->process == run->process && work_driver_took(work, reader))
                return true;
    }
    return false;
}

static enum cached_reach cached_reach_of(const struct project_work *work, const struct file_version *version)
{
    AUTO_FREE char *directory = path_dirname(version->path);
    bool taken = false, compiled = false;

    vec_each(reader, &version->readers) {
        const struct command_use *use = work_use(work, reader->exec);
        compiled |= (use->own & TOOL_COMPILES) != 0;
        if (!work_driver_took(work, reader) || !use->run || !is_passing(work, use->run))
            continue;
        if (took_tests_in(work, use->run, directory))
            return CACHED_AND_TESTED;
        taken = true;
    }
    return taken && !compiled ? CACHED_BUILD : CACHED_NOT;
}

enum cached_reach reach_through_cache(const struct project_work *work, const struct project_edit *edit)
{
    enum cached_reach final = edit->version ? cached_reach_of(work, edit->version) : CACHED_NOT;
    enum cached_reach twin = edit->twin ? cached_reach_of(work, edit->twin) : CACHED_NOT;
    return MAX(final, twin);
}
