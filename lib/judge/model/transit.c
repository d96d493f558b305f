/*
 * Renaming a directory marks the old and the new path of every file in it. Done one by one, that costs the
 * number of files times the number of renames. So once renames have cost several times as much as the files
 * themselves, the directory that moved last goes into "transit", and its further renames are only noted.
 *
 * Each path that the directory has during a transit is a "stop", and each path below it, relative to it, is a
 * "passenger". A passenger is asleep until an event names it at any stop, or names its file by handle or
 * inode. Until then its file stays bound at the first stop. When it wakes, the renames that it has missed are
 * replayed for it, and from then on each rename moves it at once. A directory wakes before anything in it
 * does.
 *
 * A stop is "implied" if no node was below it before, and the directory is there only once. The paths that
 * sleeping passengers leave behind at such stops are all alike, so they get nodes only when they are looked
 * up. implied.c makes sure that the claims still see them. The implied stops of a transit are in one
 * directory.
 *
 * A transit ends, and all of its passengers wake, when the model is read, and when an event does anything
 * that this file does not follow, such as renaming a directory above or below a stop. No stop is below
 * another.
 */
#include "judge/model/transit.h"

#include "base/path.h"
#include "judge/model/held_events.h"
#include "judge/model/names.h"
#include "judge/model/path_nodes.h"

/* A smaller directory is cheap to move however often that happens. */
#define FEWEST_PASSENGERS 8
/* A transit that has moved its passengers this many times over ends, and the next lets them sleep again. */
#define EFFORT_FACTOR 4

/* Returns the stop that is at the node or above it, or NULL. */
static struct transit_stop *stop_above(const struct path_node *node)
{
    for (; node; node = path_node_parent(node))
        if (path_node_extra(node)->stop)
            return node->extra->stop;
    return NULL;
}

/* The caller frees the path. */
static char *path_at(const struct transit_stop *stop, const struct passenger *passenger)
{
    struct buf path = {0};

    buf_puts(&path, stop->top->name.path);
    buf_puts(&path, passenger->rest);
    return buf_take(&path);
}

/* Waking. */

/* Gives a passenger's path at a stop the marks of the renames that it slept through. Of those, only the first
 * arrival, the latest arrival and the latest departure leave any. */
static void replay(struct files *files, const struct transit_stop *stop, const struct passenger *passenger)
{
    AUTO_FREE char *path = path_at(stop, passenger);
    struct path_node *node = path_trie_make(&files->paths, path);
    bool is_current = stop == stop->transit->current;

    path_node_note_existence(node);
    if (!passenger->file)
        return;

    /* The file may have been opened since it woke, which is after all of these renames. */
    bool opened_readable = passenger->file->opened_readable;
    passenger->file->opened_readable = passenger->opened_readable;

    if (stop->first_arrival)
        path_node_arrive_below(files, node, passenger->file, passenger->named_at, stop->first_arrival);
    if (stop->departure && is_current)
        path_node_depart(files, node, stop->departure);
    if (stop->arrival != stop->first_arrival)
        path_node_arrive_below(files, node, passenger->file, passenger->named_at, stop->arrival);
    if (!is_current)
        path_node_depart(files, node, stop->departure);
    passenger->file->opened_readable = opened_readable;

    /* The file may also have been synced since it woke. */
    path_node_make_extra(node)->synced_when_moved = passenger->synced_when_moved;
}

static void wake(struct files *files, struct transit *transit, struct passenger *passenger)
{
    if (!passenger->asleep)
        return;

    passenger->asleep = false;
    if (passenger->file)
        passenger->file->asleep = false;
    if (passenger->parent)
        passenger->parent->sleeping_children--;
    vec_push(&transit->awake, passenger);

    passenger->slept = transit->implied.count - transit->current->implied;
    passenger->without_node = passenger->slept;
    passenger->end_rank = passenger->slept;

    vec_each(stop, &transit->real)
        replay(files, *stop, passenger);
    if (transit->current->implied)
        replay(files, transit->current, passenger);
}

