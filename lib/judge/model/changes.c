/*
 * What creating, writing, removing, renaming and linking do to the file model. The top of files.c says which
 * paths each of them marks.
 *
 * A rename is done in two steps, so that RENAME_EXCHANGE needs no code of its own: every known file at or
 * below the old path is unbound and put on a list, and then each is bound to its new path. Files in a renamed
 * directory that the model meets only later are caught up by path_node_bind_existing().
 */
#include "judge/model/changes.h"

#include "base/path.h"
#include "judge/model/held_events.h"
#include "judge/model/identity.h"
#include "judge/model/path_nodes.h"
#include "judge/model/scans.h"

#define MKDTEMP_MODE 0700

/* A file that a rename has unbound, and that is waiting for its new path. */
struct moved_file {
    struct file_node *file;
    char *new_path;
    int64_t named_at; /* for its new path node */
};

typedef VEC(struct moved_file) moved_files;

/* Marks the path that the program asked for, which symbolic links led elsewhere. It is "" if they did not. */
static void mark_requested(struct files *files, const char *requested, const struct event *event)
{
    if (*requested != '/')
        return;

    struct path_node *node = path_node_at(files, requested);
    if (!node->change)
        node->only_requested = true;
    path_node_mark_changed(files, node, event);
}

/* Marks a path as the kernel resolved it. This is better evidence than an earlier mark as requested. */
static void mark_resolved(struct files *files, struct path_node *node, const struct event *event)
{
    if (node->only_requested && node->change)
        files_hold(files, &node->change, event);
    node->only_requested = false;
    path_node_mark_changed(files, node, event);
}

/* Takes an event that changed the file's contents: a write, a truncate, or an open that created or emptied
 * it. */
static void note_write(struct files *files, struct file_node *file, const struct event *event)
{
    bool is_write_call = event->type == EVENT_WRITE;
    bool was_synced = file->synced_at >= file->written_at || !file->bytes;

    /* Whether an earlier open created the file no longer matters, since it has been written either way. */
    if (file->possible_change && file->possible_change->type == EVENT_OPEN)
        files_release(&file->possible_change);
    if (!file->write || (is_write_call && file->write->type != EVENT_WRITE))
        files_hold(files, &file->write, event);
    file->written_at = MAX(file->written_at, change_end_time(event));
    if (!is_write_call)
        return;

    file->bytes += event->write.bytes;
    file->calls += event->write.calls;

    /* O_SYNC puts only this write on disk, so the file is synced only if all earlier data was. */
    if (event->write.synced && was_synced)
        file->synced_at = file->written_at;
}

static struct file_observation observation_of(const struct files *files, const struct event *event,
                                              struct change change)
{
    struct file_observation seen = {
        .id = {.device = change.device, .inode = change.inode},
        .source = INODE_FROM_LATE_LSTAT,
        .removed = change.removed,
    };

    if (event->type == EVENT_OPEN) {
        seen.handle = event->open.handle;
        seen.links = event->open.links;
        seen.looked_up = true;
    } else if (event->type == EVENT_WRITE) {
        seen.handle = event->write.handle;
    }

    /* These changes always involve an open file. The others can be made by path, and then the recorder had to
     * call lstat for the inode. */
    if (event->type == EVENT_OPEN || event->type == EVENT_WRITE || change_is_only_possible(event) ||
        change.removed)
        seen.source = open_file_inode_source(files);
    return seen;
}

static void on_creation(struct files *files, const struct event *event, struct change change)
{
    struct path_node *node = path_node_at(files, change.path);
    struct file_node *file = file_new(files);

    file->created = true;
    file->directory = event->type == EVENT_MKDIR;
    file->not_directory = !file->directory;
    if (event->type == EVENT_MKDIR)
        file->exclusive = event->mkdir.mode == MKDTEMP_MODE;
    else if (event->type == EVENT_OPEN)
        file->exclusive = strstr(event->open.flags, "O_EXCL");

    path_node_retract_lstat(files, node, file);
    file_identify_new(files, file, node, observation_of(files, event, change));

    /* The creation shows that the path was free. A file from O_TMPFILE is `removed` from the start. */
    path_node_note_absence(node);
    if (!change.removed)
        path_node_bind(node, file);
    node->named_at = event->time;
    if (node->extra)
        node->extra->moved_at = 0;

    mark_resolved(files, node, event);
    if (event->type == EVENT_OPEN)
        note_write(files, file, event);
}

