#include "judge/model/path_nodes.h"

#include "base/path.h"
#include "evidence/stream/change.h"

struct path_node *path_node_at(struct files *files, const char *path)
{
    struct path_node *place = path_trie_find(&files->places, path);
    if (place)
        return place;
    AUTO_FREE char *normal = path_absolute("/", path); /* a stream can hold anything */
    return path_trie_make(&files->places, normal);
}

void path_node_note_existence(struct path_node *place)
{
    for (; place && !place->ever_existed; place = (struct path_node *)place->name.parent)
        place->ever_existed = true;
}

void path_node_unbind(struct path_node *place)
{
    struct file_node *file = TAKE(place->file);
    place->now = EXISTENCE_ABSENT;
    for (size_t i = 0; file && i < file->names.count; i++)
        if (file->names.at[i] == place)
            file->names.at[i] = file->names.at[--file->names.count];
}

void path_node_bind(struct path_node *place, struct file_node *file)
{
    path_node_unbind(place);
    place->file = file;
    place->now = EXISTENCE_PRESENT;
    path_node_note_existence(place);
    vec_push(&file->names, place);
}

void path_node_mark_changed(struct path_node *place, const struct event *event)
{
    int64_t time = change_time(event);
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
static struct path_node *place_of_origin(struct files *files, struct path_node *place)
{
    for (const struct path_node *above = path_node_parent(place); files->any_tree_moved && above;
         above = path_node_parent(above)) {
        const struct path_node *origin = above->file ? above->file->origin : NULL;
        if (!origin)
            continue;
        if (origin == above || !origin->change)
            break;

        AUTO_FREE char *path = trie_node_moved_path(&place->name, &above->name, &origin->name);
        struct path_node *first = path_node_at(files, path);
        if (!first->change)
            path_node_mark_changed(first, origin->change);
        if (first->now == EXISTENCE_UNKNOWN && !origin->file)
            first->now = EXISTENCE_ABSENT;
        if (!place->change && above->change)
            path_node_mark_changed(place, above->change);
        if (place->at_start == EXISTENCE_UNKNOWN && above->at_start == EXISTENCE_ABSENT)
            place->at_start = EXISTENCE_ABSENT;
        return first;
    }
    return place;
}

void path_node_discover(struct files *files, struct path_node *place, struct file_node *file)
{
    if (place->now == EXISTENCE_UNKNOWN) {
        struct path_node *first = place_of_origin(files, place);
        first->at_start = EXISTENCE_PRESENT;
        first->original = file;
        path_node_note_existence(first);
        file->origin = file->origin ?: first;
    }
    path_node_bind(place, file);
}

int64_t change_time(const struct event *event)
{
    /* The end of a run of writes can be reported long after it. */
    return event->type == EVENT_WRITE && event->write.last ? event->write.last : event->time;
}

void path_node_note_absence(struct path_node *place)
{
    if (place->now != EXISTENCE_UNKNOWN)
        return;
    place->now = EXISTENCE_ABSENT;
    if (place->at_start == EXISTENCE_UNKNOWN)
        place->at_start = EXISTENCE_ABSENT;
}

void files_note_alias(struct files *files, enum phase phase, const char *path, const char *resolved,
                      const char *target)
{
    struct alias *alias = map_make(&files->aliases[phase], bytes_of(path), sizeof(*alias));
    replace_string(&alias->resolved, xstrdup(resolved));
    replace_string(&alias->link_target, xstrdup(target));
}

bool path_node_in_new_directory(const struct path_node *place)
{
    const struct path_node *parent = path_node_parent(place);
    return parent && parent->file && parent->file->created;
}

bool path_node_in_moved_tree(const struct path_node *place)
{
    for (; place; place = path_node_parent(place))
        if (place->tree_moved)
            return true;
    return false;
}
