/*
 * Decides which file node an event is about.
 *
 * An event on an open file belongs to the file that its handle was opened on. Otherwise the path decides,
 * since the kernel gave it at the time. Device and inode add what a path cannot: that two names from before
 * the run are hard links of one file, and which file an event means once its name has gone.
 *
 * An inode number has one of three sources:
 *
 *   the kernel    The eBPF backend read it during the call, so it is exact.
 *   a scan        It was exact before the run.
 *   a late lstat  The recorder looked the path up a moment after the call. By then another file may have
 *                 taken the path, through an event that the model has yet to see.
 *
 * When that event comes, path_node_retract_lstat() takes back the inode that the lstat gave. If the lstat had
 * made the path a hard link of a known file, events may already have been put down to that file. It is then
 * marked `maybe_misidentified`, and claims about it are UNKNOWN.
 *
 * Inode numbers are reused, so an equal number alone does not make a hard link. A known file is given one
 * more name only if its link count leaves room for one.
 */
#include "judge/model/identity.h"

#include "judge/model/names.h"
#include "judge/model/path_nodes.h"
#include "judge/model/transit.h"

/* The cache is direct-mapped, and large enough for the files that are open at once. A file whose handle has
 * been evicted is found by its path and inode. */
#define HANDLE_SLOTS 4096

struct handle_slot {
    uint64_t handle;
    struct file_node *file;
};

struct file_node *file_new(struct files *files)
{
    struct file_node *file = arena_alloc(&files->arena, sizeof(*file));

    vec_push(&files->all, file);
    files->eager_credit += EAGER_CREDIT_PER_FILE;
    return file;
}

void file_note_kind(struct file_node *file, const char *kind)
{
    if (file_kind_of(kind) == FILE_KIND_DIRECTORY)
        file->directory = true;
    if (*kind && !file->directory)
        file->not_directory = true;
}

enum inode_source open_file_inode_source(const struct files *files)
{
    return files->inodes_from_lstat ? INODE_FROM_LATE_LSTAT : INODE_FROM_KERNEL;
}

static void remember_handle(struct files *files, uint64_t handle, struct file_node *file)
{
    if (!handle)
        return;

    if (!files->handle_cache)
        files->handle_cache = xcalloc(HANDLE_SLOTS, sizeof(*files->handle_cache));
    files->handle_cache[handle % HANDLE_SLOTS] = (struct handle_slot){.handle = handle, .file = file};
}

static struct file_node *file_of_handle(const struct files *files, uint64_t handle)
{
    if (!handle || !files->handle_cache)
        return NULL;

    const struct handle_slot *slot = &files->handle_cache[handle % HANDLE_SLOTS];
    if (slot->handle != handle)
        return NULL;

    struct file_node *file = slot->file;
    while (file->merged_into)
        file = file->merged_into;
    return file;
}

/* An exact inode replaces what was known of the file. One from a late lstat only fills a blank. */
static void set_inode(struct files *files, struct file_node *file, struct path_node *node,
                      struct file_observation seen)
{
    bool exact = seen.source != INODE_FROM_LATE_LSTAT;

    if (!file->device)
        file->device = seen.id.device;
    if (!seen.id.inode || (file->inode && !exact))
        return;

    if (file->inode != seen.id.inode || file->device != seen.id.device)
        file_forget_inode(files, file);
    file->device = seen.id.device;
    file->inode = seen.id.inode;
    file->inode_exact = exact;
    if (seen.source == INODE_FROM_KERNEL)
        file->inode_from_kernel = true;
    if (!exact)
        path_node_make_extra(node)->lstat_identified = file;

    /* A late lstat takes the number over only from a file that has no name left, and so has freed it. */
    const struct file_node *earlier = map_get(&files->by_inode, KEY(seen.id));
    if (!earlier) {
        struct inode_id *key = arena_alloc(&files->arena, sizeof(*key));

        *key = seen.id;
        map_add_borrowed(&files->by_inode, KEY(*key), file);
    } else if (earlier != file && (exact || (!earlier->names.count && !earlier->unknown_links))) {
        map_put(&files->by_inode, KEY(seen.id))->value = file;
    }
}

