/* Binding and marking path nodes. The top of files.c states the invariants that these functions keep. */
#include "judge/model/path_nodes.h"

#include "evidence/stream/change.h"
#include "judge/model/held_events.h"

struct path_extra *path_node_make_extra(struct path_node *node)
{
    if (!node->extra)
        node->extra = NEW(struct path_extra);
    return node->extra;
}

void path_node_note_existence(struct path_node *node)
{
    for (; node && !node->ever_existed; node = (struct path_node *)node->name.parent)
        node->ever_existed = true;
}

void path_node_note_absence(struct path_node *node)
{
    if (node->now != EXISTENCE_UNKNOWN)
        return;

    node->now = EXISTENCE_ABSENT;
    if (node->at_start == EXISTENCE_UNKNOWN)
        node->at_start = EXISTENCE_ABSENT;
}

static void set_name(struct file_node *file, size_t index, struct path_node *node)
{
    file->names.at[index] = node;
    if (index || node->extra)
        path_node_make_extra(node)->name_index = index;
}

static void append_name(struct file_node *file, struct path_node *node)
{
    if (!file->names.at) {
        file->names.at = &file->only_name;
        file->names.room = 1;
    } else if (file->names.at == &file->only_name && file->names.count) {
        file->names.at = (struct path_node **)xmemdup(&file->only_name, sizeof(file->only_name));
    }

    vec_push(&file->names, node);
    set_name(file, file->names.count - 1, node);
}

void path_node_unbind(struct path_node *node)
{
    struct file_node *file = TAKE(node->file);

    node->now = EXISTENCE_ABSENT;
    if (!file)
        return;

    /* The last name fills the hole. Unless all were marked as read, that one was not. */
    size_t hole = path_node_extra(node)->name_index;
    size_t last = --file->names.count;
    file->names_read = (uint32_t)(file->names_read > last ? last : MIN(file->names_read, hole));
    set_name(file, hole, file->names.at[last]);
}

void path_node_bind(struct path_node *node, struct file_node *file)
{
    path_node_unbind(node);

    node->file = file;
    node->now = EXISTENCE_PRESENT;
    path_node_note_existence(node);
    append_name(file, node);
}

int64_t change_end_time(const struct event *event)
{
    /* One write event stands for a series of calls, and `last` is when the last of them ended. */
    return event->type == EVENT_WRITE && event->write.last ? event->write.last : event->time;
}

void path_node_mark_changed(struct files *files, struct path_node *node, const struct event *event)
{
    if (change_is_only_possible(event)) {
        files_hold(files, &node->possible_change, event);
        return;
    }

    if (!node->change) {
        files_hold(files, &node->change, event);
        node->first_changed_at = event->time;
    }
    if (event->type != EVENT_ATTRIBUTE)
        node->edited_at = MAX(node->edited_at, change_end_time(event));
}

const struct event *path_node_scanned(const struct path_node *node, enum run_phase phase,
                                      struct event *storage)
{
    const struct packed_event *packed = phase == RUN_PHASE_BEFORE ? node->before : node->after;
    if (!packed)
        return NULL;

    event_unpack(packed, storage);
    if (!*storage->file.path)
        storage->file.path = node->name.path;

    /* ks-redact replaces each digest with a masked one. Within one bundle, those compare as the digests did.
     */
    if (!storage->file.sha256.size)
        storage->file.sha256 = storage->file.masked;
    return storage;
}

enum net_change path_node_net_change(const struct path_node *node)
{
    if (node->file) {
        bool unchanged = node->file == node->original && !node->file->modified;
        return unchanged ? NET_CHANGE_NONE : NET_CHANGE_CERTAIN;
    }

    /* Removing a file is a lasting change if the file was there at the start. */
    if (node->at_start == EXISTENCE_UNKNOWN)
        return NET_CHANGE_POSSIBLE;
    return node->at_start == EXISTENCE_PRESENT ? NET_CHANGE_CERTAIN : NET_CHANGE_NONE;
}

bool path_node_in_new_directory(const struct path_node *node)
{
    const struct path_node *parent = path_node_parent(node);
    return parent && parent->file && parent->file->created;
}

bool path_node_in_moved_tree(const struct path_node *node)
{
    for (; node; node = path_node_parent(node))
        if (node->tree_moved)
            return true;
    return false;
}
