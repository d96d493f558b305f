/* Answers questions about a project_work, also while work.c and edits.c are filling it in. */
#include "judge/work/work.h"

#include "base/path.h"

const struct command_use *work_use(const struct project_work *work, const struct event *exec)
{
    static const struct command_use unknown = {0};
    return map_get(&work->use_by_exec, KEY(exec)) ?: &unknown;
}

const struct project_edit *work_edit(const struct project_work *work, const char *path)
{
    return map_get(&work->edit_by_path, bytes_of(path));
}

const char *work_relative(const struct project_work *work, const char *path)
{
    const char *below = path_below(path, work->top);
    return below && *below ? below + 1 : below;
}

int64_t work_changed_at(const struct project_work *work, const char *path)
{
    AUTO_FREE char *ancestor = xstrdup(path);
    const struct path_node *node = *path == '/' ? files_find(&work->model->files, path) : NULL;
    int64_t time = 0;

    if (node)
        time = MAX(node->edited_at, node->possible_change ? node->possible_change->time : 0);

    /* A file that moved with its directory may have no node. */
    while (work->model->files.any_tree_moved && *ancestor == '/' && ancestor[1]) {
        replace_string(&ancestor, path_dirname(ancestor));
        node = files_find(&work->model->files, ancestor);
        if (node && node->tree_moved)
            time = MAX(time, node->edited_at);
    }
    return time;
}

bool work_is_handwritten(const struct project_work *work, const struct file_version *version)
{
    if (!version)
        return false;

    /* A shell creates the file to which it redirects a tool's output, so the last writer decides. */
    return version->writers.count &&
           !work_use(work, version->writers.at[version->writers.count - 1].exec)->generates;
}

/*
 * go starts no compiler on contents that are in its cache. It reads the top of every source to choose those
 * for the build, then asks the compiler for its version, and then reads the chosen ones again for their
 * hashes.
 */
bool work_driver_took(const struct project_work *work, const struct version_use *reader)
{
    const struct command_use *use = work_use(work, reader->exec);
    return use->own & TOOL_DRIVES && use->own & TOOL_BUILDS && use->first_compiler &&
           reader->last_read > use->first_compiler;
}

bool work_is_within(const struct project_work *work, const struct event *exec, const struct test_run *run)
{
    for (const struct test_run *each = work_use(work, exec)->run; each; each = each->outer)
        if (each == run)
            return true;
    return false;
}