/* Only the first link count is used. A later one can include links that the run made and whose events are
 * still to come. */
static void note_link_count(struct file_node *file, struct file_observation seen)
{
    if (!seen.links || file->link_count_known)
        return;

    file->link_count_known = true;
    file->unknown_links = seen.links - MIN(seen.links, file->names.count);
}

/* Whether `file` can have a name that the model does not know yet. */
static bool may_have_another_name(const struct file_node *file, struct file_observation seen)
{
    if (file->unknown_links)
        return true;

    /* A file without names is gone, and its inode number has been reused. */
    if (!file->names.count)
        return false;

    /* A directory has a second name only through a bind mount, and a late lstat is too weak to show that. */
    if (file->directory && seen.source == INODE_FROM_LATE_LSTAT)
        return false;

    /* The kernel's count is current, so it includes links that a process outside the recording has made. */
    if (seen.source == INODE_FROM_KERNEL && seen.links)
        return seen.links > file->names.count;
    return !file->link_count_known && seen.links != 1;
}

/* `file` was known only by its names, and has turned out to be the same file as `into`. */
static void merge_files(struct files *files, struct file_node *file, struct file_node *into)
{
    if (file->modified)
        vec_each(name, &into->names)
            path_node_mark_changed(files, *name, file->first_change);

    while (file->names.count)
        path_node_bind(file->names.at[0], into);
    if (file->original_path) {
        file->original_path->original = into;
        if (into->unknown_links)
            into->unknown_links--;
    }

    if (!into->write)
        into->write = TAKE(file->write);
    if (!into->first_change)
        into->first_change = TAKE(file->first_change);
    if (!into->read_as)
        into->read_as = file->read_as;
    into->written_at = MAX(into->written_at, file->written_at);
    into->opened_readable |= file->opened_readable;
    into->modified |= file->modified;
    into->relinked |= file->relinked;
    file->merged_into = into;
}

static void note_hard_link_source(struct path_node *node, struct file_node *file,
                                  struct file_observation seen)
{
    if (seen.source == INODE_FROM_LATE_LSTAT)
        path_node_make_extra(node)->lstat_linked = file;
}

/* The run renamed a directory from `old_top` to `new_top` before the model knew of the file at `node`, which
 * is below `new_top`. This gives that file's old and new path the marks that the rename would have given
 * them, and returns the old path. */
static struct path_node *apply_rename_late(struct files *files, struct path_node *node,
                                           const struct path_node *old_top, const struct path_node *new_top)
{
    AUTO_FREE char *old_path = trie_node_moved_path(&node->name, &new_top->name, &old_top->name);
    struct path_node *old = path_node_at(files, old_path);

    if (!old->change)
        path_node_mark_changed(files, old, old_top->change);
    if (old->now == EXISTENCE_UNKNOWN && !old_top->file)
        old->now = EXISTENCE_ABSENT;

    if (!node->change && new_top->change)
        path_node_mark_changed(files, node, new_top->change);
    if (node->at_start == EXISTENCE_UNKNOWN && new_top->at_start == EXISTENCE_ABSENT)
        node->at_start = EXISTENCE_ABSENT;
    return old;
}

/* Returns the path that a file first met at `node` had before the run. That is `node` itself, unless the
 * nearest directory above it that is from before the run has been renamed. */
static struct path_node *find_original_path(struct files *files, struct path_node *node)
{
    if (!files->any_tree_moved)
        return node;

    for (const struct path_node *above = path_node_parent(node); above; above = path_node_parent(above)) {
        const struct path_node *original = above->file ? above->file->original_path : NULL;
        if (!original)
            continue;
        if (original == above || !original->change)
            return node;
        return apply_rename_late(files, node, original, above);
    }
    return node;
}

/* Binds a file that no event has put at this path. If nothing was known of the path, the file is taken to be
 * from before the run. */
