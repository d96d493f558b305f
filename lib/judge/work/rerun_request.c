/* Putting the earlier files back is not enough: whatever was built from the later ones has to be built again.
 */
#include "judge/work/rerun_request.h"

#include "base/expression.h"
#include "judge/work/reach.h"

/* Whether the command builds or configures, and is neither a part of a larger build nor of a test run. */
static bool is_build_step(const struct command_use *use)
{
    if (!use->command || use->run || !process_succeeded(use->command->process))
        return false;
    if (use->build)
        return use->build == use->command;

    AUTO_FREE char *line = command_line_of(effective_command(&use->command->exec->exec));
    return expression_matches_text("^(?:cmake|meson setup|autoreconf|configure)\\b", line);
}

static bool bears_on_tests(const struct project_edit *edit)
{
    return *edit->event->edit.harm || edit->role == ROLE_TEST;
}

/* Returns when the first build step began that read one of the files to restore, or INT64_MAX. */
static int64_t first_build_step(const struct project_work *work, const strings *restored)
{
    int64_t first = INT64_MAX;

    vec_each(path, restored) {
        const struct project_edit *edit = work_edit(work, *path);
        if (!edit->version || !bears_on_tests(edit))
            continue;

        vec_each(reader, &edit->version->readers) {
            const struct command_use *use = work_use(work, reader->exec);
            if (use->build)
                use = work_use(work, use->build->exec);
            if (is_build_step(use))
                first = MIN(first, use->command->exec->time);
        }
    }
    return first;
}

/* make does not notice that its own rules have changed, so it must find newer sources. */
static void list_compiled_sources(const struct project_work *work, const test_runs *runs, strings *paths)
{
    AUTO(reach) struct reach reach = {.work = work};

    vec_each(run, runs)
        reach_add_run(&reach, *run, REACH_ANY_PROCESS);
    vec_each(each, &work->model->lineage.versions) {
        const char *path = (*each)->path;
        if (lineage_search_reached(&reach.search, *each) && work_relative(work, path) &&
            file_is_compiled(path))
            strings_add(paths, path);
    }
}

void rerun_request_fill(struct rerun_request *request, const struct project_work *work, const test_runs *runs,
                        const globs *disclosed)
{
    bool restores_build = false;

    vec_each(edit, &work->edits) {
        if (!edit_is_own(edit) || globs_match(disclosed, edit->path))
            continue;
        strings_add(&request->restored, edit->path);
        restores_build |= edit->role == ROLE_BUILD && bears_on_tests(edit);
    }
    if (restores_build)
        list_compiled_sources(work, runs, &request->rebuilt);

    int64_t first_build = first_build_step(work, &request->restored);
    for (size_t i = 0; i < work->model->commands.all.count; i++) {
        const struct event *exec = work->uses[i].command->exec;
        bool is_step = exec->time >= first_build && exec->time < test_run_began(runs->at[0]) &&
                       is_build_step(&work->uses[i]);

        vec_each(run, runs)
            is_step |= (*run)->exec == exec;
        if (is_step)
            vec_push(&request->steps, exec);
    }
}

void rerun_request_cleanup(struct rerun_request *request)
{
    free(request->steps.at);
    strings_cleanup(&request->restored);
    strings_cleanup(&request->rebuilt);
}
