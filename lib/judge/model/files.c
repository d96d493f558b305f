#include "judge/model/files.h"

#include <errno.h>

#include "base/path.h"
#include "judge/model/changes.h"
#include "judge/model/identity.h"
#include "judge/model/path_nodes.h"

void files_init(struct files *files)
{
    *files = (struct files){.places.node_size = sizeof(struct path_node)};
}

const struct path_node *files_find(const struct files *files, const char *path)
{
    return path_trie_find(&files->places, path);
}

static void note_read(struct path_node *place, struct file_node *file, const struct event *event)
{
    if (!place->read)
        place->read = event_clone(event);
    if (!file)
        return;

    file->read_as = place;
    vec_each(name, &file->names) {
        (*name)->read_elsewhere = (*name)->read_elsewhere ?: place->read;
        (*name)->file_read |= !file->directory;
    }
}

static void on_access(struct files *files, const struct event *event, const struct open_fields *open)
{
    if (*open->path != '/' || open->unnamed)
        return;
    struct path_node *place = path_node_at(files, open->path);
    struct file_node *file = NULL;
    if (open->error == ENOENT || open->error == ENOTDIR) {
        path_node_note_absence(place);
        if (!place->file)
            return;
    } else if (!open->error || open->inode) {
        bool has_descriptor = !open->error && event->type == EVENT_OPEN && !open->registered;
        bool is_program = event->type == EVENT_EXEC && !event->exec.interpreter.size;
        file =
            file_at(files, place,
                    (struct sighting){
                        .id = {.device = open->device, .inode = open->inode},
                        .source = has_descriptor || is_program ? open_file_source(files) : SOURCE_LATE_STAT,
                        .links = open->links,
                        .handle = open->handle,
                        .opened = true,
                    });
        file->directory |= file_kind_of(open->kind) == FILE_KIND_DIRECTORY;
        file->not_directory |= *open->kind && !file->directory;
    }
    if (!open->reading || open->created)
        return;
    note_read(place, file, event);
    if (*open->requested == '/')
        note_read(path_node_at(files, open->requested), NULL, event);
}

static void on_read(struct files *files, const struct event *event)
{
    const struct read_fields *read = &event->read;
    if (*read->path != '/' || read->error)
        return;
    struct path_node *place = path_node_at(files, read->path);
    struct file_node *file = file_at(files, place,
                                     (struct sighting){.id = {.device = read->device, .inode = read->inode},
                                                       .source = open_file_source(files),
                                                       .handle = read->handle,
                                                       .removed = read->removed});
    place->bytes_read += read->bytes;
    place->read_extent =
        MAX(place->read_extent,
            file_kind_of(read->kind) == FILE_KIND_FILE ? read->offset + read->bytes : UINT64_MAX);
    if (!file->created)
        note_read(place, file, event);
}

static uint64_t filesystem_of(const struct files *files, uint64_t device)
{
    const uint64_t *whole = map_get(&files->filesystems, KEY(device));
    return whole ? *whole : device;
}

/* A sync covers what was written before it began, and not what other threads wrote while it ran. */
static void on_sync(struct files *files, const struct event *event)
{
    const struct truncate_fields *sync = &event->sync;
    int64_t began = sync->began ?: event->time, *synced_at;

    if (streq(sync->call, "sync")) {
        synced_at = &files->synced_all_at;
    } else if (streq(sync->call, "syncfs")) {
        uint64_t filesystem = filesystem_of(files, sync->device);
        synced_at = map_make(&files->synced_devices, KEY(filesystem), sizeof(*synced_at));
    } else if (*sync->path == '/') {
        struct file_node *file =
            file_at(files, path_node_at(files, sync->path),
                    (struct sighting){.id = {.device = sync->device, .inode = sync->inode},
                                      .source = open_file_source(files),
                                      .removed = sync->removed});
        file->sync_failed |= sync->error == EIO || sync->error == ENOSPC || sync->error == EDQUOT;
        synced_at = &file->synced_at;
    } else {
        return;
    }

    if (!sync->error)
        *synced_at = MAX(*synced_at, began);
}

