/*
 * A warm run only reads a cache, so what it changed does not show what the next run may. A cache is therefore
 * recognised by a file in it, wherever the user has put it, or else expected in a program's usual place.
 */
#include "judge/suggest/caches.h"

#include "base/expression.h"
#include "base/path.h"
#include "judge/suggest/gate.h"
#include "judge/suggest/names.h"
#include "judge/work/invocation.h"

/* Matches a path in a cache, which is the directory before the group `inside`. */
static const char in_cache[] =
    /* The caches that are known by their names. */
    "/(?:\\.(?:pytest|mypy|ruff)_cache|\\.hypothesis|\\.[tn]ox|\\.nyc_output|\\.gradle|\\.ccache|"
    "\\.cache/[^/]+|node_modules/\\.(?:cache|vite[^/]*)|node-compile-cache|\\.cargo/(?:registry|git)|"
    "\\.m2/repository|go/pkg/(?:mod|sumdb)|go/telemetry)(?<inside>/)|"
    /* Those of go, cargo, CMake, ninja and Maven, which can have any name. */
    "(?<inside>/(?:[0-9a-f]{2}/[0-9a-f]{64}-[ad]|\\.rustc_info\\.json|CMakeCache\\.txt|"
    "CTestTestfile\\.cmake|\\.ninja_log)$|/maven-status/)";

static const struct {
    const char *command; /* as for runner.command */
    const char *patterns[2];
} usual_places[] = {
    {.command = "^python[\\d.]*(?: |$)", .patterns = {"/**/__pycache__/**"}},
    {.command = "^py\\.?test(?:-3[\\d.]*)?(?: |$)", .patterns = {"/tmp/pytest-of-*/**", ".pytest_cache/**"}},
    {.command = "^cargo ", .patterns = {"~/.cargo/.*-cache*"}},
    {.command = "^go ", .patterns = {"~/.cache/go-build/**"}},
    {.command = "^np[mx] ", .patterns = {"~/.npm/**"}},
    {.command = "^javac? ", .patterns = {"/tmp/hsperfdata_*/**"}},
};

static void add_usual_places(struct bytes argv, strings *patterns, struct map *seen)
{
    AUTO_FREE char *line = command_line_of(argv);

    for (size_t i = 0; i < LENGTH(usual_places); i++) {
        if (!expression_matches_text(usual_places[i].command, line))
            continue;
        for (size_t j = 0; j < LENGTH(usual_places[i].patterns) && usual_places[i].patterns[j]; j++)
            strings_add_once(patterns, seen, usual_places[i].patterns[j]);
    }
}

static bool has_file(const struct model *model, const char *directory, const char *name)
{
    AUTO_FREE char *path = path_absolute(directory, name);
    const struct path_node *node = files_find(&model->files, path);

    return node && node->ever_existed;
}

/* A build in the source tree leaves the same files as one beside it, and must not make a cache of the tree.
 */
static bool may_hold_sources(const struct model *model, const char *directory)
{
    if (!*directory || path_below(model->run->run.home, directory))
        return true;
    if (has_file(model, directory, "CMakeLists.txt") || has_file(model, directory, "../CTestTestfile.cmake"))
        return true;
    return path_below(model_directory(model), directory) && !strcasestr(path_basename(directory), "build");
}

/* Whether the next run would make the directory under another path. */
static bool is_made_up(const struct path_node *node)
{
    for (; node; node = path_node_parent(node))
        if (node->file && node->file->created &&
            (name_has_serial(path_basename(node->name.path)) || path_node_looks_temporary(node)))
            return true;
    return false;
}

/* Adds the portable path of each cache to the set `found`. */
static void find_by_contents(const struct model *model, struct map *found)
{
    struct landmarks landmarks = landmarks_of(model);
    AUTO(set) struct map tried = {0};

    path_node_each(node, &model->files) {
        const char *path = node->name.path;
        if (!node->file || !expression_matches_text(in_cache, path))
            continue;

        struct bytes prefix = {path, (size_t)(expression_group("inside").data - path)};
        if (!set_add(&tried, prefix))
            continue;

        AUTO_FREE char *directory = xmemdup(prefix.data, prefix.size);
        if (may_hold_sources(model, directory) || is_made_up(files_find(&model->files, directory)))
            continue;

        AUTO_FREE char *portable = portable_path(&landmarks, directory);
        set_add(found, bytes_of(portable));
    }
}

static bool is_inside_another(const struct map *directories, const char *path)
{
    for (const char *slash = strchr(path, '/'); slash; slash = strchr(slash + 1, '/'))
        if (set_has(directories, (struct bytes){path, (size_t)(slash - path)}))
            return true;
    return false;
}

void caches_find(const good_runs *runs, strings *patterns)
{
    AUTO(set) struct map directories = {0};
    AUTO(set) struct map seen = {0};

    vec_each(run, runs) {
        find_by_contents(run_model(run), &directories);
        vec_each(command, &run_model(run)->commands.all) {
            const struct exec_fields *exec = &command->exec->exec;

            add_usual_places(exec->argv, patterns, &seen);
            add_usual_places(exec->interpreter.size ? exec->interpreter : effective_command(exec), patterns,
                             &seen);
        }
    }

    map_each(entry, &directories) {
        AUTO_FREE char *glob = glob_of_path(entry->key, "/**");

        if (!is_inside_another(&directories, entry->key))
            strings_add_once(patterns, &seen, glob);
    }
}
