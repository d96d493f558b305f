#include "judge/model/changes.h"

#include "base/path.h"
#include "judge/model/identity.h"
#include "judge/model/path_nodes.h"

static void mark_requested(struct files *files, const char *requested, const struct event *event)
{
    if (*requested != '/')
        return;
    struct path_node *place = path_node_at(files, requested);
    place->alias |= !place->change;
    path_node_mark_changed(place, event);
}

static void mark_real(struct path_node *place, const struct event *event)
{
    if (place->alias && place->change)
        event_keep(&place->change, event);
    place->alias = false;
    path_node_mark_changed(place, event);
}

static void note_write(struct file_node *file, const struct event *event)
{
    bool writing = event->type == EVENT_WRITE,
         was_synced = file->synced_at >= file->written_at || !file->bytes;
    if (file->possible && file->possible->type == EVENT_OPEN)
        free(TAKE(file->possible));
    if (!file->write || (writing && file->write->type != EVENT_WRITE))
        event_keep(&file->write, event);
    file->written_at = MAX(file->written_at, change_time(event));
    if (!writing)
        return;
    file->bytes += event->write.bytes;
    file->calls += event->write.calls;
    if (event->write.synced && was_synced)
        file->synced_at = file->written_at;
}

static struct sighting sighting_of(const struct files *files, const struct event *event, struct change change)
{
    struct sighting sighting = {.id = {.device = change.device, .inode = change.inode},
                                .removed = change.removed};

    if (event->type == EVENT_OPEN) {
        sighting.handle = event->open.handle;
        sighting.links = event->open.links;
        sighting.opened = true;
    } else if (event->type == EVENT_WRITE) {
        sighting.handle = event->write.handle;
    }

    /* The other changes can be made by path, and then the recorder had to ask for the inode itself. */
    if (event->type == EVENT_OPEN || event->type == EVENT_WRITE || change_is_only_possible(event) ||
        change.removed)
        sighting.source = open_file_source(files);
    return sighting;
}

static void on_creation(struct files *files, const struct event *event, struct change change)
{
    struct path_node *place = path_node_at(files, change.path);
    struct file_node *file = file_new(files);
    file->created = true;
    file->directory = event->type == EVENT_MKDIR;
    file->not_directory = !file->directory;
    file->exclusive = file->directory ? event->mkdir.mode == 0700
                                      : event->type == EVENT_OPEN && strstr(event->open.flags, "O_EXCL");
    path_node_note_successor(files, place, file);
    file_identify_new(files, file, place, sighting_of(files, event, change));
    path_node_note_absence(place);
    if (!change.removed)
        path_node_bind(place, file);
    place->named_at = event->time;
    place->moved_at = 0;
    mark_real(place, event);
    if (event->type == EVENT_OPEN)
        note_write(file, event);
}

static void on_modification(struct files *files, const struct event *event, struct change change)
{
    struct path_node *place = path_node_at(files, change.path);
    bool possible = change_is_only_possible(event);
    struct file_node *file = file_at(files, place, sighting_of(files, event, change));
    if (!possible && !file->identified && !file->created && !file->first_change)
        file->first_change = event_clone(event);
    if (possible)
        event_keep(&file->possible, event);
    else
        file->modified = true;
    if (!possible &&
        (event->type == EVENT_WRITE || event->type == EVENT_OPEN || event->type == EVENT_TRUNCATE))
        note_write(file, event);
    /* It was moved or removed by a process outside the recording, or by a thread whose event comes later. A
     * removed file is reported below the name that its directory has now, which it never had itself. */
    if (!place->change && place->file != file && !(change.removed && path_node_in_moved_tree(place))) {
        path_node_note_absence(place);
        mark_real(place, event);
    }
    vec_each(name, &file->names)
        mark_real(*name, event);
}

static void remove_name(struct path_node *place, const struct event *event)
{
    if (place->file)
        place->file->relinked = true;
    path_node_unbind(place);
    mark_real(place, event);
    event_keep(&place->removal, event);
}

/* One name of a tree that is being renamed. */
struct moving {
    char *path; /* the new one */
    struct file_node *file;
    int64_t named_at;
};

typedef VEC(struct moving) movings;

/* A directory's own count of names shows whether a scan has given them all. */
static bool is_listed(struct file_node *directory)
{
    const struct path_node *origin = directory->origin;
    if (directory->created || directory->listed)
        return true;
    if (!origin || !origin->before || *origin->before->file.problem)
        return false;

    uint64_t count = 0;
    trie_each_child(child, &origin->name) {
        const struct event *fact = ((const struct path_node *)child)->before;
        count += fact && file_kind_of(fact->file.kind) != FILE_KIND_MISSING;
    }
    directory->listed = count == origin->before->file.entries;
    return directory->listed;
}

static void note_moved_contents(struct path_node *place, struct file_node *file)
{
    if (file->not_directory || is_listed(file))
        return;

    /* Of two that may be directories, one cannot stand for the other. */
    static const struct file_node several = {0};
    const struct file_node *earlier = place->moved_unlisted;
    place->moved_unlisted = earlier && earlier != file && !earlier->not_directory ? &several : file;
}