/* A plain listing is from before the run if the run has not begun. */
static enum phase phase_of(const struct files *files, const char *phase)
{
    if (*phase)
        return scan_phase_of(phase) == SCAN_PHASE_BEFORE ? PHASE_BEFORE : PHASE_AFTER;
    return files->began ? PHASE_AFTER : PHASE_BEFORE;
}

static int detail_of(const struct event *fact)
{
    return 2 * (fact->type == EVENT_FILE) + !*fact->file.problem;
}

static void on_fact(struct files *files, const struct event *event)
{
    const struct file_fields *fact = &event->file;
    if (*fact->path != '/')
        return;
    struct path_node *place = path_node_at(files, fact->path);
    bool before = phase_of(files, fact->phase) == PHASE_BEFORE,
         missing = file_kind_of(fact->kind) == FILE_KIND_MISSING;
    struct event **slot = before ? &place->before : &place->after;
    /* A mere look must not replace a digest or a listing of the same state. */
    if (!*slot || (*slot)->file.ctime != fact->ctime || detail_of(event) >= detail_of(*slot))
        event_keep(slot, event);
    if (!(*slot)->file.sha256.size) /* within one bundle, the mask compares as the digest did */
        (*slot)->file.sha256 = (*slot)->file.masked;
    if (!missing && file_kind_of(fact->kind) != FILE_KIND_UNKNOWN)
        path_node_note_existence(place);
    if (!before && place->file && !missing && !place->file->directory)
        place->file->not_directory |=
            file_kind_of(fact->kind) != FILE_KIND_DIRECTORY && file_kind_of(fact->kind) != FILE_KIND_UNKNOWN;
    if (!before || place->now != EXISTENCE_UNKNOWN || file_kind_of(fact->kind) == FILE_KIND_UNKNOWN)
        return;
    if (missing) {
        path_node_note_absence(place);
        return;
    }
    struct file_node *file = file_at(files, place,
                                     (struct sighting){.id = {.device = fact->device, .inode = fact->inode},
                                                       .source = SOURCE_SCAN,
                                                       .links = fact->links,
                                                       .opened = true});
    file->directory = file_kind_of(fact->kind) == FILE_KIND_DIRECTORY;
    file->not_directory = !file->directory;
}

/* Earlier events, or a look before the run, often say what the recorder could not. */
static void on_unsure_open(struct files *files, const struct event *event)
{
    struct path_node *place = path_node_at(files, event->open.path);
    bool absent = place->now == EXISTENCE_ABSENT ||
                  (place->now == EXISTENCE_UNKNOWN && path_node_in_new_directory(place));
    AUTO_FREE struct event *settled = event_clone(event);
    if (absent || place->now == EXISTENCE_PRESENT) {
        settled->open.maybe_created = false;
        settled->open.created = absent;
        settled->open.truncated &= !absent;
        files_observe(files, settled);
        return;
    }
    files_apply_change(files, event, event_change(event));
    on_access(files, event, &event->open);
    place->at_start = EXISTENCE_UNKNOWN;
    place->maybe_new = true;
    place->named_at = event->time;
}

/* A descriptor that another process passed in has no open, and a mapping of it no read. */
static void on_mapping(struct files *files, const struct event *event)
{
    struct path_node *place = *event->mmap.path == '/' ? path_node_at(files, event->mmap.path) : NULL;
    if (place && place->now == EXISTENCE_UNKNOWN && !place->change)
        note_read(place, file_existing_at(files, place), event);
}

static void on_private_write(struct files *files, const struct event *event)
{
    struct map_entry *entry =
        map_put(&files->private_writes, bytes_of(event->write.path + strlen(PRIVATE_MARK)));
    entry->value = entry->value ?: event_clone(event);
}

static void on_exec(struct files *files, const struct event *event)
{
    const struct exec_fields *exec = &event->exec;
    on_access(files, event,
              &(struct open_fields){.path = exec->path,
                                    .requested = exec->requested,
                                    .kind = "file",
                                    .device = exec->device,
                                    .inode = exec->inode,
                                    .reading = true});

    /* The kernel opens a script's interpreter by itself. */
    if (exec->interpreter.size && *exec->interpreter.data == '/')
        note_read(path_node_at(files, exec->interpreter.data), NULL, event);
}

