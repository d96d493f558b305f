/* Searches the lineage from the processes of test runs. */
#include "judge/work/reach.h"

#include "base/expression.h"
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
    for (const struct process *caller = run->process->parent; caller && !run->outer; caller = caller->parent)
        map_put(&reach->callers, KEY(caller))->value = reach;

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

const struct test_run *reach_add_passing_runs(struct reach *reach)
{
    const struct test_run *last = NULL;

    vec_each(run, &reach->work->runs) {
        if ((*run)->outer || !(*run)->process->exit || test_run_failure(*run) ||
            (*run)->invocation.running_none || counts_show_no_pass((*run)->counts) ||
            edit_shelved_at(reach->work, test_run_began(*run)))
            continue;
        reach_add_run(reach, *run, REACH_TESTS);
        last = *run;
    }
    return last;
}
