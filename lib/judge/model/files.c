/*
 * The file model replays a run's events, in order, against a small imitation of the VFS.
 *
 * A path node is an absolute path, like a dentry, and a file node is a file, like an inode. A path node is
 * "bound" to the file node that the path leads to at the moment. Claims are about paths, while writes go to
 * files, so the model's job is to put what happened to a file down to every path that led to it.
 *
 * Unlike the kernel, the model starts empty and learns what was there before the run as it goes. It learns
 * from scans, which are the listings that ks-hash makes before and after the run, and from the events
 * themselves: a file that turns up at a path, and that no event put there, must have been there from the
 * start.
 *
 * These invariants hold after each event.
 *
 * 1. `node->file == file` exactly when `node` is in `file->names`, and a node has a file exactly when its
 *    `now` is EXISTENCE_PRESENT. Only path_node_bind() and path_node_unbind() change a binding.
 *
 * 2. Every directory above a path node has a path node too. `ever_existed` is set on each node that has had a
 *    file and on all the nodes above it.
 *
 * 3. Unknown is not absent. A path that no event has mentioned has no node, or one whose `now` and `at_start`
 *    are EXISTENCE_UNKNOWN. Likewise a file of unknown kind has neither `directory` nor `not_directory`.
 *
 * 4. A change to a file's contents or attributes marks every path that is bound to the file. Creating,
 *    removing or renaming a name marks that name and not the file's other names, and a rename also marks the
 *    old and the new path of every known file below it. In each case the path that the program asked for is
 *    marked as well, and has `only_requested` set unless it was also changed in its own right.
 *
 * 5. A mark is `change` if the change is certain, and `possible_change` if it may have happened, as through a
 *    shared writable mapping. A path node's marks and `read` are never cleared, so undoing a change does not
 *    hide it. Only path_node_net_change() compares the end with the start.
 *
 * 6. What the model cannot know is recorded, so that a claim can be UNKNOWN because of it: `unknown_links`
 *    for hard links that no event names, `moved_unlisted` for a directory that moved with unknown entries,
 *    `maybe_new` for a file that may have been created, and `maybe_misidentified` for a file that may have
 *    been confused with another.
 *
 * 7. Nodes are freed only by files_cleanup(), so pointers to them stay valid. A file node that was merged
 *    into another has `merged_into` set. The events in nodes are the model's own copies.
 *
 * 8. transit.c puts off work on files that no event is about, and leaves out nodes that are like others. The
 *    invariants hold for every node that path_node_at(), files_find() or path_node_each() gives.
 *
 * This file dispatches the events and handles reads. The rest of the model is in:
 *
 *   changes.c     creation, writing, removal, rename and link
 *   scans.c       the scans, and where symbolic links led
 *   syncs.c       fsync, syncfs and sync
 *   identity.c    which file node an event is about
 *   transit.c     a large directory that is renamed again and again
 *   implied.c     the paths that such a directory leaves behind
 *   names.c       the steps of a removal, link or rename
 *   path_nodes.c  the operations on path nodes that all of these share
 *   held_events.c the copies of events that nodes point to
 */
#include "judge/model/files.h"

#include <errno.h>

#include "judge/model/changes.h"
#include "judge/model/held_events.h"
#include "judge/model/identity.h"
#include "judge/model/implied.h"
#include "judge/model/path_nodes.h"
#include "judge/model/scans.h"
#include "judge/model/syncs.h"
#include "judge/model/transit.h"

void files_init(struct files *files)
{
    *files = (struct files){.eager_credit = EAGER_CREDIT_AT_START};
    files->paths.node_size = sizeof(struct path_node);
    files->paths.arena = &files->arena;
}

/* Catching up changes nothing that the model says, so its readers may do it through a pointer to const. */
const struct path_node *files_find(const struct files *files, const char *path)
{
    implied_settle((struct files *)files);
    return path_node_find((struct files *)files, path);
}

size_t files_begin_walk(const struct files *files)
{
    implied_settle((struct files *)files);
    return 0;
}

void files_expand_for(const struct files *files, const globs *set)
{
    implied_expand_for((struct files *)files, set);
}

/* Records a read by the path `node` and, unless `file` is NULL, on every other name of that file. */
static void note_read(struct files *files, struct path_node *node, struct file_node *file,
                      const struct event *event)
{
    if (!node->read)
        files_hold(files, &node->read, event);
    if (!file)
        return;

    file->read_as = node;
    file->opened_readable = true;
    for (size_t i = file->names_read; i < file->names.count; i++) {
        struct path_node *name = file->names.at[i];

        if (!name->read_by_any_name)
            name->read_by_any_name = node->read;
        if (!file->directory)
            name->non_directory_read = true;
    }
    if (!file->directory)
        file->names_read = (uint32_t)file->names.count;
}

