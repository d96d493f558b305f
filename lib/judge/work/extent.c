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

static bool has_build_file(struct extent_cache *cache, const char *directory)
{
    const struct path_node *node = files_find(&cache->work->model->files, directory);
    if (!node)
        return false;

    bool *found = map_get(&cache->has_build_file, bytes_of(directory));
    if (found)
        return *found;

    found = map_make(&cache->has_build_file, bytes_of(directory), sizeof(*found));
    trie_each_child(child, &node->name)
        if (!*found && ((const struct path_node *)child)->file)
            *found = file_role_of(path_basename(child->path)) == ROLE_BUILD;
    return *found;
}

/* The tests that count are those below the run's directory, or those of the one package that was edited. */
static const char *find_scope(struct extent_cache *cache, const char *directory)
{
    const char *whole = model_directory(cache->work->model);
    bool any = false;

    vec_each(edit, &cache->work->edits) {
        if (!edit_is_own(edit) || edit->role != ROLE_SOURCE)
            continue;
        if (!path_below(edit->path, directory))
            return whole;
        any = true;
    }
    return any && path_below(directory, whole) && has_build_file(cache, directory) ? directory : whole;
}

/* Returns the directory of the package that the edit belongs to, or NULL if it is not for this runner. */
static char *package_of(struct extent_cache *cache, const struct test_run *run,
                        const struct project_edit *edit)
{
    const struct project_work *work = cache->work;
    if (!edit_is_own(edit) || edit->role != ROLE_SOURCE ||
        !expression_matches_text(run->runner->package_sources, edit->path))
        return NULL;

    AUTO_FREE char *directory = path_dirname(edit->path);
    while (!has_build_file(cache, directory)) {
        if (!work_relative(work, directory) || streq(directory, work->top))
            return NULL;
        replace_string(&directory, path_dirname(directory));
    }
    return TAKE(directory);
}

