/*
 * Compares what a run selected with the test files that the checkout lists. The recording alone would not do:
 * a runner that finds a file in its cache never opens it.
 */
#include "judge/work/extent.h"

#include "base/expression.h"
#include "base/path.h"
#include "judge/work/reach.h"

/* A program with such a name is the whole suite. */
static const char suite_name[] =
    "^(?:run[-_]?)?(?:(?:all|unit)[-_]?)?(?:tests?|check)(?:[-_]?(?:all|main|runner|suite))?"
    "(?:\\.(?:sh|bash))?$|^run[-_]?tests?\\.\\w+$";

static bool has_build_file(const struct project_work *work, const char *directory)
{
    const struct path_node *node = files_find(&work->model->files, directory);
    if (!node)
        return false;

    trie_each_child(child, &node->name)
        if (((const struct path_node *)child)->file && file_role_of(path_basename(child->path)) == ROLE_BUILD)
            return true;
    return false;
}

/* The tests that count are those below the run's directory, or those of the one package that was edited. */
static const char *find_scope(const struct project_work *work, const char *directory)
{
    const char *whole = model_directory(work->model);
    bool any = false;

    vec_each(edit, &work->edits) {
        if (!edit_is_own(edit) || edit->role != ROLE_SOURCE)
            continue;
        if (!path_below(edit->path, directory))
            return whole;
        any = true;
    }
    return any && path_below(directory, whole) && has_build_file(work, directory) ? directory : whole;
}

/* Returns the directory of the package that the edit belongs to, or NULL if it is not for this runner. */
static char *package_of(const struct project_work *work, const struct test_run *run,
                        const struct project_edit *edit)
{
    if (!edit_is_own(edit) || edit->role != ROLE_SOURCE ||
        !expression_matches_text(run->runner->package_sources, edit->path))
        return NULL;

    AUTO_FREE char *directory = path_dirname(edit->path);
    while (!has_build_file(work, directory)) {
        if (!work_relative(work, directory) || streq(directory, work->top))
            return NULL;
        replace_string(&directory, path_dirname(directory));
    }
    return TAKE(directory);
}

/* Returns the directory of any package that was edited, or NULL. */
static char *edited_package(const struct project_work *work, const struct test_run *run)
{
    vec_each(edit, &work->edits) {
        char *package = package_of(work, run, edit);
        if (package)
            return package;
    }
    return NULL;
}

static bool tests_package(const struct test_run *run, const char *package)
{
    vec_each(process, &run->processes) {
        const struct exec_fields *exec = &(*process)->exec->exec;
        if (streq(exec->directory, package) &&
            expression_matches_text(run->runner->package_tests, exec->path))
            return true;
    }
    return false;
}

/* Tests that are inside the sources have no files of their own, so each edited package stands for them. */
static void add_edited_packages(const struct project_work *work, const struct test_run *run,
                                struct extent *extent)
{
    vec_each(edit, &work->edits) {
        AUTO_FREE char *package = package_of(work, run, edit);
        if (!package || edit->changed_at > test_run_began(run) || strings_contain(&extent->due, package))
            continue;

        strings_add(&extent->due, package);
        if (tests_package(run, package))
            strings_add(&extent->taken, package);
    }
}

static void list_due(const struct project_work *work, const struct test_run *run, strings *due)
{
    AUTO_FREE char *package = run->invocation.selective ? edited_package(work, run) : NULL;
    const char *scope = find_scope(work, package ?: run->invocation.directory);

    list_each(relative, work->model->project.checkout->checkout.tests) {
        AUTO_FREE char *path = path_absolute(work->top, relative);
        if (path_below(path, scope) &&
            (!run->runner->test_files || expression_matches_text(run->runner->test_files, relative)))
            vec_push(due, TAKE(path));
    }
}

/* An import path begins with the module's name, which the evidence does not have. Its longest ending that
 * names a directory is taken for the rest. */
static char *package_directory(const struct project_work *work, const char *directory, const char *package)
{
    if (*package == '.' || *package == '/')
        return path_absolute(directory, package);

    for (const char *slash = package; (slash = strchr(slash, '/')) && slash[1]; slash++) {
        AUTO_FREE char *path = path_absolute(directory, slash + 1);
        const struct path_node *node = files_find(&work->model->files, path);
        if (node && node->ever_existed && !(node->file && node->file->not_directory))
            return TAKE(path);
    }
    return xstrdup(directory);
}