static void on_modification(struct files *files, const struct event *event, struct change change)
{
    struct path_node *node = path_node_at(files, change.path);
    struct file_node *file = file_at(files, node, observation_of(files, event, change));

    if (change_is_only_possible(event)) {
        files_hold(files, &file->possible_change, event);
    } else {
        file->modified = true;
        if (!file->inode_exact && !file->created && !file->first_change)
            files_hold(files, &file->first_change, event);
        if (event->type == EVENT_WRITE || event->type == EVENT_OPEN || event->type == EVENT_TRUNCATE)
            note_write(files, file, event);
    }

    /* If the file is not at the event's path, it was moved or removed by a process outside the recording, or
     * by a thread whose event comes later, and the path is marked all the same. The exception is a removed
     * file whose directory has been renamed: the kernel reports it below the directory's new name, at a path
     * that the file never had. */
    bool never_had_path = change.removed && path_node_in_moved_tree(node);
    if (node->file != file && !node->change && !never_had_path) {
        path_node_note_absence(node);
        mark_resolved(files, node, event);
    }

    vec_each(name, &file->names)
        mark_resolved(files, *name, event);
}

static void remove_name(struct files *files, struct path_node *node, const struct event *event)
{
    if (node->file)
        node->file->relinked = true;
    path_node_unbind(node);
    mark_resolved(files, node, event);
    files_hold(files, &node->removal, event);
}

/* Binds `file` to the path that a rename or a link has given it. */
static void add_name(struct files *files, struct path_node *node, struct file_node *file,
                     const struct event *event)
{
    path_node_retract_lstat(files, node, file);
    path_node_bind(node, file);

    struct path_extra *extra = path_node_make_extra(node);
    extra->moved_at = event->time;
    extra->synced_when_moved = files_synced_at(files, file, file->device);
    mark_resolved(files, node, event);
}

