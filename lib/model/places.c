#include "model/places.h"

#include "base/path.h"
#include "stream/change.h"

struct place *place_at(struct files *files, const char *path)
{
    struct place *place = names_find(&files->places, path);
    if (place)
        return place;
    CLEANUP(heap) char *normal = path_absolute("/", path); /* a stream can hold anything */
    return names_make(&files->places, normal);
}

struct file *file_new(struct files *files)
{
    vec_push(&files->all, NEW(struct file));
    return files->all.at[files->all.count - 1];
}

void place_note_existence(struct place *place)
{
    for (; place && !place->ever_existed; place = (struct place *)place->name.parent)
        place->ever_existed = true;
}

void place_unbind(struct place *place)
{
    struct file *file = TAKE(place->file);
    place->now = EXISTENCE_ABSENT;
    for (size_t i = 0; file && i < file->names.count; i++)
        if (file->names.at[i] == place)
            file->names.at[i] = file->names.at[--file->names.count];
}

void place_bind(struct place *place, struct file *file)
{
    place_unbind(place);
    place->file = file;
    place->now = EXISTENCE_PRESENT;
    place_note_existence(place);
    vec_push(&file->names, place);
}

void place_mark_changed(struct place *place, const struct event *event)
{
    int64_t time = event->type == EVENT_WRITE ? MAX(event->time, event->write.last) : event->time;
    if (change_is_only_possible(event)) {
        event_keep(&place->possible, event);
        return;
    }
    if (!place->change) {
        place->change = event_clone(event);
        place->first_changed_at = event->time;
    }
    place->changed_at = MAX(place->changed_at, time);
    if (event->type != EVENT_ATTRIBUTE)
        place->edited_at = MAX(place->edited_at, time);
}

/* A file first met inside a directory that the run has moved began its life under that directory's old name.
 */
static struct place *place_of_origin(struct files *files, struct place *place)
{
    for (const struct place *above = place_parent(place); files->any_tree_moved && above;
         above = place_parent(above)) {
        const struct place *origin = above->file ? above->file->origin : NULL;
        if (!origin || origin == above || !origin->change)
            continue;
        CLEANUP(heap) char *path = name_moved_path(&place->name, &above->name, &origin->name);
        struct place *first = place_at(files, path);
        if (!first->change)
            place_mark_changed(first, origin->change);
        if (first->now == EXISTENCE_UNKNOWN)
            first->now = EXISTENCE_ABSENT;
        return first;
    }
    return place;
}

/* Binds a file that we have not seen arrive at this name, so it must have been there. */
static struct file *discover(struct files *files, struct place *place, struct file *file)
{
    if (place->now == EXISTENCE_UNKNOWN) {
        struct place *first = place_of_origin(files, place);
        first->at_start = EXISTENCE_PRESENT;
        first->original = file;
        place_note_existence(first);
        file->origin = file->origin ?: first;
    }
    place_bind(place, file);
    return file;
}

void file_identify(struct files *files, struct file *file, struct identity id, bool by_kernel)
{
    if (!id.inode || (file->inode && (file->identified || !by_kernel)))
        return;
    file->device = id.device;
    file->inode = id.inode;
    file->identified = by_kernel;
    struct map_entry *entry = map_put(&files->by_inode, KEY(id));
    if (by_kernel || !entry->value)
        entry->value = file;
}

/*
 * The name decides, except where the kernel's own identity says otherwise: the end of a run of writes is
 * reported under the name that the file had at its start. Inodes are reused, so a nameless one is stale.
 */
struct file *file_at(struct files *files, struct place *place, struct identity id, bool by_kernel,
                     bool removed)
{
    struct file *named = removed ? NULL : place->file;
    if (named && named->inode == id.inode && named->identified)
        return named;
    struct file *same = id.inode ? map_get(&files->by_inode, KEY(id)) : NULL, *file = named;
    if (same && (removed || (by_kernel && (named ? named->identified : place->now == EXISTENCE_ABSENT))))
        return same;
    if (!file && removed)
        file = file_new(files);
    else if (!file)
        file = discover(files, place, same && same->names.count ? same : file_new(files));
    file_identify(files, file, id, by_kernel);
    return file;
}

struct file *file_existing_at(struct files *files, struct place *place)
{
    return file_at(files, place, (struct identity){0}, false, false);
}

void place_note_absence(struct place *place)
{
    if (place->now == EXISTENCE_UNKNOWN)
        place->at_start = place->now = EXISTENCE_ABSENT;
}

void files_note_alias(struct files *files, enum phase phase, const char *path, const char *resolved,
                      const char *target)
{
    struct alias *alias = map_make(&files->aliases[phase], bytes_of(path), sizeof(*alias));
    replace_string(&alias->resolved, xstrdup(resolved));
    replace_string(&alias->link_target, xstrdup(target));
}

bool place_in_new_directory(const struct place *place)
{
    const struct place *parent = place_parent(place);
    return parent && parent->file && parent->file->created;
}
