/*
 * The tree has the portable paths (names.h) of all runs, so the same file of two checkouts is one node. It is
 * turned into globs from the top down, by these rules:
 *
 *   - A name that varies is replaced by its family. It varies if only one run has it while another run has
 *     another name of that family or, without such evidence, if it looks made up.
 *   - A directory that a run created is allowed as a whole.
 *   - Many files with one extension are allowed by that extension.
 *   - A directory that would still need many globs is allowed as a whole. It takes more if it holds inputs.
 *
 * The directories that everything shares, such as the project's, the home directory and /tmp, are never
 * allowed as a whole.
 */
#include "judge/suggest/change_tree.h"

#include "base/expression.h"
#include "base/path.h"
#include "evidence/file_role.h"
#include "judge/suggest/names.h"

/* Past this many globs for one directory, or this depth, the directory is named instead. */
#define GLOB_LIMIT 6
#define GLOB_LIMIT_AMONG_INPUTS 40
#define DEPTH_LIMIT 64

/* Counts the runs that have something, given that they are visited in order. */
struct run_count {
    size_t count, latest;
};

struct change_node {
    const char *path;
    struct change_node *parent;
    VEC(struct change_node *) children;

    struct run_count kept_by; /* the runs at whose end it, or a changed path below it, was there */
    size_t first_run;
    bool changed, created, directory, looks_temporary;
    bool holds_inputs;
};

struct change_tree {
    struct map nodes; /* struct change_node, by path */
    VEC(struct change_node *) roots;
    struct map changed_extensions, input_extensions; /* sets */
    struct map extension_groups;                     /* how many files (size_t) each extension_glob() has */
};

static void count_run(struct run_count *runs, size_t run)
{
    runs->count += runs->latest != run;
    runs->latest = run;
}

struct change_tree *change_tree_new(void)
{
    return NEW(struct change_tree);
}

/* The path without its last component. It is empty for the root of a portable path. */
static struct bytes parent_path(struct bytes path)
{
    const char *slash = memrchr(path.data, '/', path.size);
    size_t size = slash ? (size_t)(slash - path.data) : 0;

    if (!slash || path.size == 1 || bytes_equal((struct bytes){slash, path.size - size}, bytes_of("/..")))
        return (struct bytes){0};
    return (struct bytes){path.data, MAX(size, 1)};
}

/* Finds a node, or adds it and the missing ones above it. */
static struct change_node *make_node(struct change_tree *tree, struct bytes path, size_t run)
{
    struct change_node *wanted = NULL, *child = NULL;

    for (; path.size; path = parent_path(path)) {
        struct map_entry *entry = map_put(&tree->nodes, path);
        struct change_node *node = entry->value;
        bool existed = node != NULL;

        if (!existed) {
            node = NEW(struct change_node);
            *node = (struct change_node){.path = entry->key, .first_run = run};
            entry->value = node;
        }
        if (child) {
            child->parent = node;
            node->directory = true;
            vec_push(&node->children, child);
        } else {
            wanted = node;
        }
        if (existed)
            return wanted;
        child = node;
    }
    vec_push(&tree->roots, child);
    return wanted;
}

void change_tree_add(struct change_tree *tree, const char *portable, const struct path_node *node, size_t run)
{
    struct change_node *change = make_node(tree, bytes_of(portable), run);
    const struct file_node *file = node->file ?: node->original;

    change->changed = true;
    change->created |= node->file && node->file != node->original;
    change->directory |= file && file->directory;
    change->looks_temporary |= path_node_looks_temporary(node);
    set_add(&tree->changed_extensions, bytes_of(name_extension(portable)));

    /* A run that removes the leftovers of the one before does not show that their names are stable. */
    if (!node->file)
        change = change->parent;
    for (; change && change->kept_by.latest != run; change = change->parent)
        count_run(&change->kept_by, run);
}

