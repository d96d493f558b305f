/* Learns where the command may change files: changes-only, and untouched for the inputs that this lets by. */
#include "judge/suggest/gate.h"

#include "base/expression.h"
#include "base/path.h"
#include "evidence/file_role.h"
#include "judge/suggest/caches.h"
#include "judge/suggest/change_tree.h"
#include "judge/suggest/names.h"

#define UNTOUCHED_LIMIT 24

/* Whether changes-only would object to the path if no glob allowed it. */
static bool may_have_lasting_change(const struct path_node *node)
{
    if (node->change && !node->only_requested)
        return path_node_net_change(node) != NET_CHANGE_NONE;
    return node->possible_change && node->file;
}

/* Whether the run made this directory only on its way to a cache. */
static bool leads_to_cache(const globs *caches, const struct path_node *node)
{
    return node->change && node->change->type == EVENT_MKDIR && globs_start_below(caches, node->name.path);
}

static void add_changes(struct change_tree *tree, const struct model *model, const strings *cache_patterns,
                        size_t run)
{
    struct landmarks landmarks = landmarks_of(model);
    AUTO(globs) globs caches = {0};

    anchor_globs(anchor_of(model), cache_patterns, &caches);
    path_node_each(node, &model->files) {
        if (!may_have_lasting_change(node) || globs_match(&caches, node->name.path) ||
            leads_to_cache(&caches, node))
            continue;

        AUTO_FREE char *portable = portable_path(&landmarks, node->name.path);
        change_tree_add(tree, portable, node, run);
    }
}

/* Any other file that a run only read may be an output that was up to date. */
static bool is_source_or_setting(const char *relative)
{
    if (expression_matches_text("\\.(?:toml|ini|cfg|conf|ya?ml|json|properties|env)$", relative))
        return true;

    enum file_role role = file_role_of(relative);
    return role == ROLE_SOURCE || role == ROLE_BUILD || role == ROLE_HARNESS || file_holds_tests(relative);
}

/* Adds the portable paths of the sources and settings that the run read in its directory to `inputs`. */
static void add_inputs(struct change_tree *tree, const struct model *model, const strings *cache_patterns,
                       struct map *inputs)
{
    struct landmarks landmarks = landmarks_of(model);
    AUTO(globs) globs caches = {0};

    anchor_globs(anchor_of(model), cache_patterns, &caches);
    path_node_each(node, &model->files) {
        if (!node->read || !node->original || node->original->directory || node->change)
            continue;

        AUTO_FREE char *portable = portable_path(&landmarks, node->name.path);
        if (starts_with(portable, "./") && !globs_match(&caches, node->name.path) &&
            is_source_or_setting(portable + strlen("./")) && change_tree_add_input(tree, portable))
            set_add(inputs, bytes_of(portable));
    }
}

/* Covers the inputs of this kind in the same top directory, unless the runs write that kind too. */
static char *input_glob(const struct change_tree *tree, const char *portable)
{
    const char *extension = name_extension(portable);
    if (!*extension || change_tree_has_extension(tree, extension))
        return glob_of_path(portable, "");

    const char *slash = strchr(portable + strlen("./"), '/');
    AUTO_FREE char *top = slash ? xmemdup(portable, (size_t)(slash - portable)) : xstrdup(".");
    AUTO_FREE char *more = xprintf("%s/*%s", slash ? "/**" : "", extension);
    return glob_of_path(top, more);
}

/* `allowed` are the globs of changes-only, or NULL if there is no such claim. */
static void protect_inputs(struct gate *gate, const struct change_tree *tree, const struct map *inputs,
                           const strings *allowed)
{
    struct anchor anchor = anchor_of(run_model(gate->runs->at));
    AUTO(globs) globs set = {0};
    AUTO(strings) strings patterns = {0};
    AUTO(set) struct map seen = {0};

    if (allowed)
        anchor_globs(anchor, allowed, &set);
    map_each(entry, inputs) {
        AUTO_FREE char *path = anchor_path(anchor, entry->key);
        if (allowed && !globs_match(&set, path))
            continue;

        AUTO_FREE char *glob = input_glob(tree, entry->key);
        strings_add_once(&patterns, &seen, glob);
    }

    if (patterns.count > UNTOUCHED_LIMIT)
        gate_warn(gate, "These claims let the run change inputs, such as %s, that are too many to list.",
                  patterns.at[0]);
    else if (patterns.count && !gate_offer_list(gate, "untouched", &patterns))
        gate_warn_refused(gate, "untouched");
}

void learn_changes(struct gate *gate)
{
    AUTO(change_tree) struct change_tree *tree = change_tree_new();
    AUTO(strings) strings caches = {0};
    AUTO(strings) strings allowed = {0};
    AUTO(set) struct map inputs = {0};

    caches_find(gate->runs, &caches);
    for (size_t i = 0; i < gate->runs->count; i++)
        add_changes(tree, run_model(&gate->runs->at[i]), &caches, i + 1);
    vec_each(run, gate->runs)
        add_inputs(tree, run_model(run), &caches, &inputs);

    change_tree_globs(tree, &allowed);
    vec_each(cache, &caches)
        strings_add(&allowed, *cache);
    strings_sort(&allowed);

    bool confined = gate_offer_list(gate, "changes-only", &allowed);
    if (!confined)
        gate_warn_refused(gate, "changes-only");
    protect_inputs(gate, tree, &inputs, confined ? &allowed : NULL);
}