static void make_if_implied(struct files *files, const struct transit_stop *stop, struct passenger *passenger)
{
    if (!stop->implied || stop->rank >= passenger->slept)
        return;

    AUTO_FREE char *path = path_at(stop, passenger);
    if (path_trie_find(&files->paths, path))
        return;
    replay(files, stop, passenger);
    passenger->without_node--;
}

/* Returns the length of the next longer prefix of `rest` that is a path, or 0 if `length` is all of it. */
static size_t next_prefix(const char *rest, size_t length)
{
    return rest[length] ? (size_t)(strchrnul(rest + length + 1, '/') - rest) : 0;
}

static struct passenger *add_passenger(struct transit *transit, struct bytes rest, struct passenger *parent)
{
    struct map_entry *entry = map_put(&transit->passengers, rest);
    struct passenger *passenger = NEW(struct passenger);

    *passenger = (struct passenger){.rest = entry->key, .parent = parent};
    entry->value = passenger;
    return passenger;
}

/* Brings the path `rest` below a stop up to date, and the directories on the way to it. */
static void catch_up(struct files *files, const struct transit_stop *stop, const char *rest)
{
    struct transit *transit = stop->transit;
    struct passenger *parent = NULL;

    for (size_t length = next_prefix(rest, 0); length; length = next_prefix(rest, length)) {
        struct passenger *passenger = map_get(&transit->passengers, (struct bytes){rest, length});
        if (!passenger && !transit->current)
            return;

        if (!passenger) {
            passenger = add_passenger(transit, (struct bytes){rest, length}, parent);
            vec_push(&transit->awake, passenger);
        }
        wake(files, transit, passenger);
        make_if_implied(files, stop, passenger);
        parent = passenger;
    }
}

/* `path` must be normal. Returns the stop at or above it, or NULL. */
static struct transit_stop *catch_up_path(struct files *files, const char *path)
{
    struct transit_stop *stop = stop_above(path_trie_nearest(&files->paths, path));

    if (stop)
        catch_up(files, stop, path + strlen(stop->top->name.path));
    return stop;
}

static void doubt_stand_ins(struct files *files, struct transit *transit)
{
    transit->has_stand_ins = false;
    files->unsettled = true;
}

struct path_node *path_node_at(struct files *files, const char *path)
{
    struct path_node *node = files->transits.count ? NULL : path_trie_find(&files->paths, path);
    if (node)
        return node;

    /* The trie takes only normalized absolute paths, and the evidence can hold any text. */
    AUTO_FREE char *normalized = path_is_normal(path) ? NULL : path_absolute("/", path);
    const struct transit_stop *stop = files->transits.count ? catch_up_path(files, normalized ?: path) : NULL;

    /* The caller may change the node, and then it is no longer like the paths that it may stand for. */
    if (stop)
        doubt_stand_ins(files, stop->transit);
    return path_trie_make(&files->paths, normalized ?: path);
}

struct path_node *path_node_find(struct files *files, const char *path)
{
    if (files->transits.count && path_is_normal(path))
        catch_up_path(files, path);
    return path_trie_find(&files->paths, path);
}

void transit_wake_file(struct files *files, const struct file_node *file)
{
    if (file && file->asleep)
        catch_up_path(files, file->names.at[0]->name.path);
}

struct path_node *transit_make_node(struct files *files, struct transit_stop *stop,
                                    const struct passenger *passenger)
{
    AUTO_FREE char *path = path_at(stop, passenger);
    if (path_trie_find(&files->paths, path))
        return NULL;

    catch_up(files, stop, passenger->rest);
    return path_trie_find(&files->paths, path);
}

/* Beginning and ending. */

static struct transit_stop *add_stop(struct transit *transit, struct path_node *top, bool implied)
{
    struct transit_stop *stop = NEW(struct transit_stop);