bool change_tree_add_input(struct change_tree *tree, const char *portable)
{
    struct change_node *node = map_get(&tree->nodes, bytes_of(portable));
    if (node)
        return false;

    set_add(&tree->input_extensions, bytes_of(name_extension(portable)));
    for (struct bytes above = parent_path(bytes_of(portable)); above.size && !node;
         above = parent_path(above))
        node = map_get(&tree->nodes, above);
    for (; node && !node->holds_inputs; node = node->parent)
        node->holds_inputs = true;
    return true;
}

bool change_tree_has_extension(const struct change_tree *tree, const char *extension)
{
    return set_has(&tree->changed_extensions, bytes_of(extension));
}

static bool is_shared(const struct change_node *node)
{
    static const char shared[] = "^(?:/[^/]*|/(?:var|usr|home|dev|run)/[^/]*|/run/user/\\d+|"
                                 "~/\\.(?:cache|config|local(?:/share|/state)?))$";

    return node->directory && (!node->parent || expression_matches_text(shared, node->path));
}

/* Returns a glob for the files like this one, or NULL. The caller frees it. */
static char *extension_glob(const struct change_tree *tree, const struct change_node *node)
{
    const char *extension = node->directory || !node->parent ? "" : name_extension(node->path);
    if (!*extension || set_has(&tree->input_extensions, bytes_of(extension)) || file_is_code(extension))
        return NULL;

    /* A build in the source tree leaves its files in every directory of sources. */
    const struct change_node *scope = node->parent;
    while (scope->holds_inputs && scope->parent && scope->parent->parent)
        scope = scope->parent;

    AUTO_FREE char *more = xprintf("%s/*%s", scope->holds_inputs && scope->parent ? "/**" : "", extension);
    return glob_of_path(scope->path, more);
}

/* The two families of a name: its own, and all the names with its extension. */
struct families {
    char *narrow, *wide;
};

static struct families families_of(const struct change_node *node)
{
    const char *name = path_basename(node->path);

    return (struct families){.narrow = name_family(name), .wide = xprintf("*%s", name_extension(name))};
}

static void families_cleanup(struct families *families)
{
    free(families->narrow);
    free(families->wide);
}

static bool may_vary(const struct change_node *node)
{
    return node->kept_by.count < 2 && !is_shared(node);
}

static bool is_in_several_runs(const struct map *counts, const char *family)
{
    const struct run_count *runs = map_get(counts, bytes_of(family));
    return runs && runs->count > 1;
}

/* Counts, for each family, the runs that have a name of their own in it. A name is in its wide family only if
 * its narrow one does not explain it. */
static void count_families(const struct change_node *directory, struct map *counts)
{
    vec_each(child, &directory->children) {
        if (!may_vary(*child))
            continue;

        AUTO(families) struct families families = families_of(*child);
        count_run(map_make(counts, bytes_of(families.narrow), sizeof(struct run_count)), (*child)->first_run);
    }

    AUTO(map) struct map wide = {0};
    vec_each(child, &directory->children) {
        if (!may_vary(*child))
            continue;

        AUTO(families) struct families families = families_of(*child);
        if (!is_in_several_runs(counts, families.narrow))
            count_run(map_make(&wide, bytes_of(families.wide), sizeof(struct run_count)),
                      (*child)->first_run);
    }
    map_each(entry, &wide) {
        const struct run_count *runs = entry->value;

        if (runs->count > 1)
            *(struct run_count *)map_make(counts, bytes_of(entry->key), sizeof(*runs)) = *runs;
    }
}

/* Returns the family that replaces the node's name, or NULL if the name is stable. The caller frees it. */
static char *varying_family(const struct change_node *node, const struct map *counts)
{
    bool has_serial = node->changed && name_has_serial(path_basename(node->path));
    if (!may_vary(node) && !has_serial)
        return NULL;

    AUTO(families) struct families families = families_of(node);
    if (!may_vary(node) || is_in_several_runs(counts, families.narrow))
        return TAKE(families.narrow);

    /* A bare * among other people's files is too much for two names that merely differ. */
    bool looks_made_up = has_serial || node->looks_temporary;
    if (is_in_several_runs(counts, families.wide) && (looks_made_up || !streq(families.wide, "*")))
        return TAKE(families.wide);
    return looks_made_up ? TAKE(families.narrow) : NULL;
}

