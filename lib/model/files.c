#include "model/files.h"

#include <errno.h>

#include "base/path.h"
#include "stream/change.h"

struct identity {
    uint64_t device, inode;
};

void files_init(struct files *files)
{
    *files = (struct files){.places.node_size = sizeof(struct place)};
}

const struct place *files_find(const struct files *files, const char *path)
{
    return names_find(&files->places, path);
}

static struct place *place_at(struct files *files, const char *path)
{
    struct place *place = names_find(&files->places, path);
    if (place)
        return place;
    CLEANUP(heap) char *normal = path_absolute("/", path); /* a stream can hold anything */
    return names_make(&files->places, normal);
}

static struct file *new_file(struct files *files)
{
    vec_push(&files->all, NEW(struct file));
    return files->all.at[files->all.count - 1];
}

static void note_existence(struct place *place)
{
    for (; place && !place->ever_existed; place = (struct place *)place->name.parent)
        place->ever_existed = true;
}

static void unbind(struct place *place)
{
    struct file *file = TAKE(place->file);
    place->now = EXISTENCE_ABSENT;
    for (size_t i = 0; file && i < file->names.count; i++)
        if (file->names.at[i] == place)
            file->names.at[i] = file->names.at[--file->names.count];
}

static void bind_name(struct place *place, struct file *file)
{
    unbind(place);
    place->file = file;
    place->now = EXISTENCE_PRESENT;
    note_existence(place);
    vec_push(&file->names, place);
}

static void mark_changed(struct place *place, const struct event *event)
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
            mark_changed(first, origin->change);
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
        note_existence(first);
        file->origin = file->origin ?: first;
    }
    bind_name(place, file);
    return file;
}

static void identify(struct files *files, struct file *file, struct identity id, bool by_kernel)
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
static struct file *file_at(struct files *files, struct place *place, struct identity id, bool by_kernel,
                            bool removed)
{
    struct file *named = removed ? NULL : place->file;
    if (named && named->inode == id.inode && named->identified)
        return named;
    struct file *same = id.inode ? map_get(&files->by_inode, KEY(id)) : NULL, *file = named;
    if (same && (removed || (by_kernel && (named ? named->identified : place->now == EXISTENCE_ABSENT))))
        return same;
    if (!file && removed)
        file = new_file(files);
    else if (!file)
        file = discover(files, place, same && same->names.count ? same : new_file(files));
    identify(files, file, id, by_kernel);
    return file;
}

static struct file *existing_at(struct files *files, struct place *place)
{
    return file_at(files, place, (struct identity){0}, false, false);
}

static void note_absence(struct place *place)
{
    if (place->now == EXISTENCE_UNKNOWN)
        place->at_start = place->now = EXISTENCE_ABSENT;
}

static void note_alias(struct files *files, enum phase phase, const char *path, const char *resolved,
                       const char *target)
{
    struct alias *alias = map_make(&files->aliases[phase], bytes_of(path), sizeof(*alias));
    replace_string(&alias->resolved, xstrdup(resolved));
    replace_string(&alias->link_target, xstrdup(target));
}

static void mark_requested(struct files *files, const char *requested, const struct event *event)
{
    if (*requested != '/')
        return;
    struct place *place = place_at(files, requested);
    place->alias |= !place->change;
    mark_changed(place, event);
}

static void mark_real(struct place *place, const struct event *event)
{
    if (place->alias && place->change)
        event_keep(&place->change, event);
    place->alias = false;
    mark_changed(place, event);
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
    struct file *file = new_file(files);
    file->created = true;
    file->directory = event->type == EVENT_MKDIR;
    file->not_directory = !file->directory;
    file->exclusive = file->directory ? event->mkdir.mode == 0700
                                      : event->type == EVENT_OPEN && strstr(event->open.flags, "O_EXCL");
    identify(files, file, (struct identity){change.device, change.inode}, true);
    note_absence(place);
    if (!change.removed)
        bind_name(place, file);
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
        note_absence(place);
        mark_real(place, event);
    }
    vec_each(name, &file->names)
        mark_real(*name, event);
}

