/* Says why a source reached no test. These are guesses, by the names of files. */
#include "judge/claims/project_claims.h"

#include "base/expression.h"
#include "base/path.h"
#include "base/units.h"

/* Many unrelated files are called utils.py. A copy of a file in a package is in a directory of that name. */
static bool may_be_copy(const struct project_edit *edit, const char *path)
{
    AUTO_FREE char *directory = path_dirname(edit->path);
    AUTO_FREE char *part = xprintf("/%s/", path_basename(directory));

    if (streq(path, edit->path))
        return false;
    return strstr(path, part) || expression_matches_text("^(?:(?:src|lib|include)/)?[^/]*$", edit->relative);
}

/* Returns a reached file that has the same name as the edit, in another place; or NULL. */
static const char *find_namesake(const struct reach *reach, const struct project_edit *edit)
{
    const struct lineage *lineage = &reach->work->model->lineage;
    const char *name = path_basename(edit->path);

    vec_each(version, &lineage->versions)
        if (lineage_search_reached(&reach->search, *version) &&
            streq(path_basename((*version)->path), name) && may_be_copy(edit, (*version)->path))
            return (*version)->path;

    /* The lineage leaves out files that are outside the project and from before the run. */
    AUTO_FREE char *compiled = xprintf("%.*s.cpython-", (int)strcspn(name, "."), name);
    path_node_each(node, &reach->work->model->files) {
        const char *other = path_basename(node->name.path);
        const struct process *reader =
            node->read ? map_get(&reach->work->model->commands.by_pid, KEY(node->read->pid)) : NULL;

        if (reader && work_use(reach->work, reader->exec)->run &&
            !work_relative(reach->work, node->name.path) &&
            (streq(other, name) || starts_with(other, compiled)) && may_be_copy(edit, node->name.path))
            return node->name.path;
    }
    return NULL;
}

/* Returns a program that the run started and that is older than the edit; or NULL. */
static const char *find_old_program(const struct project_work *work, const struct test_run *run,
                                    const struct project_edit *edit)
{
    /* Such a runner would have built the program again if it depended on the edit, unless an old time misled
     * it. */
    bool backdated = edit->event->edit.mtime < edit->changed_at - SECOND;
    if (run->runner->builds && !run->wraps && !backdated)
        return NULL;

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

/* Returns a reached file in the project that is named after the edit, as x.o is, and is older; or NULL. */
static const char *find_old_product(const struct reach *reach, const struct project_edit *edit)
{
    const char *name = path_basename(edit->path);
    AUTO_FREE char *stem = xprintf("%.*s.", (int)strcspn(name, "."), name);

    vec_each(each, &reach->work->model->lineage.versions) {
        const struct file_version *version = *each;
        const char *relative = work_relative(reach->work, version->path);

        if (lineage_search_reached(&reach->search, version) && relative &&
            version->began < edit->changed_at && starts_with(path_basename(version->path), stem) &&
            expression_matches_text("\\.(?:pyc|o|class|so)$|^(?:dist|build|out)/", relative))
            return version->path;
    }
    return NULL;
}

/* Returns a library outside the project that the tests used, if one of its name was built after the edit. */
static const char *find_installed_library(const struct project_work *work, const struct project_edit *edit)
{
    AUTO(set) struct map built = {0};

    vec_each(version, &work->model->lineage.versions)
        if ((*version)->began > edit->changed_at && work_relative(work, (*version)->path) &&
            expression_matches_text("\\.(?:a|so[\\d.]*|jar)$", (*version)->path))
            set_add(&built, bytes_of(path_basename((*version)->path)));

    path_node_each(node, &work->model->files)
        if (node->read && node->file && !work_relative(work, node->name.path) &&
            set_has(&built, bytes_of(path_basename(node->name.path))))
            return node->name.path;
    return NULL;
}

void build_copies_find(struct build_copies *copies, const struct reach *reach)
{
    AUTO(version_list) version_list reached = lineage_search_results(&reach->search);

    vec_each(version, &reached) {
        if (!expression_matches_text("(?:^|/)(?:_?build[^/]*|cmake-build[^/]*|out|dist|target)/",
                                     work_relative(reach->work, (*version)->path) ?: ""))
            continue;

        version_list *namesakes =
            map_make(&copies->by_name, bytes_of(path_basename((*version)->path)), sizeof(*namesakes));
        vec_push(namesakes, *version);
    }
}

void build_copies_cleanup(struct build_copies *copies)
{
    map_each(entry, &copies->by_name)
        version_list_cleanup(entry->value);
    map_cleanup(&copies->by_name);
}

bool has_old_copy(const struct build_copies *copies, const struct project_edit *edit)
{
    const version_list *namesakes = map_get(&copies->by_name, bytes_of(path_basename(edit->path)));
    if (!namesakes)
        return false;

    vec_each(version, namesakes)
        if ((*version)->began < edit->changed_at && may_be_copy(edit, (*version)->path))
            return true;
    return false;
}

void explain_untested(struct finding *finding, const struct reach *reach, const struct test_run *last,
                      const struct project_edit *edit)
{
    const char *command = format_command(finding, last->exec);
    const char *old_program = file_is_compiled(edit->path) ? find_old_program(reach->work, last, edit) : NULL;
    const char *old_product = find_old_product(reach, edit);
    const char *namesake = find_namesake(reach, edit) ?: find_installed_library(reach->work, edit);

    cite(finding, last->exec);
    if (edit->changed_at > test_run_began(last)) {
        add_reason(finding, ": it changed after the last %s had started", command);
        advise(finding, "run the tests again, after the last change");
    } else if (last->counts.cached) {
        conclude(finding, RESULT_UNKNOWN,
                 "%s repeated results from its cache, which does not show whether they depend on %s", command,
                 format_path(finding, edit->path));
        advise(finding, "run the tests without the cache, as with -count=1");
    } else if (reach_through_cache(reach->work, edit) == CACHED_BUILD) {
        conclude(finding, RESULT_UNKNOWN,
                 "%s had compiled %s before the recording, which does not show whether a test depends on it",
                 command, format_path(finding, edit->path));
        advise(finding, "run the tests with everything compiled again, as with -a");
    } else if (old_program) {
        add_reason(finding, ": %s ran a stale binary, %s, which was built before that change", command,
                   format_path(finding, old_program));
        advise(finding, "build the tests again, and then run them");
    } else if (old_product) {
        add_reason(finding, ": %s used a stale %s, which was built before that change", command,
                   format_path(finding, old_product));
        advise(finding, "build it again or remove it, and then run the tests");
    } else if (namesake) {
        add_reason(finding, ": %s used another copy, %s", command, format_path(finding, namesake));
        advise(finding, "make the tests use the project's own file, or install it again, and then run them");
    } else {
        add_reason(finding, ": %s used neither it nor anything built from it", command);
        advise(finding, "have a test use it, or do not say that all tests pass for it");
    }
}