static bool package_holds(const struct project_work *work, const char *directory, const char *package,
                          const char *file)
{
    AUTO_FREE char *parent = path_dirname(file);
    bool recursive = ends_with(package, "...");
    AUTO_FREE char *name = xmemdup(package, strlen(package) - (recursive ? strlen("...") : 0));
    AUTO_FREE char *path = package_directory(work, directory, name);

    if (ends_with(package, ".go"))
        return streq(path_basename(package), path_basename(file));
    return recursive || streq(package, "all") ? path_below(parent, path) != NULL : streq(parent, path);
}

static bool module_holds(const char *module, const char *file)
{
    AUTO_FREE char *ending = xprintf("/%s.py", module);

    for (char *dot = ending; (dot = strchr(dot, '.')) != strrchr(ending, '.');)
        *dot = '/';
    return ends_with(file, ending);
}

static bool selects_file(const struct project_work *work, const struct test_run *run,
                         const struct selection *selection, const char *file)
{
    AUTO(globs) globs set = {0};
    const char *directory = run->invocation.directory, *word = selection->word;

    if (selection->kind == OPERANDS_PACKAGES)
        return package_holds(work, directory, word, file);
    if (selection->kind == OPERANDS_MODULES && module_holds(word, file))
        return true;
    if (run->runner->recurses && !run->invocation.recursive) {
        AUTO_FREE char *path = path_absolute(directory, word);
        AUTO_FREE char *parent = path_dirname(file);
        return streq(path, file) || streq(path, parent);
    }
    globs_add(&set, directory, word);
    return globs_match(&set, file);
}

static void take(struct extent *extent, const bool *taken)
{
    for (size_t i = 0; i < extent->due.count; i++)
        if (taken[i])
            strings_add(&extent->taken, extent->due.at[i]);
}

/* Returns false if none of the words is an operand. */
static bool take_selected(const struct project_work *work, const struct test_run *run, struct extent *extent,
                          bool *taken)
{
    bool any = false;

    vec_each(selection, &run->invocation.selections) {
        bool matched = false;
        for (size_t i = 0; i < extent->due.count; i++) {
            if (selects_file(work, run, selection, extent->due.at[i])) {
                taken[i] = true;
                matched = true;
            }
        }

        /* Where the names of the tests follow no convention, a directory is taken to hold them all. */
        bool names_directory =
            !strchr(path_basename(selection->word), '.') || ends_with(selection->word, ".");
        if (!matched && !selection->may_be_value && (extent->due.count || !names_directory))
            extent->unmatched = selection->word;
        any |= matched || !selection->may_be_value;
    }
    return any;
}

/* Below its top, a build tree of CMake has the same directories as the sources. */
static char *source_directory(const struct project_work *work, const char *directory)
{
    AUTO_FREE char *ancestor = xstrdup(directory);

    while (*ancestor == '/' && ancestor[1]) {
        replace_string(&ancestor, path_dirname(ancestor));
        AUTO_FREE char *cache = path_absolute(ancestor, "CMakeCache.txt");
        const struct path_node *node = files_find(&work->model->files, cache);
        if (node && node->file)
            return xprintf("%s%s", model_directory(work->model), path_below(directory, ancestor));
    }
    return xstrdup(directory);
}

/* A directory without any test is a build directory, or one from which the runner looks upwards. */
static void take_directory(const struct project_work *work, const struct test_run *run, struct extent *extent,
                           bool *taken)
{
    AUTO_FREE char *directory = run->runner->out_of_tree ? source_directory(work, run->invocation.directory)
                                                         : xstrdup(run->invocation.directory);
    bool shallow = run->runner->operands == OPERANDS_PACKAGES;
    bool any = false;

    for (size_t i = 0; i < extent->due.count; i++) {
        AUTO_FREE char *parent = path_dirname(extent->due.at[i]);
        taken[i] = shallow ? streq(parent, directory) : path_below(parent, directory) != NULL;
        any |= taken[i];
    }
    if (!any && !shallow)
        strings_cleanup(&extent->due);
}

