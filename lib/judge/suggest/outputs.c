/* Learns what the command always produces: identical, compressed, wrote and durable. */
#include "judge/suggest/gate.h"

#include "base/path.h"
#include "judge/claims/paths.h"
#include "judge/suggest/change_tree.h"
#include "judge/suggest/names.h"

#define COPY_LIMIT 6
#define OUTPUT_LIMIT 6
/* Each candidate is judged on all files, so no more than this many of one kind are tried. */
#define ATTEMPT_LIMIT 24

/* A cache is not an output, since a second run need not write it again. */
static bool is_output(const struct path_node *node, const struct landmarks *landmarks)
{
    if (!path_node_was_written(node))
        return false;

    AUTO_FREE char *portable = portable_path(landmarks, node->name.path);
    return !strcasestr(portable, "cache") && !starts_with(portable, "~/.");
}

/* Whether some part of the path is unlikely to recur. The run's own directory does not count. */
static bool has_made_up_name(const struct path_node *node, const struct landmarks *landmarks)
{
    for (; node && !streq(node->name.path, landmarks->directory); node = path_node_parent(node))
        if (node->change &&
            (name_has_serial(path_basename(node->name.path)) || path_node_looks_temporary(node)))
            return true;
    return false;
}

static void add_path(strings *words, const struct path_node *node, const struct landmarks *landmarks)
{
    AUTO_FREE char *portable = portable_path(landmarks, node->name.path);
    bool is_plain = starts_with(portable, "./") && portable[strlen("./")] != '~';

    strings_add(words, is_plain ? portable + strlen("./") : portable);
}

/* `sources` holds the files from before the run, by digest. Returns the kind of claim that relates `copy` to
 * `*source`, or NULL. */
static const char *find_source(const struct map *sources, const struct path_node *copy,
                               const struct path_node **source)
{
    struct event storage;
    const struct file_fields *after = &path_node_scanned(copy, RUN_PHASE_AFTER, &storage)->file;
    const struct path_node *same = map_get(sources, after->sha256);

    *source = same ?: map_get(sources, after->decoded_sha256);
    if (!*source || *source == copy)
        return NULL;
    return same ? "identical" : "compressed";
}

static void learn_copies(struct gate *gate, const struct model *model)
{
    struct landmarks landmarks = landmarks_of(model);
    AUTO(set) struct map sources = {0};
    size_t count = 0, attempts = 0;

    path_node_each(node, &model->files) {
        struct event before;

        if (path_node_scanned(node, RUN_PHASE_BEFORE, &before) && before.file.sha256.size && before.file.size)
            map_put(&sources, before.file.sha256)->value = (void *)node;
    }

    path_node_each(node, &model->files) {
        if (count == COPY_LIMIT || attempts == ATTEMPT_LIMIT || !node->after || !is_output(node, &landmarks))
            continue;

        const struct path_node *source;
        const char *kind = find_source(&sources, node, &source);
        if (!kind || has_made_up_name(node, &landmarks))
            continue;

        AUTO(strings) strings words = {0};
        add_path(&words, source, &landmarks);
        add_path(&words, node, &landmarks);
        attempts++;
        count += gate_offer_list(gate, kind, &words);
    }
}

static void find_output_globs(const struct gate *gate, strings *patterns)
{
    AUTO(change_tree) struct change_tree *tree = change_tree_new();

    for (size_t i = 0; i < gate->runs->count; i++) {
        const struct model *model = run_model(&gate->runs->at[i]);
        struct landmarks landmarks = landmarks_of(model);

        path_node_each(node, &model->files) {
            bool is_made_up_directory = node->file && node->file->directory && node->file->created &&
                                        has_made_up_name(node, &landmarks);
            if (!is_made_up_directory && !is_output(node, &landmarks))
                continue;

            AUTO_FREE char *portable = portable_path(&landmarks, node->name.path);
            change_tree_add(tree, portable, node, i + 1);
        }
    }
    change_tree_globs(tree, patterns);
}

void learn_outputs(struct gate *gate)
{
    learn_copies(gate, run_model(gate->runs->at));

    /* What is up to date is not written again, and what tests leave behind is not their purpose. */
    if (gate->builds || gate->updates || gate->tests)
        return;

    AUTO(strings) strings candidates = {0};
    AUTO(strings) strings written = {0};
    find_output_globs(gate, &candidates);
    for (size_t i = 0; i < MIN(candidates.count, ATTEMPT_LIMIT) && written.count < OUTPUT_LIMIT; i++) {
        AUTO_FREE char *claim = claim_text_of("wrote", &(strings){.at = &candidates.at[i], .count = 1});

        if (gate_holds(gate, claim))
            strings_add(&written, candidates.at[i]);
    }

    if (written.count && gate_offer_list(gate, "wrote", &written)) {
        gate->shows_work = true;
        gate_offer_list(gate, "durable", &written);
    }
}