static void add_glob(strings *patterns, const struct change_node *node, const char *more)
{
    vec_push(patterns, glob_of_path(node->path, more));
}

/* A GLOB without wildcards would cover all that is below the directory, so this one has brackets. */
static void add_directory_alone(strings *patterns, const struct change_node *node)
{
    const char *name = path_basename(node->path);
    AUTO(buf) struct buf more = {0};

    buf_printf(&more, "/[%c]", *name);
    glob_of_text(&more, bytes_of(name + 1));
    add_glob(patterns, node->parent, buf_text(&more));
}

static void add_globs(const struct change_tree *tree, const struct change_node *node, size_t depth,
                      strings *patterns);

static void add_child_globs(const struct change_tree *tree, const struct change_node *directory, size_t depth,
                            strings *patterns)
{
    AUTO(map) struct map counts = {0};
    AUTO(set) struct map seen = {0};

    count_families(directory, &counts);
    vec_each(each, &directory->children) {
        const struct change_node *child = *each;
        AUTO_FREE char *by_extension = extension_glob(tree, child);
        const size_t *alike = by_extension ? map_get(&tree->extension_groups, bytes_of(by_extension)) : NULL;
        AUTO_FREE char *family = varying_family(child, &counts);

        if (family) {
            AUTO_FREE char *more = xprintf("/%s%s", family, child->directory ? "/**" : "");
            AUTO_FREE char *glob = glob_of_path(directory->path, more);

            strings_add_once(patterns, &seen, glob);
        } else if (alike && *alike > GLOB_LIMIT) {
            strings_add_once(patterns, &seen, by_extension);
        } else {
            add_globs(tree, child, depth + 1, patterns);
        }
    }
}

static void add_globs(const struct change_tree *tree, const struct change_node *node, size_t depth,
                      strings *patterns)
{
    if (!node->directory) {
        add_glob(patterns, node, "");
        return;
    }

    bool shared = is_shared(node);
    if (depth > DEPTH_LIMIT || (node->changed && !shared && !node->holds_inputs)) {
        add_glob(patterns, node, "/**");
        return;
    }

    /* Making the directories above an allowed path is allowed anyway. */
    size_t first = patterns->count;
    if (node->changed && node->parent && (!node->created || !node->children.count))
        add_directory_alone(patterns, node);
    add_child_globs(tree, node, depth, patterns);

    if (shared || patterns->count - first <= (node->holds_inputs ? GLOB_LIMIT_AMONG_INPUTS : GLOB_LIMIT))
        return;
    while (patterns->count > first)
        free(patterns->at[--patterns->count]);
    add_glob(patterns, node, "/**");
}

void change_tree_globs(struct change_tree *tree, strings *patterns)
{
    map_each(entry, &tree->nodes) {
        AUTO_FREE char *glob = extension_glob(tree, entry->value);

        if (glob)
            *(size_t *)map_make(&tree->extension_groups, bytes_of(glob), sizeof(size_t)) += 1;
    }

    AUTO(strings) strings all = {0};
    AUTO(set) struct map seen = {0};
    vec_each(root, &tree->roots)
        add_globs(tree, *root, 0, &all);
    vec_each(glob, &all)
        strings_add_once(patterns, &seen, *glob);
}

static void free_node(void *value)
{
    struct change_node *node = value;

    free(node->children.at);
    free(node);
}

void change_tree_free(struct change_tree *tree)
{
    if (!tree)
        return;
    map_clear(&tree->nodes, free_node);
    free(tree->roots.at);
    set_cleanup(&tree->changed_extensions);
    set_cleanup(&tree->input_extensions);
    map_cleanup(&tree->extension_groups);
    free(tree);
}