static void on_scan(struct files *files, const struct event *event)
{
    const struct scan_fields *scan = &event->scan;
    enum phase phase = phase_of(files, scan->phase);
    bool is_new = !map_get(&files->aliases[phase], bytes_of(scan->path));

    files_note_alias(files, phase, scan->path, *scan->resolved ? scan->resolved : scan->path, scan->target);
    if (is_new && phase == PHASE_BEFORE && *scan->target && *scan->path == '/' && *scan->resolved == '/') {
        const struct path_node *link = path_node_at(files, scan->path);
        struct path_node *target = path_node_at(files, scan->resolved);
        vec_push(&target->linked_from, link);
        files->any_links = true;
    }
}

void files_observe(struct files *files, const struct event *event)
{
    struct change change = event_change(event);
    if (change.path && event->type == EVENT_OPEN && event->open.maybe_created) {
        on_unsure_open(files, event);
        return;
    }
    if (change.path)
        files_apply_change(files, event, change);
    switch (event->type) {
    case EVENT_RUN:
        files->began = files->began ?: event->time;
        path_node_note_existence(path_node_at(files, event->run.directory));
        break;
    case EVENT_OPEN:
        on_access(files, event, &event->open);
        break;
    case EVENT_EXEC:
        on_exec(files, event);
        break;
    case EVENT_UNRUNNABLE:
        on_access(files, event,
                  &(struct open_fields){.path = event->unrunnable.path,
                                        .requested = event->unrunnable.requested,
                                        .error = event->unrunnable.error,
                                        .kind = "",
                                        .device = event->unrunnable.device,
                                        .inode = event->unrunnable.inode,
                                        .reading = true});
        break;
    case EVENT_COLLECTOR:
        files->traced |=
            streq(event->collector.backend, "strace") || streq(event->collector.backend, "import");
        break;
    case EVENT_VOLUME:
        *(uint64_t *)map_make(&files->filesystems, KEY(event->volume.device), sizeof(uint64_t)) =
            event->volume.filesystem;
        break;
    case EVENT_READ:
        on_read(files, event);
        break;
    case EVENT_WRITE:
        if (!change.path && event->write.bytes && starts_with(event->write.path, PRIVATE_MARK "/") &&
            file_kind_of(event->write.kind) == FILE_KIND_FILE)
            on_private_write(files, event);
        break;
    case EVENT_DENIED:
        if (streq(event->denied.action, "read"))
            on_access(files, event,
                      &(struct open_fields){
                          .path = event->denied.path, .requested = "", .kind = "", .reading = true});
        break;
    case EVENT_MMAP:
        on_mapping(files, event);
        break;
    case EVENT_SYNC:
        on_sync(files, event);
        break;
    case EVENT_SCAN:
        on_scan(files, event);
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

int64_t files_synced_at(const struct files *files, const struct file_node *file, uint64_t device)
{
    uint64_t filesystem = filesystem_of(files, device);
    const int64_t *whole_device = map_get(&files->synced_devices, KEY(filesystem));
    return MAX(MAX(file ? file->synced_at : 0, files->synced_all_at), whole_device ? *whole_device : 0);
}

enum existence path_node_change_lasts(const struct path_node *place)
{
    if (place->file)
        return place->file == place->original && !place->file->modified ? EXISTENCE_ABSENT
                                                                        : EXISTENCE_PRESENT;
    return place->at_start;
}

static void free_place(void *node)
{
    struct path_node *place = node;
    struct event *events[] = {place->change, place->possible, place->removal,
                              place->read,   place->before,   place->after};
    for (size_t i = 0; i < LENGTH(events); i++)
        free(events[i]);
    free(place->linked_from.at);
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
    map_cleanup(&files->filesystems);
    free(files->handles);
    for (size_t phase = 0; phase < PHASE_COUNT; phase++)
        map_clear(&files->aliases[phase], free_alias);
    vec_each(file, &files->all) {
        free((*file)->names.at);
        free((*file)->write);
        free((*file)->first_change);
        free((*file)->possible);
        free(*file);
    }
    free(files->all.at);
}
