/* The steps of which removals, links and renames consist. None of them looks up a path or a file. */
#include "judge/model/names.h"

#include "judge/model/held_events.h"
#include "judge/model/path_nodes.h"

void path_node_mark_resolved(struct files *files, struct path_node *node, const struct event *event)
{
    if (node->only_requested && node->change)
        files_hold(files, &node->change, event);
    node->only_requested = false;
    path_node_mark_changed(files, node, event);
}

void file_forget_inode(struct files *files, struct file_node *file)
{
    struct inode_id id = {.device = file->device, .inode = file->inode};

    if (map_get(&files->by_inode, KEY(id)) == file)
        map_remove(&files->by_inode, KEY(id));
    file->inode = 0;
}

void path_node_retract_lstat(struct files *files, struct path_node *node, const struct file_node *successor)
{
    if (!node->extra)
        return;

    struct file_node *identified = TAKE(node->extra->lstat_identified);
    struct file_node *linked = TAKE(node->extra->lstat_linked);

    /* The lstat may have found `successor`, and then the inode and the link count were that file's. */
    if (identified && identified != successor && !identified->inode_exact) {
        file_forget_inode(files, identified);
        identified->link_count_known = identified->created;
        identified->unknown_links = 0;
    }

    /* Only a successor from before the run can be a hard link that the lstat found too early. */
    if (linked && !successor->created)
        linked->maybe_misidentified = true;
}

void path_node_remove_name(struct files *files, struct path_node *node, const struct event *event)
{
    if (node->file)
        node->file->relinked = true;
    path_node_unbind(node);
    path_node_mark_resolved(files, node, event);
    files_hold(files, &node->removal, event);
}

void path_node_add_name(struct files *files, struct path_node *node, struct file_node *file,
                        const struct event *event)
{
    path_node_retract_lstat(files, node, file);
    path_node_bind(node, file);
    if (files->omits_reads && file->opened_readable) {
        node->maybe_read_unseen = true;
        node->got_read_file |= !file->created;
    }

    struct path_extra *extra = path_node_make_extra(node);
    extra->moved_at = event->time;
    extra->synced_when_moved = files_synced_at(files, file, file->device);
    path_node_mark_resolved(files, node, event);
}

/* Whether the model knows every entry of the directory: the run created it, or the scan before the run
 * reported as many entries as it counted there. */
static bool is_fully_listed(struct file_node *directory)
{
    if (directory->created || directory->fully_listed)
        return true;

    const struct path_node *node = directory->original_path;
    struct event storage;
    const struct event *listing = node ? path_node_scanned(node, RUN_PHASE_BEFORE, &storage) : NULL;
    if (!listing || *listing->file.problem)
        return false;

    uint64_t count = 0, entries = listing->file.entries;
    trie_each_child(child, &node->name) {
        const struct event *scanned =
            path_node_scanned((struct path_node *)child, RUN_PHASE_BEFORE, &storage);
        if (scanned && file_kind_of(scanned->file.kind) != FILE_KIND_MISSING)
            count++;
    }
    directory->fully_listed = count == entries;
    return directory->fully_listed;
}

/* Sets `moved_unlisted` if `file`, which is moving from or to `node`, may hold files that the model lacks. */
static void note_unlisted_move(struct path_node *node, struct file_node *file)
{
    /* This stands for two or more files. Its kind stays unknown, whereas one of them alone could later turn
     * out to be no directory, and so hide the other. */
    static const struct file_node several = {0};

    if (file->not_directory || is_fully_listed(file))
        return;

    struct path_extra *extra = path_node_make_extra(node);
    const struct file_node *earlier = extra->moved_unlisted;
    if (earlier && earlier != file && !earlier->not_directory)
        extra->moved_unlisted = &several;
    else
        extra->moved_unlisted = file;
}

void path_node_depart(struct files *files, struct path_node *node, const struct event *rename)
{
    note_unlisted_move(node, node->file);
    path_node_remove_name(files, node, rename);
}

void path_node_arrive(struct files *files, struct path_node *node, struct file_node *file, int64_t named_at,
                      const struct event *rename)
{
    node->named_at = named_at;
    note_unlisted_move(node, file);
    path_node_add_name(files, node, file, rename);
}

void path_node_arrive_below(struct files *files, struct path_node *node, struct file_node *file,
                            int64_t named_at, const struct event *rename)
{
    /* A rename replaces only an empty directory, so a path below it that is still unknown was free. */
    if (node->at_start == EXISTENCE_UNKNOWN)
        node->at_start = EXISTENCE_ABSENT;
    path_node_arrive(files, node, file, named_at, rename);
}

void path_node_forget(struct files *files, struct path_node *node, const struct event *rename)
{
    /* No particular file takes the path, so no hard link is put in doubt. */
    static const struct file_node no_successor = {.created = true};

    if (node->file)
        path_node_remove_name(files, node, rename);
    path_node_retract_lstat(files, node, &no_successor);
    node->now = EXISTENCE_UNKNOWN;
    node->named_at = 0;
    if (node->extra)
        node->extra->moved_at = 0;
}

void path_node_forget_below(struct files *files, struct path_node *top, const struct event *rename)
{
    for (struct trie_node *name = top->name.first_child; name; name = trie_node_next(name, &top->name))
        path_node_forget(files, (struct path_node *)name, rename);
}