static void lift_tree(struct path_node *from, const struct path_node *to, const struct event *event,
                      movings *lifted)
{
    trie_each_below(name, &from->name) {
        struct path_node *place = (struct path_node *)name;
        if (!place->file)
            continue;

        vec_push(lifted, (struct moving){.path = trie_node_moved_path(name, &from->name, &to->name),
                                         .file = place->file,
                                         .named_at = place == from ? event->time : place->named_at});
        note_moved_contents(place, place->file);
        remove_name(place, event);
    }
}

/* What was known to be absent below a name says nothing about the directory that has that name now. */
static void forget_absences(struct files *files, struct path_node *top, const struct event *event)
{
    for (struct trie_node *name = top->name.first_child; name; name = trie_node_next(name, &top->name)) {
        struct path_node *place = (struct path_node *)name;
        if (place->file)
            remove_name(place, event);
        path_node_note_successor(files, place, &(struct file_node){.created = true});
        place->now = EXISTENCE_UNKNOWN;
        place->named_at = place->moved_at = 0;
    }
}

static void give_name(struct files *files, struct path_node *place, struct file_node *file,
                      const struct event *event)
{
    path_node_note_successor(files, place, file);
    path_node_bind(place, file);
    place->moved_at = event->time;
    place->synced_when_moved = files_synced_at(files, file, file->device);
    mark_real(place, event);
}

static void on_rename(struct files *files, const struct event *event)
{
    const struct rename_fields *rename = &event->rename;
    struct path_node *from = path_node_at(files, rename->path), *to = path_node_at(files, rename->to);
    if (from == to || path_below(to->name.path, from->name.path))
        return;

    /* Between two names of one file, the kernel does nothing. A late lstat is too weak to show that. */
    struct file_node *file = file_existing_at(files, from);
    if (to->file == file && !from->stat_joined && !to->stat_joined)
        return;

    file->directory |= file_kind_of(rename->kind) == FILE_KIND_DIRECTORY;
    file->not_directory |= *rename->kind && !file->directory;

    struct file_node *other = rename->exchanged || rename->replaced ? file_existing_at(files, to) : to->file;
    if (other)
        other->relinked = true;
    else if (rename->fresh || path_node_in_new_directory(to))
        path_node_note_absence(to);

    /* A directory can replace only a directory. */
    if (other && !rename->exchanged) {
        file->not_directory |= other->not_directory;
        other->not_directory |= file->not_directory;
    }
    if (!file->not_directory || (other && rename->exchanged && !other->not_directory))
        from->tree_moved = to->tree_moved = files->any_tree_moved = true;

    movings lifted = {0};
    lift_tree(from, to, event, &lifted);
    if (rename->exchanged) {
        lift_tree(to, from, event, &lifted);
        forget_absences(files, from, event);
    }
    forget_absences(files, to, event);

    vec_each(moving, &lifted) {
        struct path_node *place = path_node_at(files, moving->path);
        if (place != to && place != from && place->at_start == EXISTENCE_UNKNOWN)
            place->at_start = EXISTENCE_ABSENT;
        place->named_at = moving->named_at;
        note_moved_contents(place, moving->file);
        give_name(files, place, moving->file, event);
        free(moving->path);
    }
    free(lifted.at);
    mark_requested(files, rename->requested, event);
}

static void on_link(struct files *files, const struct event *event)
{
    const struct rename_fields *link = &event->link;
    struct path_node *from = *link->path == '/' ? path_node_at(files, link->path) : NULL,
                     *to = path_node_at(files, link->to);

    /* A source that we know to be absent is a file without a name, reached through its descriptor. */
    struct file_node *file =
        from ? file_at(files, from,
                       (struct sighting){.id = {.device = link->device, .inode = link->inode},
                                         .removed = from->now == EXISTENCE_ABSENT})
             : file_new(files);
    file->relinked = true;
    file->not_directory = true;
    path_node_note_absence(to);
    to->named_at = event->time;
    give_name(files, to, file, event);
}

void files_apply_change(struct files *files, const struct event *event, struct change change)
{
    if (event->type == EVENT_RENAME) {
        if (*event->rename.path == '/')
            on_rename(files, event);
    } else if (event->type == EVENT_LINK) {
        on_link(files, event);
    } else if (event->type == EVENT_UNLINK) {
        struct path_node *place = path_node_at(files, change.path);
        struct file_node *file = file_existing_at(files, place);
        file->not_directory |= !*event->unlink.kind && !file->directory;
        remove_name(place, event);
    } else if (event->type == EVENT_MKDIR || event->type == EVENT_SYMLINK || event->type == EVENT_MKNOD ||
               (event->type == EVENT_OPEN && event->open.created)) {
        on_creation(files, event, change);
    } else {
        on_modification(files, event, change);
    }
    mark_requested(files, change.requested, event);
    if (*change.requested == '/' && event->type != EVENT_WRITE)
        files_note_alias(files, PHASE_DURING, change.requested, change.path, "");
}