    *stop = (struct transit_stop){
        .transit = transit, .top = top, .implied = implied, .rank = transit->implied.count};
    path_node_make_extra(top)->stop = stop;
    if (implied)
        vec_push(&transit->implied, stop);
    else
        vec_push(&transit->real, stop);
    return stop;
}

static void free_stop(struct transit_stop *stop)
{
    if (stop->top->extra->stop == stop)
        stop->top->extra->stop = NULL;
    files_release(&stop->first_arrival);
    files_release(&stop->arrival);
    files_release(&stop->departure);
    free(stop);
}

static void put_to_sleep(struct transit *transit, const char *rest, const struct path_node *node)
{
    struct passenger *passenger = NULL;

    for (size_t length = next_prefix(rest, 0); length; length = next_prefix(rest, length)) {
        struct passenger *parent = passenger;

        passenger = map_get(&transit->passengers, (struct bytes){rest, length});
        if (passenger)
            continue;
        passenger = add_passenger(transit, (struct bytes){rest, length}, parent);
        passenger->asleep = true;
        if (parent)
            parent->sleeping_children++;
    }
    if (!passenger)
        return;

    passenger->file = node->file;
    passenger->named_at = node->named_at;
    passenger->opened_readable = node->file->opened_readable;
    passenger->synced_when_moved = path_node_extra(node)->synced_when_moved;
    node->file->asleep = true;
}

void transit_consider(struct files *files, struct path_node *top, size_t moved)
{
    if (moved <= FEWEST_PASSENGERS)
        return;
    files->eager_credit -= (int64_t)moved;
    if (files->eager_credit >= 0 || !path_node_parent(top) || stop_above(top))
        return;

    struct transit *transit = NEW(struct transit);
    transit->current = add_stop(transit, top, false);
    vec_push(&files->transits, transit);
    files->open_transits++;
    files->unsettled = true;

    trie_each_below(name, &top->name)
        if (((struct path_node *)name)->file)
            put_to_sleep(transit, name->path + strlen(top->name.path), (struct path_node *)name);

    /* An event on another name of a file marks this one too, so such a file cannot sleep. */
    map_each(entry, &transit->passengers) {
        const struct passenger *passenger = entry->value;
        if (passenger->file && passenger->file->names.count > 1)
            catch_up(files, transit->current, passenger->rest);
    }
}

static void end_transit(struct files *files, struct transit *transit)
{
    if (!transit->current)
        return;

    map_each(entry, &transit->passengers)
        wake(files, transit, entry->value);
    if (transit->current->implied)
        free_stop(transit->implied.at[--transit->implied.count]);
    while (transit->real.count)
        free_stop(transit->real.at[--transit->real.count]);

    transit->current = NULL;
    files->open_transits--;
    free(TAKE(transit->awake.at));
    if (!transit->implied.count)
        map_cleanup(&transit->passengers);
}

void transit_end_all(struct files *files)
{
    for (size_t i = files->transits.count; i > 0 && files->open_transits; i--)
        end_transit(files, files->transits.at[i - 1]);
}

void transit_expand_stop(struct files *files, struct transit_stop *stop)
{
    map_each(entry, &stop->transit->passengers)
        make_if_implied(files, stop, entry->value);
    stop->top->extra->stop = NULL;
    doubt_stand_ins(files, stop->transit);
}

void transit_free_all(struct files *files)
{
    vec_each(each, &files->transits) {
        struct transit *transit = *each;

        vec_each(stop, &transit->real)
            free_stop(*stop);
        vec_each(stop, &transit->implied)
            free_stop(*stop);
        free(transit->real.at);
        free(transit->implied.at);
        free(transit->awake.at);
        map_cleanup(&transit->passengers);
        free(transit);
    }
    free(files->transits.at);
}

/* Renames. */

