/* Resolves the globs of claims against the file model, and describes the writes to a path. */
#include "judge/claims/paths.h"

#include "base/path.h"
#include "base/text.h"

void finding_globs(const struct finding *finding, const struct claim *claim, enum run_phase first,
                   enum run_phase last, globs *set)
{
    anchor_globs(finding->anchor, &claim->globs, set);

    for (size_t i = 0, count = set->count; i < count; i++) {
        for (enum run_phase phase = first; phase <= last; phase++) {
            /* A link that the run made must not widen an exclusion. */
            if (set->at[i].exclude && phase != RUN_PHASE_BEFORE)
                continue;

            AUTO_FREE char *root = files_resolve(&finding->model->files, set->at[i].root, phase);
            if (!streq(root, set->at[i].root))
                globs_add_moved(set, &set->at[i], root);
        }
    }
    files_expand_for(&finding->model->files, set);
}

void finding_glob(const struct finding *finding, const char *pattern, globs *set)
{
    struct claim claim = {.globs = {.at = (char **)&pattern, .count = 1}};

    finding_globs(finding, &claim, RUN_PHASE_BEFORE, RUN_PHASE_AFTER, set);
}

static int by_first_mention(const void *left, const void *right)
{
    const struct path_node *a = *(const struct path_node *const *)left;
    const struct path_node *b = *(const struct path_node *const *)right;

    return COMPARE(a->name.index, b->name.index);
}

path_nodes finding_paths_near(const struct finding *finding, const globs *set)
{
    path_nodes found = {0};
    size_t distinct = 0;

    vec_each(glob, set) {
        const struct path_node *root = glob->exclude ? NULL : files_find(&finding->model->files, glob->root);

        trie_each_below(name, (struct trie_node *)root) {
            const struct path_node *node = (const struct path_node *)name;

            vec_push(&found, node);
            vec_each(target, &path_node_extra(node)->targets)
                vec_push(&found, *target);
        }
    }

    vec_sort(&found, by_first_mention);
    vec_each(node, &found)
        if (!distinct || *node != found.at[distinct - 1])
            found.at[distinct++] = *node;
    found.count = distinct;
    return found;
}

const struct event *finding_scanned(struct finding *finding, const struct path_node *node,
                                    enum run_phase phase)
{
    struct event storage;
    return finding_keep_event(finding, path_node_scanned(node, phase, &storage));
}

static bool ever_existed(const struct files *files, const char *path)
{
    const struct path_node *node = files_find(files, path);
    return node && node->ever_existed;
}

/* Whether a directory ever existed in which the glob's last component could have a match. */
static bool parent_existed(const struct files *files, const struct glob *glob)
{
    bool is_literal = !*glob->rest;
    AUTO_FREE char *parent = path_dirname(is_literal ? glob->root : glob->rest);

    if (is_literal)
        return ever_existed(files, parent);
    if (streq(parent, "."))
        return ever_existed(files, glob->root);

    struct glob parents = {.root = glob->root, .rest = parent};
    trie_each_below(name, (struct trie_node *)files_find(files, glob->root))
        if (((const struct path_node *)name)->ever_existed && glob_match(&parents, name->path))
            return true;
    return false;
}

bool unknown_if_never_existed(struct finding *finding, const struct claim *claim)
{
    const struct files *files = &finding->model->files;

    vec_each(pattern, &claim->globs) {
        AUTO(globs) globs set = {0};
        bool existed = false, scanned = false;

        finding_glob(finding, *pattern, &set);
        vec_each(glob, &set) {
            const struct path_node *root = files_find(files, glob->root);
            if (glob->exclude || parent_existed(files, glob))
                existed = true;
            if (root && (root->before || root->after))
                scanned = true;
        }
        if (existed)
            continue;

        if (scanned) {
            conclude(finding, RESULT_UNKNOWN, "neither a match of %s nor its parent directory ever existed",
                     *pattern);
            advise(finding, "check the path for a typo");
        } else {
            conclude(finding, RESULT_UNKNOWN,
                     "the evidence shows neither a match of %s nor its parent directory", *pattern);
            advise(finding, "check the path for a typo, and give ks-run this claim or --hash");
        }
        return true;
    }
    return false;
}

static const char *describe_possible_change(const struct event *event)
{
    switch (event->type) {
    case EVENT_MAP:
        return "was mapped shared and writable, so it may have been written at any time";
    case EVENT_OPEN:
        return "was created unless it was there before, which the evidence does not say";
    default:
        return "was given a write whose outcome was not seen";
    }
}

void conclude_possible_change(struct finding *finding, const struct path_node *node,
                              const struct event *event)
{
    conclude(finding, RESULT_UNKNOWN, "%s %s", format_path(finding, node->name.path),
             describe_possible_change(event));
    advise(finding, event->type == EVENT_MAP
                        ? "map it read-only or private, or give ks-run this claim or --hash"
                        : "give ks-run this claim or --hash");
    cite(finding, event);
}

static bool digests_differ(const struct path_node *node)
{
    struct event storage[2];
    const struct event *before = path_node_scanned(node, RUN_PHASE_BEFORE, &storage[0]);
    const struct event *after = path_node_scanned(node, RUN_PHASE_AFTER, &storage[1]);

    return before && after && before->type == EVENT_FILE && after->type == EVENT_FILE &&
           !bytes_equal(before->file.sha256, after->file.sha256);
}

bool path_node_was_written(const struct path_node *node)
{
    const struct file_node *file = node ? node->file : NULL;
    struct event after;

    if (!file || (!file->write && !file->possible_change))
        return false;
    if (path_node_scanned(node, RUN_PHASE_AFTER, &after) &&
        file_kind_of(after.file.kind) == FILE_KIND_MISSING)
        return false;

    /* A possible write, as through a mapping, becomes certain if the scans show that the contents changed. */
    return file->write || (file == node->original && digests_differ(node));
}

static void explain_writes_elsewhere(struct finding *finding)
{
    const struct path_node *largest = NULL;
    size_t count = 0;

    path_node_each(node, &finding->model->files) {
        if (!node->file || !node->file->bytes)
            continue;
        count++;
        if (!largest || node->file->bytes > largest->file->bytes)
            largest = node;
    }
    if (!largest) {
        add_reason(finding, ", or any other lasting file");
        return;
    }

    add_reason(finding, ", but %s bytes to %s", show_count(largest->file->bytes).text,
               format_path(finding, largest->name.path));
    if (count > 1)
        add_reason(finding, " and to %zu other file%s", count - 1, plural(count - 1));
    cite(finding, largest->file->write);
}

void explain_writes(struct finding *finding, const struct path_node *node)
{
    const struct file_node *file = node ? node->file : NULL;
    bool is_directory = (file && file->directory) || (node && node->name.first_child);
    bool maybe_written = (file && file->possible_change) || model_has_gap(finding->model, ASPECT_CHANGES);

    if (file && file->write) {
        add_reason(finding, "; the kernel saw %s bytes written to it in %s call%s",
                   show_count(file->bytes).text, show_count(file->calls).text, plural(file->calls));
        cite(finding, file->write);
    } else if (!is_directory && !maybe_written) {
        add_reason(finding, "; the kernel saw no write to it");
        if (finding->result == RESULT_FAIL)
            explain_writes_elsewhere(finding);
    }

    if (node && !file)
        cite(finding, node->removal);
}