static void path_node_bind_existing(struct files *files, struct path_node *node, struct file_node *file)
{
    if (node->now == EXISTENCE_UNKNOWN) {
        struct path_node *original_path = find_original_path(files, node);

        original_path->at_start = EXISTENCE_PRESENT;
        original_path->original = file;
        path_node_note_existence(original_path);
        if (!file->original_path)
            file->original_path = original_path;
    }
    path_node_bind(node, file);
}

/* Binds a file to a path at which the model has none, or the wrong one. Here and below, `by_inode` is the
 * known file that has the event's inode, or NULL. */
static struct file_node *bind_observed_file(struct files *files, struct path_node *node,
                                            struct file_node *by_inode, struct file_observation seen)
{
    if (by_inode && may_have_another_name(by_inode, seen)) {
        if (by_inode->unknown_links)
            by_inode->unknown_links--;
        note_hard_link_source(node, by_inode, seen);
        path_node_bind_existing(files, node, by_inode);
        return by_inode;
    }

    struct file_node *file = file_new(files);
    path_node_bind_existing(files, node, file);
    set_inode(files, file, node, seen);
    return file;
}

/* Whether the event proves that it is about another file than `file`. Some file systems give stat other inode
 * numbers than the kernel uses inside, so a number that only a scan gave is not contradicted, unless the file
 * has several links. */
static bool is_other_file(const struct file_node *file, struct file_observation seen)
{
    if (seen.source != INODE_FROM_KERNEL || !file->inode_exact || file->inode == seen.id.inode)
        return false;
    return file->inode_from_kernel || file->names.count + file->unknown_links > 1;
}

/* Checks the file that the model has at the path against the event's inode. */
static struct file_node *check_bound_file(struct files *files, struct path_node *node,
                                          struct file_node *by_inode, struct file_observation seen)
{
    struct file_node *by_path = node->file;
    if (!seen.id.inode)
        return by_path;

    bool known_only_by_name = !by_path->inode_exact && !by_path->inode && !by_path->created;
    if (known_only_by_name && by_inode && may_have_another_name(by_inode, seen)) {
        note_hard_link_source(node, by_inode, seen);
        merge_files(files, by_path, by_inode);
        return by_inode;
    }

    if (!is_other_file(by_path, seen)) {
        set_inode(files, by_path, node, seen);
        return by_path;
    }

    /* A lookup shows that the path has another file now. The path of an open file may just be out of date. */
    if (seen.looked_up)
        return bind_observed_file(files, node, by_inode, seen);
    return by_inode ?: by_path;
}

static struct file_node *find_by_path_and_inode(struct files *files, struct path_node *node,
                                                struct file_observation seen)
{
    struct file_node *by_inode = seen.id.inode ? map_get(&files->by_inode, KEY(seen.id)) : NULL;

    transit_wake_file(files, by_inode);
    if (seen.removed) {
        if (by_inode)
            return by_inode;

        struct file_node *file = file_new(files);
        set_inode(files, file, node, seen);
        return file;
    }
    if (node->file)
        return check_bound_file(files, node, by_inode, seen);

    /* Coalesced writes are reported under the name that the file had at the first of them, which it may have
     * lost since. */
    if (by_inode && seen.source == INODE_FROM_KERNEL && !seen.looked_up && node->now == EXISTENCE_ABSENT)
        return by_inode;
    return bind_observed_file(files, node, by_inode, seen);
}

struct file_node *file_at(struct files *files, struct path_node *node, struct file_observation seen)
{
    struct file_node *file = seen.looked_up ? NULL : file_of_handle(files, seen.handle);
    if (file) {
        transit_wake_file(files, file);
        return file;
    }

    file = find_by_path_and_inode(files, node, seen);
    note_link_count(file, seen);
    remember_handle(files, seen.handle, file);
    return file;
}

struct file_node *file_existing_at(struct files *files, struct path_node *node)
{
    return file_at(files, node, (struct file_observation){0});
}

void file_identify_new(struct files *files, struct file_node *file, struct path_node *node,
                       struct file_observation seen)
{
    file->link_count_known = true;
    set_inode(files, file, node, seen);
    remember_handle(files, seen.handle, file);
}
