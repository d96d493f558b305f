/* Gives a finding its view of the project. */
#include "judge/claims/project_claims.h"

#include "judge/work/edits.h"
#include "judge/work/reach.h"

const struct project_work *finding_work(struct finding *finding)
{
    const struct project *project = &finding->model->project;

    if (!project->checkout) {
        conclude(finding, RESULT_UNKNOWN, "the evidence does not say what became of the project's files");
        advise(finding, "record the command with ks-run and this claim, or with ks-vet");
    } else if (*project->checkout->checkout.problem) {
        conclude(finding, RESULT_UNKNOWN, "the project could not be examined: %s",
                 project->checkout->checkout.problem);
    } else if (project->edits.count != project->checkout->checkout.edits) {
        conclude(finding, RESULT_UNKNOWN, "some of the edits are missing from the evidence");
        advise(finding, "get a whole copy, or record again");
    } else {
        if (!*finding->work)
            *finding->work = project_work_new(finding->model);
        return *finding->work;
    }

    finding->unseen = true;
    return NULL;
}

static bool was_made_within(const struct project_work *work, const struct project_edit *edit,
                            const struct test_run *run)
{
    const struct file_version *version = edit->version;
    return version && version->writers.count &&
           work_is_within(work, version->writers.at[version->writers.count - 1].exec, run);
}

static void find_paths_read(const struct project_work *work, const struct test_run *run, struct map *paths)
{
    AUTO(reach) struct reach reach = {.work = work};

    reach_add_run(&reach, run, REACH_TESTS);
    AUTO(version_list) version_list reached = lineage_search_results(&reach.search);
    vec_each(version, &reached)
        set_add(paths, bytes_of((*version)->path));
}

static bool had_twin(const struct project_edit *edit, const struct test_run *run, struct reach *reach)
{
    if (!edit_had_twin_during(edit, run->exec, run->process))
        return false;
    if (edit->kind != EDIT_KIND_CREATED)
        return true;

    /* A new file is taken away without a version to show it, so the run must have read this one. */
    if (!reach->search.started)
        reach_add_run(reach, run, REACH_ANY_PROCESS);
    return lineage_search_reached(&reach->search, edit->twin);
}

const struct project_edit *edit_after(const struct project_work *work, const struct test_run *run)
{
    AUTO(reach) struct reach whole_reach = {.work = work};
    AUTO(set) struct map paths_read = {0};
    bool searched = false;

    if (work->last_edited_at <= test_run_began(run))
        return NULL;

    vec_each(edit, &work->edits) {
        if (edit->changed_at <= test_run_began(run) || edit->by_product || was_made_within(work, edit, run) ||
            had_twin(edit, run, &whole_reach))
            continue;
        if (edit->role != ROLE_DOCUMENT && edit->role != ROLE_OTHER && edit->role != ROLE_CACHE)
            return edit;

        /* Any other file matters only if the tests read it. Every runner reads git's own settings. */
        if (!searched)
            find_paths_read(work, run, &paths_read);
        searched = true;
        if (!ends_with(edit->path, "/.gitignore") && set_has(&paths_read, bytes_of(edit->path)))
            return edit;
    }
    return NULL;
}