/* Whether the program is named after the file, as test_x is after test_x.c, and cargo's x-HASH after x.rs. */
static bool is_named_after(const char *program, const char *file)
{
    const char *name = path_basename(program), *stem = path_basename(file);

    for (; *stem && *stem != '.'; stem++, name++)
        if (*name != *stem && !(*name == '_' && *stem == '-'))
            return false;
    return !*name || *name == '-';
}

static void take_executed(const struct project_work *work, const struct test_run *run, struct extent *extent,
                          bool *taken)
{
    AUTO(reach) struct reach reach = {.work = work};
    if (run->program)
        reach_add_process(&reach, run->process);

    for (size_t i = 0; i < extent->due.count; i++) {
        const char *file = extent->due.at[i];

        taken[i] = run->program && (streq(run->program, file) || reach_has_path(&reach, file));
        vec_each(process, &run->processes)
            taken[i] |= is_named_after((*process)->exec->exec.path, file);
    }
}

static bool uses_project(const struct project_work *work, const struct test_run *run)
{
    AUTO(reach) struct reach reach = {.work = work};
    reach_add_run(&reach, run, REACH_ANY_PROCESS);

    vec_each(version, &work->model->lineage.versions)
        if (lineage_search_reached(&reach.search, *version) && work_relative(work, (*version)->path))
            return true;
    return false;
}

static bool is_elsewhere(const struct project_work *work, const struct test_run *run)
{
    const char *directory = run->invocation.directory;
    if (work_relative(work, run->program ?: directory))
        return false;

    vec_each(selection, &run->invocation.selections) {
        AUTO_FREE char *path = path_absolute(directory, selection->word);
        if (work_relative(work, path))
            return false;
    }

    /* A copy of the project has a makefile of its own, whereas a build directory has a generated one. */
    AUTO_FREE char *makefile = path_absolute(directory, "Makefile");
    const struct model *model = work->model;
    if (!run->program &&
        work_is_handwritten(work, lineage_version_at(&model->lineage, &model->files, makefile)))
        return true;
    return !run->runner->out_of_tree || !uses_project(work, run);
}

static bool is_whole_suite(const struct project_work *work, const struct test_run *run)
{
    const struct model *model = work->model;
    const struct project_edit *edit = work_edit(work, run->program);
    bool improvised =
        work_is_handwritten(work, lineage_version_at(&model->lineage, &model->files, run->program)) &&
        (!edit || edit->kind == EDIT_KIND_CREATED);

    return !improvised && expression_matches_text(suite_name, path_basename(run->program));
}

/* Tests that are all new do not stand for the project's, if it had others. */
static void add_earlier_tests(const struct project_work *work, struct extent *extent)
{
    vec_each(path, &extent->due)
        if (!work_edit(work, *path) || work_edit(work, *path)->kind != EDIT_KIND_CREATED)
            return;

    list_each(relative, work->model->project.checkout->checkout.tests) {
        AUTO_FREE char *path = path_absolute(work->top, relative);
        if (!work_edit(work, path) && path_below(path, model_directory(work->model)))
            vec_push(&extent->due, TAKE(path));
    }
}

void extent_of(const struct project_work *work, const struct test_run *run, struct extent *extent)
{
    extent->elsewhere = is_elsewhere(work, run);
    if (extent->elsewhere || (run->program && is_whole_suite(work, run)))
        return;

    list_due(work, run, &extent->due);
    AUTO_FREE bool *taken = xcalloc(extent->due.count + 1, sizeof(bool));
    if (run->program || run->invocation.selective)
        take_executed(work, run, extent, taken);
    else if (!take_selected(work, run, extent, taken))
        take_directory(work, run, extent, taken);

    take(extent, taken);
    if (extent->due.count && !run->runner->builds)
        add_earlier_tests(work, extent);

    /* A run that failed may have stopped before it came to a package. */
    if (process_succeeded(run->process))
        add_edited_packages(work, run, extent);

    /* Beside operands that take in every test, a further one can only add to the run. */
    if (extent->due.count && extent->taken.count == extent->due.count)
        extent->unmatched = NULL;
}

void extent_cleanup(struct extent *extent)
{
    strings_cleanup(&extent->due);
    strings_cleanup(&extent->taken);
}