/* Whether everything at and below the node is up to date, although it is below a stop. */
static bool is_awake_below(const struct transit_stop *stop, const struct path_node *node)
{
    const struct transit *transit = stop->transit;
    if (!transit->current || (stop->implied && stop != transit->current))
        return false;

    const char *rest = node->name.path + strlen(stop->top->name.path);
    const struct passenger *wanted = map_get(&transit->passengers, bytes_of(rest));
    return wanted && !wanted->sleeping_children && !node->name.first_child;
}

static void clear_stop_at(struct files *files, const struct path_node *top, bool expand)
{
    if (path_node_extra(top)->stop)
        end_transit(files, top->extra->stop->transit);

    /* Only an implied stop outlasts its transit. */
    if (expand && path_node_extra(top)->stop)
        transit_expand_stop(files, top->extra->stop);
}

static void clear_stops(struct files *files, struct path_node *node, bool expand)
{
    if (!files->transits.count)
        return;

    const struct transit_stop *above = stop_above(node);
    if (above && !is_awake_below(above, node))
        clear_stop_at(files, above->top, expand);
    trie_each_below(name, &node->name)
        clear_stop_at(files, (struct path_node *)name, expand);
}

void transit_clear_source(struct files *files, struct path_node *node)
{
    clear_stops(files, node, false);
}

void transit_clear_path(struct files *files, struct path_node *node)
{
    clear_stops(files, node, true);
}

/* Returns the stop at `to`, which may be new, or NULL if the transit cannot go there. */
static struct transit_stop *next_stop(struct files *files, struct transit *transit, struct path_node *to,
                                      const struct event *rename)
{
    struct transit_stop *stop = path_node_extra(to)->stop;
    if (stop && stop->transit == transit && !stop->implied)
        return stop;

    transit_clear_path(files, to);
    if (!transit->current || stop_above(to))
        return NULL;

    bool beside_others =
        !transit->implied.count || transit->implied.at[0]->top->name.parent == to->name.parent;
    path_node_forget_below(files, to, rename);
    stop =
        add_stop(transit, to, beside_others && !to->name.first_child && !path_node_extra(to)->symlinks.count);
    files_hold(files, &stop->first_arrival, rename);
    return stop;
}

static void move_passenger(struct files *files, const struct transit_stop *from,
                           const struct transit_stop *to, const struct passenger *passenger)
{
    AUTO_FREE char *old_path = path_at(from, passenger);
    AUTO_FREE char *new_path = path_at(to, passenger);
    struct path_node *old = path_trie_find(&files->paths, old_path);
    struct path_node *replaced = path_trie_find(&files->paths, new_path);
    struct file_node *file = old ? old->file : NULL;

    if (replaced)
        path_node_forget(files, replaced, to->arrival);
    if (file) {
        path_node_depart(files, old, to->arrival);
        path_node_arrive_below(files, path_trie_make(&files->paths, new_path), file, old->named_at,
                               to->arrival);
    } else if (passenger->sleeping_children) {
        path_node_note_existence(path_trie_make(&files->paths, new_path));
    }
}

bool transit_carry(struct files *files, struct path_node *from, struct path_node *to,
                   const struct event *rename)
{
    struct transit_stop *stop = path_node_extra(from)->stop;
    struct transit *transit = stop ? stop->transit : NULL;
    if (!stop || stop != transit->current || rename->rename.exchanged ||
        transit->effort > EFFORT_FACTOR * transit->passengers.entries.count)
        return false;

    struct transit_stop *next = next_stop(files, transit, to, rename);
    if (!next)
        return false;
    files_hold(files, &stop->departure, rename);
    files_hold(files, &next->arrival, rename);
    transit->current = next;

    struct file_node *directory = from->file;
    path_node_depart(files, from, rename);
    path_node_arrive(files, to, directory, rename->time, rename);
    vec_each(passenger, &transit->awake)
        move_passenger(files, stop, next, *passenger);
    transit->effort += transit->awake.count;
    return true;
}