static struct file_node *find_opened_file(struct files *files, struct path_node *node,
                                          const struct event *event, const struct open_fields *open)
{
    /* The kernel gives the inode of a file that a process has open or runs. For a failed open, a script or a
     * file without a descriptor, the recorder had to call lstat. */
    bool has_descriptor = !open->error && event->type == EVENT_OPEN && !open->registered;
    bool is_binary = event->type == EVENT_EXEC && !event->exec.interpreter.size;
    struct file_observation seen = {
        .id = {.device = open->device, .inode = open->inode},
        .source = has_descriptor || is_binary ? open_file_inode_source(files) : INODE_FROM_LATE_LSTAT,
        .links = open->links,
        .handle = open->handle,
        .looked_up = true,
    };

    struct file_node *file = file_at(files, node, seen);
    file_note_kind(file, open->kind);
    return file;
}

/* Handles an event that looked up a path in order to open it. `open` describes `event` as if it were an open,
 * which lets an exec and a denied access share this code. */
static void on_lookup(struct files *files, const struct event *event, const struct open_fields *open)
{
    if (*open->path != '/' || open->unnamed)
        return;

    struct path_node *node = path_node_at(files, open->path);
    struct file_node *file = NULL;
    if (open->error == ENOENT || open->error == ENOTDIR) {
        path_node_note_absence(node);
        if (!node->file)
            return;
    } else if (!open->error || open->inode) {
        file = find_opened_file(files, node, event, open);
    }

    if (open->reading && !open->error && event->type == EVENT_OPEN) {
        node->maybe_read_unseen |= files->omits_reads;
        file->opened_readable = true;
    }
    if (!open->reading || open->created)
        return;
    note_read(files, node, file, event);
    if (*open->requested == '/')
        note_read(files, path_node_at(files, open->requested), NULL, event);
}

static void on_read(struct files *files, const struct event *event)
{
    const struct read_fields *read = &event->read;
    if (*read->path != '/' || read->error)
        return;

    struct file_observation seen = {
        .id = {.device = read->device, .inode = read->inode},
        .source = open_file_inode_source(files),
        .handle = read->handle,
        .removed = read->removed,
    };
    struct path_node *node = path_node_at(files, read->path);
    struct file_node *file = file_at(files, node, seen);

    /* Only in a regular file does reading the same offset again give the same data. */
    uint64_t end = file_kind_of(read->kind) == FILE_KIND_FILE ? read->offset + read->bytes : UINT64_MAX;
    node->read_extent = MAX(node->read_extent, end);
    node->bytes_read += read->bytes;

    if (!file->created)
        note_read(files, node, file, event);
}

static void on_exec(struct files *files, const struct event *event)
{
    const struct exec_fields *exec = &event->exec;
    struct open_fields open = {
        .path = exec->path,
        .requested = exec->requested,
        .kind = file_kind_name(FILE_KIND_FILE),
        .device = exec->device,
        .inode = exec->inode,
        .reading = true,
    };
    on_lookup(files, event, &open);

    /* The kernel opens a script's interpreter by itself, so no open event shows that read. */
    if (exec->interpreter.size && *exec->interpreter.data == '/')
        note_read(files, path_node_at(files, exec->interpreter.data), NULL, event);
}

static void on_failed_exec(struct files *files, const struct event *event)
{
    struct open_fields open = {
        .path = event->unrunnable.path,
        .requested = event->unrunnable.requested,
        .error = event->unrunnable.error,
        .kind = "",
        .device = event->unrunnable.device,
        .inode = event->unrunnable.inode,
        .reading = true,
    };
    on_lookup(files, event, &open);
}

static void on_denied(struct files *files, const struct event *event)
{
    struct open_fields open = {.path = event->denied.path, .requested = "", .kind = "", .reading = true};

    if (denied_action_of(event->denied.action) == DENIED_ACTION_READ)
        on_lookup(files, event, &open);
}

/* A descriptor that another process passed in has no open event, and reading a mapping of it causes no read
 * event. So a mapping of a file that the model has not met counts as a read. */
static void on_mmap(struct files *files, const struct event *event)
{
    if (*event->mmap.path != '/')
        return;

    struct path_node *node = path_node_at(files, event->mmap.path);
    if (node->now == EXISTENCE_UNKNOWN && !node->change)
        note_read(files, node, file_existing_at(files, node), event);
}

/* A file on a tmpfs that only the run has mounted has no path on the host, and so no path node. */
static void note_private_write(struct files *files, const struct event *event)
{
    const struct read_fields *write = &event->write;
    if (!write->bytes || !starts_with(write->path, PRIVATE_MARK "/") ||
        file_kind_of(write->kind) != FILE_KIND_FILE)
        return;

    struct map_entry *entry = map_put(&files->private_writes, bytes_of(write->path + strlen(PRIVATE_MARK)));
    if (!entry->value)
        entry->value = event_clone(event);
}