static void on_unlink(struct files *files, const struct event *event, struct change change)
{
    struct path_node *node = path_node_at(files, change.path);
    struct file_node *file = file_existing_at(files, node);

    /* The event has a kind only if it removed a directory. */
    if (!*event->unlink.kind && !file->directory)
        file->not_directory = true;
    remove_name(files, node, event);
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

/*
 * Unbinds every file at or below `from`, and adds it to `moved` with the path that it will have below `to`.
 */
static void detach_tree(struct files *files, struct path_node *from, const struct path_node *to,
                        const struct event *event, moved_files *moved)
{
    trie_each_below(name, &from->name) {
        struct path_node *node = (struct path_node *)name;
        if (!node->file)
            continue;

        /* Only the top gets a new directory entry. Those below it move with their directories. */
        vec_push(moved, (struct moved_file){
                            .file = node->file,
                            .new_path = trie_node_moved_path(name, &from->name, &to->name),
                            .named_at = node == from ? event->time : node->named_at,
                        });
        note_unlisted_move(node, node->file);
        remove_name(files, node, event);
    }
}

/* Another directory is about to have the path `top`, so what was known about the paths below it is void. */
static void forget_below(struct files *files, struct path_node *top, const struct event *event)
{
    /* No particular file takes these paths, so no hard link is put in doubt. */
    static const struct file_node no_successor = {.created = true};

    for (struct trie_node *name = top->name.first_child; name; name = trie_node_next(name, &top->name)) {
        struct path_node *node = (struct path_node *)name;

        if (node->file)
            remove_name(files, node, event);
        path_node_retract_lstat(files, node, &no_successor);
        node->now = EXISTENCE_UNKNOWN;
        node->named_at = 0;
        if (node->extra)
            node->extra->moved_at = 0;
    }
}

static void move_tree(struct files *files, struct path_node *from, struct path_node *to,
                      const struct event *event)
{
    moved_files moved = {0};

    detach_tree(files, from, to, event, &moved);
    if (event->rename.exchanged) {
        detach_tree(files, to, from, event, &moved);
        forget_below(files, from, event);
    }
    forget_below(files, to, event);

    vec_each(each, &moved) {
        struct path_node *node = path_node_at(files, each->new_path);

        /* A rename replaces only an empty directory, so a path below it that is still unknown was free. */
        if (node != to && node != from && node->at_start == EXISTENCE_UNKNOWN)
            node->at_start = EXISTENCE_ABSENT;
        node->named_at = each->named_at;
        note_unlisted_move(node, each->file);
        add_name(files, node, each->file, event);
        free(each->new_path);
    }
    free(moved.at);
}

static void on_rename(struct files *files, const struct event *event)
{
    const struct rename_fields *rename = &event->rename;
    if (*rename->path != '/')
        return;

    struct path_node *from = path_node_at(files, rename->path);
    struct path_node *to = path_node_at(files, rename->to);
    if (from == to || path_below(to->name.path, from->name.path))
        return;

    /* A rename between two hard links of one file does nothing. A late lstat is too weak to show that. */
    struct file_node *file = file_existing_at(files, from);
    if (to->file && to->file == file && !path_node_extra(from)->lstat_linked &&
        !path_node_extra(to)->lstat_linked)
        return;
    file_note_kind(file, rename->kind);

    /* This is the file that was at the new path, if one is known to have been. */
    struct file_node *other = rename->exchanged || rename->replaced ? file_existing_at(files, to) : to->file;
    if (other)
        other->relinked = true;
    else if (rename->fresh || path_node_in_new_directory(to))
        path_node_note_absence(to);

    /* Only a directory can replace a directory, and it can replace nothing else. */
    if (other && !rename->exchanged) {
        file->not_directory |= other->not_directory;
        other->not_directory |= file->not_directory;
    }

    if (!file->not_directory || (other && rename->exchanged && !other->not_directory)) {
        from->tree_moved = true;
        to->tree_moved = true;
        files->any_tree_moved = true;
    }

    move_tree(files, from, to, event);
    mark_requested(files, rename->requested, event);
}

static void on_link(struct files *files, const struct event *event)
{
    const struct rename_fields *link = &event->link;
    struct path_node *from = *link->path == '/' ? path_node_at(files, link->path) : NULL;
    struct path_node *to = path_node_at(files, link->to);
    struct file_node *file;

    if (from) {
        /* A source that is known to be absent is a file without a name, reached through its descriptor. */
        struct file_observation seen = {
            .id = {.device = link->device, .inode = link->inode},
            .source = INODE_FROM_LATE_LSTAT,
            .removed = from->now == EXISTENCE_ABSENT,
        };
        file = file_at(files, from, seen);
    } else {
        file = file_new(files);
    }
    file->relinked = true;
    file->not_directory = true;

    path_node_note_absence(to);
    to->named_at = event->time;
    add_name(files, to, file, event);
}

void files_apply_change(struct files *files, const struct event *event, struct change change)
{
    switch (event->type) {
    case EVENT_RENAME:
        on_rename(files, event);
        break;
    case EVENT_LINK:
        on_link(files, event);
        break;
    case EVENT_UNLINK:
        on_unlink(files, event, change);
        break;
    case EVENT_MKDIR:
    case EVENT_SYMLINK:
    case EVENT_MKNOD:
        on_creation(files, event, change);
        break;
    case EVENT_OPEN:
        if (event->open.created)
            on_creation(files, event, change);
        else
            on_modification(files, event, change);
        break;
    default:
        on_modification(files, event, change);
        break;
    }

    mark_requested(files, change.requested, event);

    /* A write's requested path is from when the file was opened, and may lead elsewhere by now. */
    if (*change.requested == '/' && event->type != EVENT_WRITE)
        files_note_resolution(files, RUN_PHASE_DURING, change.requested, change.path, "");
}