/* Returns the directory of any package that was edited, or NULL. */
static char *edited_package(struct extent_cache *cache, const struct test_run *run)
{
    vec_each(edit, &cache->work->edits) {
        char *package = package_of(cache, run, edit);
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
static void add_edited_packages(struct extent_cache *cache, const struct test_run *run, struct extent *extent)
{
    vec_each(edit, &cache->work->edits) {
        AUTO_FREE char *package = package_of(cache, run, edit);
        if (!package || edit->changed_at > test_run_began(run) ||
            !set_add(&extent->packages, bytes_of(package)))
            continue;

        if (tests_package(run, package))
            set_add(&extent->taken, bytes_of(package));
    }
}

static struct test_list *list_due(struct extent_cache *cache, const struct test_run *run)
{
    const struct project_work *work = cache->work;
    AUTO_FREE char *package =
        run->invocation.selective && run->runner->package_sources ? edited_package(cache, run) : NULL;
    struct map_entry *scope = map_put(&cache->scopes, bytes_of(package ?: run->invocation.directory));
    if (!scope->value)
        scope->value = (char *)find_scope(cache, scope->key);

    AUTO(buf) struct buf key = {0};
    buf_add(&key, &run->runner, sizeof(run->runner));
    buf_puts(&key, scope->value);
    struct test_list *due = map_get(&cache->due, buf_bytes(&key));
    if (due)
        return due;

    due = map_make(&cache->due, buf_bytes(&key), sizeof(*due));
    list_each(relative, work->model->project.checkout->checkout.tests) {
        AUTO_FREE char *path = path_absolute(work->top, relative);
        if (path_below(path, scope->value) &&
            (!run->runner->test_files || expression_matches_text(run->runner->test_files, relative)))
            test_list_add(due, work, TAKE(path));
    }
    return due;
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
    if (recursive || streq(package, "all"))
        return path_below(parent, path) != NULL;

    /* Without a dot, it may as well be a package of the standard library. */
    return streq(parent, path) &&
           (strchr(package, '.') || streq(path_basename(package), path_basename(parent)));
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

/* Takes those of the candidates that the operand selects, and returns whether there was one. */
static bool take_among(const struct project_work *work, const struct test_run *run,
                       const struct selection *selection, const test_paths *candidates, struct extent *extent)
{
    bool matched = false;

    vec_each(file, candidates) {
        if (selects_file(work, run, selection, *file)) {
            set_add(&extent->taken, bytes_of(*file));
            matched = true;
        }
    }
    return matched;
}

/* An operand can select only the files below its leading directories, and those that it names as a module. */
static bool take_operand(const struct project_work *work, const struct test_run *run,
                         const struct selection *selection, struct extent *extent)
{
    const char *word = selection->word;
    AUTO_FREE char *place = path_absolute(run->invocation.directory, word);

    if (selection->kind == OPERANDS_PACKAGES || strpbrk(word, "*?[\\"))
        replace_string(&place, xstrdup("/"));
    bool matched = take_among(work, run, selection, test_list_below(extent->due, place), extent);

    if (selection->kind == OPERANDS_MODULES) {
        const char *dot = strrchr(word, '.');
        struct bytes stem = bytes_of(path_basename(dot ? dot + 1 : word));

        matched |= take_among(work, run, selection, test_list_with_stem(extent->due, stem), extent);
    }
    return matched;
}

/* Returns false if none of the words is an operand. */
static bool take_selected(const struct project_work *work, const struct test_run *run, struct extent *extent)
{
    bool any = false;

    vec_each(selection, &run->invocation.selections) {
        bool matched = take_operand(work, run, selection, extent);

        /* Where the names of the tests follow no convention, a directory is taken to hold them all. */
        bool names_directory =
            !strchr(path_basename(selection->word), '.') || ends_with(selection->word, ".");
        if (!matched && !selection->may_be_value && (extent->due->paths.count || !names_directory))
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
static void take_directory(const struct project_work *work, const struct test_run *run, struct extent *extent)
{
    AUTO_FREE char *directory = run->runner->out_of_tree ? source_directory(work, run->invocation.directory)
                                                         : xstrdup(run->invocation.directory);
    bool shallow = run->runner->operands == OPERANDS_PACKAGES;

    vec_each(file, test_list_below(extent->due, directory)) {
        AUTO_FREE char *parent = path_dirname(*file);
        if (shallow ? streq(parent, directory) : path_below(parent, directory) != NULL)
            set_add(&extent->taken, bytes_of(*file));
    }
    if (!extent->taken.entries.count && !shallow)
        extent->due = NULL;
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

static void take_named_after(const char *program, struct extent *extent)
{
    const char *name = path_basename(program);

    for (size_t length = 0; length <= strlen(name); length++) {
        if (name[length] && name[length] != '-')
            continue;
        vec_each(file, test_list_with_stem(extent->due, (struct bytes){name, length}))
            if (is_named_after(program, *file))
                set_add(&extent->taken, bytes_of(*file));
    }
}

static void take_executed(const struct project_work *work, const struct test_run *run, struct extent *extent)
{
    vec_each(process, &run->processes)
        take_named_after((*process)->exec->exec.path, extent);
    if (!run->program)
        return;

    vec_each(file, test_list_below(extent->due, run->program))
        if (streq(run->program, *file))
            set_add(&extent->taken, bytes_of(*file));

    AUTO(reach) struct reach reach = {.work = work};
    reach_add_process(&reach, run->process);
    AUTO(version_list) version_list reached = lineage_search_results(&reach.search);
    vec_each(version, &reached)
        vec_each(file, test_list_with_version(extent->due, *version))
            set_add(&extent->taken, bytes_of(*file));
}

static bool uses_project(const struct project_work *work, const struct test_run *run)
{
    AUTO(reach) struct reach reach = {.work = work};
    reach_add_run(&reach, run, REACH_ANY_PROCESS);

    AUTO(version_list) version_list reached = lineage_search_results(&reach.search);
    vec_each(version, &reached)
        if (work_relative(work, (*version)->path))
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

static struct test_list *list_earlier(struct extent_cache *cache)
{
    const struct project_work *work = cache->work;
    if (cache->earlier)
        return cache->earlier;

    cache->earlier = NEW(struct test_list);
    list_each(relative, work->model->project.checkout->checkout.tests) {
        AUTO_FREE char *path = path_absolute(work->top, relative);
        if (!work_edit(work, path) && path_below(path, model_directory(work->model)))
            test_list_add(cache->earlier, work, TAKE(path));
    }
    return cache->earlier;
}

void extent_of(struct extent_cache *cache, const struct test_run *run, struct extent *extent)
{
    const struct project_work *work = cache->work;

    extent->elsewhere = is_elsewhere(work, run);
    if (extent->elsewhere || (run->program && is_whole_suite(work, run)))
        return;

    extent->due = list_due(cache, run);
    if (run->program || run->invocation.selective)
        take_executed(work, run, extent);
    else if (!take_selected(work, run, extent))
        take_directory(work, run, extent);

    /* Tests that are all new do not stand for the project's, if it had others. */
    if (extent->due && extent->due->all_new && !run->runner->builds)
        extent->earlier = list_earlier(cache);

    /* A run that failed may have stopped before it came to a package. */
    if (process_succeeded(run->process) && run->runner->package_sources)
        add_edited_packages(cache, run, extent);

    /* Beside operands that take in every test, a further one can only add to the run. */
    if (extent->taken.entries.count && extent_is_whole(extent))
        extent->unmatched = NULL;
}

bool extent_is_whole(const struct extent *extent)
{
    size_t due = extent->packages.entries.count;

    due += extent->due ? extent->due->paths.count : 0;
    due += extent->earlier ? extent->earlier->paths.count : 0;
    return extent->taken.entries.count == due;
}

const char *extent_first_missing(const struct extent *extent, const struct map *taken)
{
    const char *file =
        test_list_first_missing(extent->due, taken) ?: test_list_first_missing(extent->earlier, taken);
    if (file)
        return file;

    map_each(package, &extent->packages)
        if (!set_has(taken, bytes_of(package->key)))
            return package->key;
    return NULL;
}

void extent_cleanup(struct extent *extent)
{
    set_cleanup(&extent->packages);
    set_cleanup(&extent->taken);
}

void extent_cache_cleanup(struct extent_cache *cache)
{
    map_each(entry, &cache->due)
        test_list_free(entry->value);
    map_clear(&cache->due, NULL);
    test_list_free(cache->earlier);
    map_clear(&cache->scopes, NULL);
    map_cleanup(&cache->has_build_file);
}
