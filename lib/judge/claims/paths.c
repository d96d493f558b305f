/* Finding the places that a claim speaks of in the model, and saying what happened there. */
#include "judge/claims/finding.h"

#include "base/path.h"
#include "base/text.h"

static void add_spellings(const struct files *files, enum phase first, enum phase last, globs *set)
{
    for (size_t i = 0, count = set->count; i < count; i++) {
        for (enum phase phase = first; phase <= last; phase++) {
            AUTO_FREE char *root = files_resolve(files, set->at[i].root, phase);
            /* A link that the run made must not widen an exclusion. */
            if (!streq(root, set->at[i].root) && (!set->at[i].exclude || phase == PHASE_BEFORE))
                globs_add_moved(set, &set->at[i], root);
        }
    }
}

void finding_globs(const struct finding *finding, const struct claim *claim, enum phase first,
                   enum phase last, globs *set)
{
    anchor_globs(finding->anchor, &claim->globs, set);
    add_spellings(&finding->model->files, first, last, set);
}

static bool parent_existed(const struct files *files, const struct glob *glob)
{
    AUTO_FREE char *parent = path_dirname(*glob->rest ? glob->rest : glob->root);
    if (!*glob->rest || streq(parent, ".")) {
        const struct path_node *node = files_find(files, *glob->rest ? glob->root : parent);
        return node && node->ever_existed;
    }
    struct glob above = {.root = glob->root, .rest = parent};
    path_node_each(node, files)
        if (node->ever_existed && glob_match(&above, node->name.path))
            return true;
    return false;
}

bool unknown_if_never_existed(struct finding *finding, const struct claim *claim)
{
    const struct files *files = &finding->model->files;
    vec_each(pattern, &claim->globs) {
        AUTO(globs) globs set = {0};
        anchor_globs(finding->anchor, &(strings){.at = pattern, .count = 1}, &set);
        add_spellings(files, PHASE_BEFORE, PHASE_AFTER, &set);
        bool existed = false, looked = false;
        vec_each(glob, &set) {
            const struct path_node *root = files_find(files, glob->root);
            existed |= glob->exclude || parent_existed(files, glob);
            looked |= root && (root->before || root->after);
        }
        if (existed)
            continue;
        conclude(finding, RESULT_UNKNOWN,
                 looked ? "neither a match of %s nor its parent directory ever existed"
                        : "the evidence shows neither a match of %s nor its parent directory",
                 *pattern);
        advise(finding, looked ? "check the path for a typo"
                               : "check the path for a typo, and give ks-run this claim or --hash");
        return true;
    }
    return false;
}

bool unknown_if_unordered(struct finding *finding)
{
    bool unordered = finding->model->end && finding->model->end->end.unordered;
    if (unordered) {
        conclude(finding, RESULT_UNKNOWN, "the logs do not say in which order the processes did things");
        advise(finding, "give strace -ttt, or -f in place of -ff");
    }
    return unordered;
}

bool could_be_redacted(const char *pattern, const char *word)
{
    const char *marker = strstr(word, REDACTED_MARK);
    if (!marker || strstr(pattern, REDACTED_MARK))
        return false;
    size_t known = (size_t)(marker - word), literal = strcspn(pattern, "*?[");
    /* What went was at least this long, so a short plain word was not it. */
    return strncmp(pattern, word, MIN(known, literal)) == 0 &&
           (pattern[literal] || literal >= known + SHORTEST_SECRET);
}

bool unknown_if_redacted(struct finding *finding, const globs *set, bool reads)
{
    const struct files *files = &finding->model->files;
    path_node_each(node, files) {
        if (!finding->model->redacted || !(reads ? node->read : node->change) ||
            !strstr(node->name.path, REDACTED_MARK))
            continue;
        vec_each(glob, set) {
            const struct path_node *root = files_find(files, glob->root);
            bool names_something_else = !*glob->rest && root && root->ever_existed;
            AUTO_FREE char *whole = path_absolute(glob->root, glob->rest);
            if (!glob->exclude && !names_something_else && could_be_redacted(whole, node->name.path)) {
                conclude(finding, RESULT_UNKNOWN, "%s might have matched before it was redacted",
                         format_path(finding, node->name.path));
                return true;
            }
        }
    }
    return false;
}

