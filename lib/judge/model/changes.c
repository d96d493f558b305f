/*
 * What creating, writing, removing, renaming and linking do to the file model. The top of files.c says which
 * paths each of them marks.
 *
 * A rename is done in two steps, so that RENAME_EXCHANGE needs no code of its own: every known file at or
 * below the old path is unbound and put on a list, and then each is bound to its new path. Files in a renamed
 * directory that the model meets only later are caught up by path_node_bind_existing() in identity.c.
 */
#include "judge/model/changes.h"

#include "base/path.h"
#include "judge/model/held_events.h"
#include "judge/model/identity.h"
#include "judge/model/names.h"
#include "judge/model/path_nodes.h"
#include "judge/model/scans.h"
#include "judge/model/transit.h"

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

    path_node_mark_resolved(files, node, event);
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
        path_node_mark_resolved(files, node, event);
    }

    vec_each(name, &file->names)
        path_node_mark_resolved(files, *name, event);
}

static void on_unlink(struct files *files, const struct event *event, struct change change)
{
    struct path_node *node = path_node_at(files, change.path);
    struct file_node *file = file_existing_at(files, node);

    /* The event has a kind only if it removed a directory. */
    if (!*event->unlink.kind && !file->directory)
        file->not_directory = true;
    path_node_remove_name(files, node, event);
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
        path_node_depart(files, node, event);
    }
}

static void move_tree(struct files *files, struct path_node *from, struct path_node *to,
                      const struct event *event)
{
    moved_files moved = {0};

    if (transit_carry(files, from, to, event))
        return;
    transit_clear_source(files, from);
    transit_clear_path(files, to);
    if (event->rename.exchanged)
        transit_clear_path(files, from);

    detach_tree(files, from, to, event, &moved);
    if (event->rename.exchanged) {
        detach_tree(files, to, from, event, &moved);
        path_node_forget_below(files, from, event);
    }
    path_node_forget_below(files, to, event);

    vec_each(each, &moved) {
        struct path_node *node = path_node_at(files, each->new_path);

        if (node == to || node == from)
            path_node_arrive(files, node, each->file, each->named_at, event);
        else
            path_node_arrive_below(files, node, each->file, each->named_at, event);
        free(each->new_path);
    }
    if (!event->rename.exchanged)
        transit_consider(files, to, moved.count);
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
    path_node_add_name(files, to, file, event);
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