static void on_sync(struct files *files, const struct event *event)
{
    const struct truncate_fields *sync = &event->sync;
    struct file_observation seen = {
        .id = {.device = sync->device, .inode = sync->inode},
        .source = open_file_inode_source(files),
        .removed = sync->removed,
    };

    /* A file that a rename has yet to move must get its new name with the syncs as they were then. */
    if (streq(sync->call, "sync") || streq(sync->call, "syncfs")) {
        transit_end_all(files);
        files_note_sync(files, event, NULL);
    } else if (*sync->path == '/') {
        files_note_sync(files, event, file_at(files, path_node_at(files, sync->path), seen));
    }
}

/* Handles an open with O_CREAT of which the recorder could not tell whether it created the file. */
static void on_maybe_created(struct files *files, const struct event *event)
{
    struct path_node *node = path_node_at(files, event->open.path);
    bool absent =
        node->now == EXISTENCE_ABSENT || (node->now == EXISTENCE_UNKNOWN && path_node_in_new_directory(node));

    /* Earlier events or the scan before the run often tell, and then it is an ordinary open. */
    if (absent || node->now == EXISTENCE_PRESENT) {
        AUTO_FREE struct event *certain = event_clone(event);
        certain->open.maybe_created = false;
        certain->open.created = absent;
        if (absent)
            certain->open.truncated = false;
        files_observe(files, certain);
        return;
    }

    files_apply_change(files, event, event_change(event));
    on_lookup(files, event, &event->open);

    /* Those calls took the file to have been there from the start, which is not known. */
    node->at_start = EXISTENCE_UNKNOWN;
    node->maybe_new = true;
    node->named_at = event->time;
}

void files_observe(struct files *files, const struct event *event)
{
    struct change change = event_change(event);

    files->observed = event;
    files_release(&files->observed_copy);
    if (change.path && event->type == EVENT_OPEN && event->open.maybe_created) {
        on_maybe_created(files, event);
        return;
    }
    if (change.path)
        files_apply_change(files, event, change);

    switch (event->type) {
    case EVENT_COLLECTOR:
        if (streq(event->collector.backend, "strace") || streq(event->collector.backend, "import"))
            files->inodes_from_lstat = true;
        list_each(calls, event->collector.omits)
            files->omits_reads |= omitted_calls_of(calls) == OMITTED_CALLS_READS;
        break;
    case EVENT_RUN:
        if (!files->run_began)
            files->run_began = event->time;
        path_node_note_existence(path_node_at(files, event->run.directory));
        break;
    case EVENT_OPEN:
        on_lookup(files, event, &event->open);
        break;
    case EVENT_EXEC:
        on_exec(files, event);
        break;
    case EVENT_UNRUNNABLE:
        on_failed_exec(files, event);
        break;
    case EVENT_DENIED:
        on_denied(files, event);
        break;
    case EVENT_READ:
        on_read(files, event);
        break;
    case EVENT_MMAP:
        on_mmap(files, event);
        break;
    case EVENT_WRITE:
        if (!change.path)
            note_private_write(files, event);
        break;
    case EVENT_VOLUME:
        transit_end_all(files);
        files_note_volume(files, event);
        break;
    case EVENT_SYNC:
        on_sync(files, event);
        break;
    case EVENT_SCAN:
        files_note_scan_root(files, event);
        break;
    case EVENT_FILE:
    case EVENT_ENTRY:
        files_note_scanned(files, event);
        break;
    default:
        break;
    }
}

static void release_path_node(void *value)
{
    struct path_node *node = value;

    files_release(&node->change);
    files_release(&node->possible_change);
    files_release(&node->removal);
    files_release(&node->read);
    if (node->extra) {
        free(node->extra->symlinks.at);
        free(node->extra->targets.at);
        free(node->extra);
    }
}

static void release_file_node(struct file_node *file)
{
    if (file->names.at != &file->only_name)
        free(file->names.at);
    files_release(&file->write);
    files_release(&file->first_change);
    files_release(&file->possible_change);
}

static void free_resolution(void *value)
{
    struct resolution *resolution = value;

    free(resolution->resolved);
    free(resolution->link_target);
    free(resolution);
}

void files_cleanup(struct files *files)
{
    transit_free_all(files);
    map_clear(&files->paths.nodes, release_path_node);
    vec_each(file, &files->all)
        release_file_node(*file);
    free(files->all.at);
    map_clear(&files->by_inode, NULL);
    free(files->handle_cache);

    files_release(&files->observed_copy);
    for (size_t phase = 0; phase < RUN_PHASE_COUNT; phase++) {
        map_clear(&files->resolutions[phase], free_resolution);
        free(files->first_entry[phase]);
        free(files->first_file[phase]);
    }
    map_cleanup(&files->private_writes);
    map_cleanup(&files->synced_filesystems);
    map_cleanup(&files->filesystem_of_volume);
    arena_cleanup(&files->arena);
}