struct side side_open(const struct finding *finding, const char *path, enum phase phase)
{
    const struct files *files = &finding->model->files;
    struct side side = {.path = anchor_path(finding->anchor, path), .phase = phase};
    const enum phase order[] = {phase, PHASE_DURING, phase == PHASE_BEFORE ? PHASE_AFTER : PHASE_BEFORE};
    const struct resolution *alias = map_get(&files->resolutions[phase], bytes_of(side.path));
    side.link_target = alias ? alias->link_target : "";
    for (size_t i = 0; i < LENGTH(order) && !side.root; i++) {
        AUTO_FREE char *resolved = files_resolve(files, side.path, order[i]);
        const struct path_node *node = files_find(files, resolved);
        if (node && (node->before || node->after))
            side.root = node;
    }
    return side;
}

/* A directory's count of names changes with any of them. */
static bool disturbed(const struct path_node *node)
{
    bool any = node->change || node->possible_change || path_node_in_moved_tree(node);
    trie_each_child(child, &node->name)
        any |= ((const struct path_node *)child)->named_at || ((const struct path_node *)child)->removal;
    return any;
}

const struct event *side_fact(struct finding *finding, const struct side *side, const struct path_node *node)
{
    const struct model *model = finding->model;
    if (!node)
        return NULL;
    bool before = side->phase == PHASE_BEFORE;
    const struct event *fact = before ? node->before : node->after;
    bool in_time = fact && (!model->run || (before ? fact->time <= model->run->time
                                                   : !model->end || fact->time >= model->end->time));
    if (in_time)
        return fact;
    /* What the run left alone was the same whenever it was looked at. */
    fact = fact ?: before ? node->after : node->before;
    if (!fact || disturbed(node) || (!before && model->failed_check))
        return NULL;
    finding->needs_complete |= ASPECT_CHANGES;
    return fact;
}

void side_cleanup(struct side *side)
{
    free(side->path);
}

void conclude_unhashed(struct finding *finding, const struct side *side, const char *path)
{
    const char *phase = side->phase == PHASE_BEFORE ? "before" : "after";
    finding->needs_complete = 0;
    conclude(finding, RESULT_UNKNOWN, "the evidence has no digest of %s from %s the run",
             format_path(finding, path), phase);
    advise(finding, "give ks-run this claim or --hash, or use ks-hash --%s", phase);
}

void conclude_possible_change(struct finding *finding, const struct path_node *node,
                              const struct event *event)
{
    conclude(finding, RESULT_UNKNOWN, "%s %s", format_path(finding, node->name.path),
             event->type == EVENT_MAP
                 ? "was mapped shared and writable, so it may have been written at any time"
             : event->type == EVENT_OPEN
                 ? "was created unless it was there before, which the evidence does not say"
                 : "was given a write whose outcome was not seen");
    advise(finding, event->type == EVENT_MAP
                        ? "map it read-only or private, or give ks-run this claim or --hash"
                        : "give ks-run this claim or --hash");
    cite(finding, event);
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
    struct gap gap = model_gap(finding->model, ASPECT_CHANGES);
    if (file && file->write) {
        add_reason(finding, "; the kernel saw %s bytes written to it in %s call%s",
                   show_count(file->bytes).text, show_count(file->calls).text, plural(file->calls));
        cite(finding, file->write);
    } else if (!gap.reason && !(file && (file->possible_change || file->directory)) &&
               !(node && node->name.first_child)) {
        add_reason(finding, "; the kernel saw no write to it");
        if (finding->result == RESULT_FAIL)
            explain_writes_elsewhere(finding);
    }
    if (node && !file)
        cite(finding, node->removal);
    free(gap.reason);
}