static void remove_name(struct place *place, const struct event *event)
{
    if (place->file)
        place->file->relinked = true;
    unbind(place);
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

static bool in_new_directory(const struct place *place)
{
    const struct place *parent = place_parent(place);
    return parent && parent->file && parent->file->created;
}

static void on_rename(struct files *files, const struct event *event)
{
    const struct rename_fields *rename = &event->rename;
    struct place *from = place_at(files, rename->path), *to = place_at(files, rename->to);
    if (from == to || path_below(to->name.path, from->name.path))
        return;
    struct file *file = existing_at(files, from);
    file->directory |= streq(rename->kind, "directory");
    file->not_directory |= *rename->kind && !file->directory;
    if (rename->exchanged || rename->replaced)
        existing_at(files, to)->relinked = true;
    else if (rename->fresh || in_new_directory(to))
        note_absence(to);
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
            note_absence(place);
        if (place == to || place == from)
            place->named_at = event->time;
        bind_name(place, moving->file);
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
        from ? file_at(files, from, id, false, from->now == EXISTENCE_ABSENT) : new_file(files);
    file->relinked = true;
    if (file->write && !file->names.count && files_synced_at(files, file, file->device) < file->written_at)
        file->unsynced_rename_at = event->time;
    note_absence(to);
    bind_name(to, file);
    to->named_at = event->time;
    mark_real(to, event);
}

static void on_change(struct files *files, const struct event *event, struct change change)
{
    if (event->type == EVENT_RENAME) {
        if (*event->rename.path == '/')
            on_rename(files, event);
    } else if (event->type == EVENT_LINK) {
        on_link(files, event);
    } else if (event->type == EVENT_UNLINK) {
        struct place *place = place_at(files, change.path);
        existing_at(files, place);
        remove_name(place, event);
    } else if (event->type == EVENT_MKDIR || event->type == EVENT_SYMLINK || event->type == EVENT_MKNOD ||
               (event->type == EVENT_OPEN && event->open.created)) {
        on_creation(files, event, change);
    } else {
        on_modification(files, event, change);
    }
    mark_requested(files, change.requested, event);
    if (*change.requested == '/')
        note_alias(files, PHASE_DURING, change.requested, change.path, "");
}

static void note_read(struct place *place, struct file *file, const struct event *event)
{
    if (!place->read)
        place->read = event_clone(event);
    if (file) {
        file->read_at = event->time;
        file->read_as = place;
    }
}

static void on_access(struct files *files, const struct event *event, const struct open_fields *open)
{
    if (*open->path != '/' || open->unnamed)
        return;
    struct place *place = place_at(files, open->path);
    struct file *file = NULL;
    if (open->error == ENOENT || open->error == ENOTDIR) {
        note_absence(place);
        if (!place->file)
            return;
    } else if (!open->error || open->inode) {
        file = file_at(files, place, (struct identity){open->device, open->inode},
                       !open->error && event->type == EVENT_OPEN, false);
        file->directory |= streq(open->kind, "directory");
        file->not_directory |= *open->kind && !file->directory;
    }
    if (!open->reading || open->created)
        return;
    note_read(place, file, event);
    if (*open->requested == '/')
        note_read(place_at(files, open->requested), NULL, event);
}

static void on_read(struct files *files, const struct event *event)
{
    const struct read_fields *read = &event->read;
    if (*read->path != '/' || read->error)
        return;
    struct place *place = place_at(files, read->path);
    struct file *file =
        file_at(files, place, (struct identity){read->device, read->inode}, true, read->removed);
    place->bytes_read += read->bytes;
    place->read_extent =
        MAX(place->read_extent, streq(read->kind, "file") ? read->offset + read->bytes : UINT64_MAX);
    if (!file->created)
        note_read(place, file, event);
}

static void on_sync(struct files *files, const struct event *event)
{
    const struct truncate_fields *sync = &event->sync;
    if (sync->error)
        return;
    if (streq(sync->call, "sync"))
        files->synced_all_at = event->time;
    else if (streq(sync->call, "syncfs"))
        *(int64_t *)map_make(&files->synced_devices, KEY(sync->device), sizeof(int64_t)) = event->time;
    else if (*sync->path == '/')
        file_at(files, place_at(files, sync->path), (struct identity){sync->device, sync->inode}, true,
                sync->removed)
            ->synced_at = event->time;
}

/* A plain listing is from before the run if the run has not begun. */
static enum phase phase_of(const struct files *files, const char *phase)
{
    if (*phase)
        return streq(phase, "before") ? PHASE_BEFORE : PHASE_AFTER;
    return files->began ? PHASE_AFTER : PHASE_BEFORE;
}

static void on_fact(struct files *files, const struct event *event)
{
    const struct file_fields *fact = &event->file;
    if (*fact->path != '/')
        return;
    struct place *place = place_at(files, fact->path);
    bool before = phase_of(files, fact->phase) == PHASE_BEFORE, missing = streq(fact->kind, "missing");
    struct event **slot = before ? &place->before : &place->after;
    /* A mere look must not replace a digest of the same state. */
    if (!*slot || event->type == EVENT_FILE || (*slot)->type != EVENT_FILE ||
        (*slot)->file.ctime != fact->ctime)
        event_keep(slot, event);
    if (!(*slot)->file.sha256.size) /* within one bundle, the mask compares as the digest did */
        (*slot)->file.sha256 = (*slot)->file.masked;
    if (!missing && !streq(fact->kind, "unknown"))
        note_existence(place);
    if (!before || place->now != EXISTENCE_UNKNOWN || streq(fact->kind, "unknown"))
        return;
    if (missing) {
        note_absence(place);
        return;
    }
    struct file *file = file_at(files, place, (struct identity){fact->device, fact->inode}, false, false);
    file->directory = streq(fact->kind, "directory");
    file->not_directory = !file->directory;
}

/* Earlier events, or a look before the run, often say what the recorder could not. */
static void on_unsure_open(struct files *files, const struct event *event)
{
    struct place *place = place_at(files, event->open.path);
    bool absent =
        place->now == EXISTENCE_ABSENT || (place->now == EXISTENCE_UNKNOWN && in_new_directory(place));
    CLEANUP(heap) struct event *settled = event_clone(event);
    if (absent || place->now == EXISTENCE_PRESENT) {
        settled->open.maybe_created = false;
        settled->open.created = absent;
        settled->open.truncated &= !absent;
        files_observe(files, settled);
        return;
    }
    on_change(files, event, event_change(event));
    on_access(files, event, &event->open);
    place->at_start = EXISTENCE_UNKNOWN;
    place->maybe_new = true;
    place->named_at = event->time;
}

/* A descriptor that another process passed in has no open, and a mapping of it no read. */
static void on_mapping(struct files *files, const struct event *event)
{
    struct place *place = *event->mmap.path == '/' ? place_at(files, event->mmap.path) : NULL;
    if (place && place->now == EXISTENCE_UNKNOWN && !place->change)
        note_read(place, existing_at(files, place), event);
}

static void on_private_write(struct files *files, const struct event *event)
{
    struct map_entry *entry =
        map_put(&files->private_writes, bytes_of(event->write.path + strlen(PRIVATE_MARK)));
    entry->value = entry->value ?: event_clone(event);
}

void files_observe(struct files *files, const struct event *event)
{
    struct change change = event_change(event);
    if (change.path && event->type == EVENT_OPEN && event->open.maybe_created) {
        on_unsure_open(files, event);
        return;
    }
    if (change.path)
        on_change(files, event, change);
    switch (event->type) {
    case EVENT_RUN:
        files->began = files->began ?: event->time;
        note_existence(place_at(files, event->run.directory));
        break;
    case EVENT_OPEN:
        on_access(files, event, &event->open);
        break;
    case EVENT_EXEC:
        on_access(files, event,
                  &(struct open_fields){event->exec.path, event->exec.requested, .kind = "file",
                                        .device = event->exec.device, .inode = event->exec.inode,
                                        .reading = true});
        break;
    case EVENT_READ:
        on_read(files, event);
        break;
    case EVENT_WRITE:
        if (!change.path && event->write.bytes && starts_with(event->write.path, PRIVATE_MARK "/") &&
            streq(event->write.kind, "file"))
            on_private_write(files, event);
        break;
    case EVENT_DENIED:
        if (streq(event->denied.action, "read"))
            on_access(files, event,
                      &(struct open_fields){event->denied.path, "", .kind = "", .reading = true});
        break;
    case EVENT_MMAP:
        on_mapping(files, event);
        break;
    case EVENT_SYNC:
        on_sync(files, event);
        break;
    case EVENT_SCAN:
        note_alias(files, phase_of(files, event->scan.phase), event->scan.path,
                   *event->scan.resolved ? event->scan.resolved : event->scan.path, event->scan.target);
        break;
    case EVENT_FILE:
    case EVENT_ENTRY:
        on_fact(files, event);
        break;
    default:
        break;
    }
}

char *files_resolve(const struct files *files, const char *path, enum phase phase)
{
    for (size_t length = strlen(path); length > 1; length--) {
        bool whole_components = path[length] == '/' || !path[length];
        const struct alias *alias =
            whole_components ? map_get(&files->aliases[phase], (struct bytes){path, length}) : NULL;
        if (alias)
            return path_absolute(alias->resolved, path + length + (path[length] == '/'));
    }
    return xstrdup(path);
}

int64_t files_synced_at(const struct files *files, const struct file *file, uint64_t device)
{
    const int64_t *whole_device = map_get(&files->synced_devices, KEY(device));
    return MAX(MAX(file ? file->synced_at : 0, files->synced_all_at), whole_device ? *whole_device : 0);
}

enum existence place_change_lasts(const struct place *place)
{
    if (place->file)
        return place->file == place->original && !place->file->modified ? EXISTENCE_ABSENT
                                                                        : EXISTENCE_PRESENT;
    return place->at_start;
}

static void free_place(void *node)
{
    struct place *place = node;
    struct event *events[] = {place->change, place->possible, place->removal,
                              place->read,   place->before,   place->after};
    for (size_t i = 0; i < LENGTH(events); i++)
        free(events[i]);
    free(place);
}

static void free_alias(void *alias)
{
    free(((struct alias *)alias)->resolved);
    free(((struct alias *)alias)->link_target);
    free(alias);
}

void files_cleanup(struct files *files)
{
    map_clear(&files->places.nodes, free_place);
    map_clear(&files->by_inode, NULL);
    map_cleanup(&files->synced_devices);
    map_cleanup(&files->private_writes);
    for (size_t phase = 0; phase < PHASE_COUNT; phase++)
        map_clear(&files->aliases[phase], free_alias);
    vec_each(file, &files->all) {
        free((*file)->names.at);
        free((*file)->write);
        free((*file)->possible);
        free(*file);
    }
    free(files->all.at);
}
