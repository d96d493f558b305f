#include "model/changes.h"

#include "base/path.h"
#include "model/places.h"

static void mark_requested(struct files *files, const char *requested, const struct event *event)
{
    if (*requested != '/')
        return;
    struct place *place = place_at(files, requested);
    place->alias |= !place->change;
    place_mark_changed(place, event);
}

static void mark_real(struct place *place, const struct event *event)
{
    if (place->alias && place->change)
        event_keep(&place->change, event);
    place->alias = false;
    place_mark_changed(place, event);
}

static void note_write(struct file *file, const struct event *event)
{
    bool writing = event->type == EVENT_WRITE,
         was_synced = file->synced_at >= file->written_at || !file->bytes;
    if (file->possible && file->possible->type == EVENT_OPEN)
        free(TAKE(file->possible));
    if (!file->write || (writing && file->write->type != EVENT_WRITE))
        event_keep(&file->write, event);
    file->written_at = MAX(file->written_at, writing ? MAX(event->time, event->write.last) : event->time);
    if (!writing)
        return;
    file->bytes += event->write.bytes;
    file->calls += event->write.calls;
    if (event->write.synced && was_synced)
        file->synced_at = file->written_at;
}

static void on_creation(struct files *files, const struct event *event, struct change change)
{
    struct place *place = place_at(files, change.path);
    struct file *file = file_new(files);
    file->created = true;
    file->directory = event->type == EVENT_MKDIR;
    file->not_directory = !file->directory;
    file->exclusive = file->directory ? event->mkdir.mode == 0700
                                      : event->type == EVENT_OPEN && strstr(event->open.flags, "O_EXCL");
    file_identify(files, file, (struct identity){change.device, change.inode}, true);
    place_note_absence(place);
    if (!change.removed)
        place_bind(place, file);
    place->named_at = event->time;
    mark_real(place, event);
    if (event->type == EVENT_OPEN)
        note_write(file, event);
}

static void on_modification(struct files *files, const struct event *event, struct change change)
{
    struct place *place = place_at(files, change.path);
    bool possible = change_is_only_possible(event),
         by_kernel = event->type == EVENT_WRITE || event->type == EVENT_OPEN || possible || change.removed;
    struct file *file =
        file_at(files, place, (struct identity){change.device, change.inode}, by_kernel, change.removed);
    if (possible)
        event_keep(&file->possible, event);
    else
        file->modified = true;
    if (!possible &&
        (event->type == EVENT_WRITE || event->type == EVENT_OPEN || event->type == EVENT_TRUNCATE))
        note_write(file, event);
    if (!file->names.count && !place->change && !place->file) {
        place_note_absence(place);
        mark_real(place, event);
    }
    vec_each(name, &file->names)
        mark_real(*name, event);
}

static void remove_name(struct place *place, const struct event *event)
{
    if (place->file)
        place->file->relinked = true;
    place_unbind(place);
    mark_real(place, event);
    event_keep(&place->removal, event);
}

struct moving {
    char *path;
    struct file *file;
};

typedef VEC(struct moving) movings;

static void lift_tree(struct place *from, const struct place *to, const struct event *event, movings *lifted)
{
    name_each_below(name, &from->name) {
        struct place *place = (struct place *)name;
        if (!place->file)
            continue;
        vec_push(lifted, (struct moving){name_moved_path(name, &from->name, &to->name), place->file});
        remove_name(place, event);
    }
}

static void on_rename(struct files *files, const struct event *event)
{
    const struct rename_fields *rename = &event->rename;
    struct place *from = place_at(files, rename->path), *to = place_at(files, rename->to);
    if (from == to || path_below(to->name.path, from->name.path))
        return;
    struct file *file = file_existing_at(files, from);
    file->directory |= streq(rename->kind, "directory");
    file->not_directory |= *rename->kind && !file->directory;
    if (rename->exchanged || rename->replaced)
        file_existing_at(files, to)->relinked = true;
    else if (rename->fresh || place_in_new_directory(to))
        place_note_absence(to);
    if (!file->not_directory || (rename->exchanged && !to->file->not_directory))
        from->tree_moved = to->tree_moved = files->any_tree_moved = true;
    if (file->write && files_synced_at(files, file, file->device) < file->written_at)
        file->unsynced_rename_at = event->time;
    movings lifted = {0};
    lift_tree(from, to, event, &lifted);
    if (rename->exchanged)
        lift_tree(to, from, event, &lifted);
    vec_each(moving, &lifted) {
        struct place *place = place_at(files, moving->path);
        if (place != to && place != from)
            place_note_absence(place);
        if (place == to || place == from)
            place->named_at = event->time;
        place_bind(place, moving->file);
        mark_real(place, event);
        free(moving->path);
    }
    free(lifted.at);
    mark_requested(files, rename->requested, event);
}

static void on_link(struct files *files, const struct event *event)
{
    const struct rename_fields *link = &event->link;
    struct identity id = {link->device, link->inode};
    struct place *from = *link->path == '/' ? place_at(files, link->path) : NULL,
                 *to = place_at(files, link->to);
    /* A source that we know to be absent is a file without a name, reached through its descriptor. */
    struct file *file =
        from ? file_at(files, from, id, false, from->now == EXISTENCE_ABSENT) : file_new(files);
    file->relinked = true;
    if (file->write && !file->names.count && files_synced_at(files, file, file->device) < file->written_at)
        file->unsynced_rename_at = event->time;
    place_note_absence(to);
    place_bind(to, file);
    to->named_at = event->time;
    mark_real(to, event);
}

void files_apply_change(struct files *files, const struct event *event, struct change change)
{
    if (event->type == EVENT_RENAME) {
        if (*event->rename.path == '/')
            on_rename(files, event);
    } else if (event->type == EVENT_LINK) {
        on_link(files, event);
    } else if (event->type == EVENT_UNLINK) {
        struct place *place = place_at(files, change.path);
        file_existing_at(files, place);
        remove_name(place, event);
    } else if (event->type == EVENT_MKDIR || event->type == EVENT_SYMLINK || event->type == EVENT_MKNOD ||
               (event->type == EVENT_OPEN && event->open.created)) {
        on_creation(files, event, change);
    } else {
        on_modification(files, event, change);
    }
    mark_requested(files, change.requested, event);
    if (*change.requested == '/')
        files_note_alias(files, PHASE_DURING, change.requested, change.path, "");
}
