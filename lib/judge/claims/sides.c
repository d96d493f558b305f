/* Finds what the scans say about a path before or after the run. */
#include "judge/claims/sides.h"

struct side side_of(const struct finding *finding, const char *path, enum run_phase phase)
{
    const struct files *files = &finding->model->files;
    struct side side = {.path = anchor_path(finding->anchor, path), .phase = phase};

    const struct resolution *resolution = map_get(&files->resolutions[phase], bytes_of(side.path));
    side.link_target = resolution ? resolution->link_target : "";

    /* The symbolic links of the side's own phase are tried first, and then those of the nearest in time. */
    const enum run_phase order[] = {phase, RUN_PHASE_DURING,
                                    phase == RUN_PHASE_BEFORE ? RUN_PHASE_AFTER : RUN_PHASE_BEFORE};
    for (size_t i = 0; i < LENGTH(order) && !side.root; i++) {
        AUTO_FREE char *resolved = files_resolve(files, side.path, order[i]);
        const struct path_node *node = files_find(files, resolved);

        if (node && (node->before || node->after))
            side.root = node;
    }
    return side;
}

void side_cleanup(struct side *side)
{
    free(side->path);
}

/* Whether the run may have changed what a scan reports of the path. For a directory, that includes the number
 * of its entries. */
static bool may_have_changed(const struct path_node *node)
{
    if (node->change || node->possible_change || path_node_in_moved_tree(node))
        return true;

    trie_each_child(name, &node->name) {
        const struct path_node *child = (const struct path_node *)name;
        if (child->named_at || child->removal)
            return true;
    }
    return false;
}

/* Whether the scan really was made before the run began, or after it ended. */
static bool is_outside_run(const struct model *model, const struct event *scanned, enum run_phase phase)
{
    if (!model->run)
        return true;
    if (phase == RUN_PHASE_BEFORE)
        return scanned->time <= model->run->time;
    return !model->end || scanned->time >= model->end->time;
}

const struct event *side_scanned_in(struct finding *finding, const struct side *side,
                                    const struct path_node *node, struct event *storage)
{
    if (!node)
        return NULL;

    bool before = side->phase == RUN_PHASE_BEFORE;
    const struct event *scanned = path_node_scanned(node, side->phase, storage);
    if (scanned && is_outside_run(finding->model, scanned, side->phase))
        return scanned;

    /* A path that the run left alone was the same whenever it was scanned. That needs the whole record of
     * changes. The check command is not recorded, so if it failed, the state after it is not inferred. */
    if (!scanned)
        scanned = path_node_scanned(node, before ? RUN_PHASE_AFTER : RUN_PHASE_BEFORE, storage);
    if (!scanned || may_have_changed(node) || (!before && finding->model->failed_check))
        return NULL;

    finding->needs_complete |= ASPECT_CHANGES;
    return scanned;
}

const struct event *side_scanned(struct finding *finding, const struct side *side,
                                 const struct path_node *node)
{
    struct event storage;
    return finding_keep_event(finding, side_scanned_in(finding, side, node, &storage));
}

void conclude_unhashed(struct finding *finding, const struct side *side, const char *path)
{
    const char *phase = side->phase == RUN_PHASE_BEFORE ? "before" : "after";

    finding->needs_complete = 0;
    conclude(finding, RESULT_UNKNOWN, "the evidence has no digest of %s from %s the run",
             format_path(finding, path), phase);
    advise(finding, "give ks-run this claim or --hash, or use ks-hash --%s", phase);
}
