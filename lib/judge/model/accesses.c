/*
 * Each path keeps its last few looks. When it is written, each look that has not met a write yet is held
 * against that one, and becomes a conflict unless the process tree orders the two.
 *
 * The kernel does not show why one process waits for another. But a parent starts its children in the order
 * that their dependencies need. So take the nearest common ancestor of the reader and the writer, and call
 * its two children that lead to them their "jobs". If one job had ended before the other began, that ancestor
 * ordered them. If they overlapped, nothing that we can see did.
 */
#include "judge/model/accesses.h"

#include <errno.h>

#include "base/path.h"
#include "evidence/stream/change.h"

#define PATH_LIMIT 100000
#define CONFLICT_LIMIT 10000
#define LOOKS_PER_PATH 4
/* A process tree is followed this far up. */
#define DEPTH_LIMIT 64

bool process_is_within(const struct process *process, const struct process *ancestor)
{
    for (int depth = 0; process && depth < DEPTH_LIMIT; depth++) {
        if (process == ancestor)
            return true;
        process = process->parent;
    }
    return false;
}

/* Returns NULL for a path that is not followed. */
static struct accessed_path *path_at(struct accesses *accesses, const char *path)
{
    if (*path != '/' || starts_with(path, "/proc/") || starts_with(path, "/sys/"))
        return NULL;

    if (accesses->paths.entries.count >= PATH_LIMIT) {
        struct accessed_path *known = map_get(&accesses->paths, bytes_of(path));
        accesses->cut_short |= !known;
        return known;
    }

    struct map_entry *entry = map_put(&accesses->paths, bytes_of(path));
    if (!entry->value) {
        struct accessed_path *added = arena_alloc(&accesses->arena, sizeof(*added));
        added->path = entry->key;
        entry->value = added;
    }
    return entry->value;
}

static struct path_use access_of(struct commands *commands, const struct event *event)
{
    const struct process *process = commands_process(commands, event);
    return (struct path_use){.process = process, .exec = process->exec, .time = event->time};
}

/* Conflicts. */

/* Finds the two jobs. False if one process descends from the other, or they have no ancestor in common. */
static bool find_jobs(struct conflict *conflict)
{
    const struct process *reader = conflict->look.access.process, *writer = conflict->write.process;

    /* A parent has a lower index than its children, so the higher of the two is no common ancestor. */
    for (int steps = 0; reader && writer && reader != writer && steps < 2 * DEPTH_LIMIT; steps++) {
        if (reader->index > writer->index) {
            conflict->reader_job = reader;
            reader = reader->parent;
        } else {
            conflict->writer_job = writer;
            writer = writer->parent;
        }
    }
    return reader && reader == writer && conflict->reader_job && conflict->writer_job;
}

/* A build tool that goes on after a failure may come to the missing file later. A shell does as it was told.
 */
static bool is_ordered(const struct conflict *conflict)
{
    const struct process *job = conflict->reader_job;

    if (!job->exit || job->exit->time > conflict->writer_job->began)
        return false;
    return !conflict->look.error || !process_failed(job) || !process_failed(conflict->look.access.process) ||
           job->parent->shell;
}

static void hold_against_write(struct accesses *accesses, struct accessed_path *path, struct look *look,
                               bool during)
{
    struct conflict conflict = {
        .path = path, .look = *look, .write = path->write, .during = during, .earlier = path->conflicts};

    look->paired = true;
    if (!find_jobs(&conflict) || is_ordered(&conflict))
        return;
    if (accesses->conflicts.count == CONFLICT_LIMIT) {
        accesses->cut_short = true;
        return;
    }

    path->conflicts = arena_alloc(&accesses->arena, sizeof(conflict));
    *path->conflicts = conflict;
    vec_push(&accesses->conflicts, path->conflicts);
}

/* Looks. */

/* Returns a look at the head of the path's list: a new one, or else the oldest. */
static struct look *take_look(struct accesses *accesses, struct accessed_path *path)
{
    struct look **link = &path->looks;
    for (int i = 1; *link && i < LOOKS_PER_PATH; i++)
        link = &(*link)->earlier;

    struct look *look = TAKE(*link) ?: arena_alloc(&accesses->arena, sizeof(*look));
    *look = (struct look){.earlier = path->looks};
    path->looks = look;
    return look;
}

static void add_look(struct accesses *accesses, struct accessed_path *path, struct look given)
{
    for (struct look *look = path->looks; look; look = look->earlier) {
        if (!look->paired && look->access.process == given.access.process && look->error == given.error) {
            look->last = given.access.time;
            look->opened |= given.opened;
            return;
        }
    }

    struct look *look = take_look(accesses, path);
    given.earlier = look->earlier;
    given.last = given.access.time;
    *look = given;

    /* One event stands for a series of writes, which may have gone on past this look. */
    if (path->write.process && path->write.time > look->access.time)
        hold_against_write(accesses, path, look, true);
}

static void on_miss(struct accesses *accesses, const char *name, struct look look)
{
    struct accessed_path *path = path_at(accesses, name);
    if (!path)
        return;

    if (!path->miss.process) {
        path->miss = look.access;
        path->miss_error = look.error;
        path->miss_opened = look.opened;
    }
    if (look.error == ENOENT)
        add_look(accesses, path, look);

    struct recent_misses *recent =
        map_make(&accesses->misses, KEY(look.access.process->index), sizeof(*recent));
    recent->ring[recent->count++ % RECENT_MISSES] =
        (struct miss){.path = path->path, .time = look.access.time, .error = look.error};
}

/* A search that ends by finding a file of that name has not failed. */
static void forget_search(struct accesses *accesses, const struct process *process, const char *found)
{
    struct recent_misses *recent = map_get(&accesses->misses, KEY(process->index));
    const char *name = path_basename(found);

    for (size_t back = 1; recent && back <= MIN(recent->count, RECENT_MISSES); back++) {
        struct miss *miss = &recent->ring[(recent->count - back) % RECENT_MISSES];
        if (!miss->path || !streq(path_basename(miss->path), name))
            break;
        miss->path = NULL;
    }
}

static void on_read(struct accesses *accesses, const char *name, struct path_use access)
{
    struct accessed_path *path = path_at(accesses, name);

    if (path)
        add_look(accesses, path, (struct look){.access = access, .opened = true});
}

/* Writes. */

static struct accessed_path *on_write(struct accesses *accesses, const char *name, struct path_use write,
                                      bool begins)
{
    struct accessed_path *path = path_at(accesses, name);
    if (!path)
        return NULL;

    bool same_writer = path->write.process == write.process && path->write.exec == write.exec;
    int checked = 0;
    for (struct conflict *conflict = path->conflicts; conflict && !same_writer && checked < LOOKS_PER_PATH;
         conflict = conflict->earlier) {
        checked++;
        conflict->dismissed |= process_is_within(write.process, conflict->reader_job);

        /* A shell opens the file, and then the command that it starts writes to it. */
        if (!begins && process_is_within(write.process, conflict->write.process))
            conflict->write = write;
    }

    bool continues = !begins && path->write.process;
    path->write = write;
    path->removed = false;
    for (struct look *look = path->looks; look; look = look->earlier)
        if (!look->paired)
            hold_against_write(accesses, path, look, continues);
    return path;
}

static void on_new_contents(struct accesses *accesses, const char *name, struct path_use write)
{
    struct accessed_path *path = on_write(accesses, name, write, true);

    if (path)
        path->has_data = true;
}

static void on_removal(struct accesses *accesses, const char *name)
{
    struct accessed_path *path = map_get(&accesses->paths, bytes_of(name));

    if (path)
        path->removed = true;
}

static void on_open_for_writing(struct accesses *accesses, const struct open_fields *open,
                                struct path_use access)
{
    struct accessed_path *path = path_at(accesses, open->path);
    if (!path)
        return;

    path->only_appended = (path->only_appended || !path->write.process) && strstr(open->flags, "O_APPEND");
    if (open->created || open->maybe_created || open->truncated)
        on_write(accesses, open->path, access, true);
}

/* Events. */

static void on_open(struct accesses *accesses, const struct open_fields *open, struct path_use access)
{
    bool only_reads = starts_with(open->flags, "O_RDONLY") && !strstr(open->flags, "O_CREAT");

    if (open->error == ENOENT && strstr(open->flags, "O_CREAT")) {
        AUTO_FREE char *directory = path_dirname(open->path);
        on_miss(accesses, directory, (struct look){.access = access, .error = ENOENT});
    } else if (open->error) {
        if (open->error != EEXIST)
            on_miss(accesses, open->path,
                    (struct look){.access = access, .error = open->error, .opened = true});
    } else if (!open->inherited) {
        forget_search(accesses, access.process, *open->requested ? open->requested : open->path);
        if (file_kind_of(open->kind) != FILE_KIND_FILE)
            return;
        if (!only_reads)
            on_open_for_writing(accesses, open, access);
        else if (open->reading)
            on_read(accesses, open->path, access);
    }
}

static void on_transfer(struct accesses *accesses, const struct event *event, struct path_use access)
{
    if (event->type == EVENT_WRITE) {
        access.time = MAX(event->time, event->write.last);
        struct accessed_path *path = on_write(accesses, event->write.path, access, false);
        if (path)
            path->has_data = true;
        return;
    }

    /* This shows a reader that follows the file as it grows. */
    struct accessed_path *path = map_get(&accesses->paths, bytes_of(event->read.path));
    struct conflict *latest = path ? path->conflicts : NULL;
    if (latest && latest->look.access.process == access.process)
        latest->read_until = MAX(event->time, event->read.last);
}

static void on_change(struct accesses *accesses, const struct event *event, struct path_use access)
{
    switch (event->type) {
    case EVENT_RENAME:
        if (!event->rename.exchanged)
            on_removal(accesses, event->rename.path);
        on_new_contents(accesses, event->rename.to, access);
        break;
    case EVENT_LINK:
        on_new_contents(accesses, event->rename.to, access);
        break;
    case EVENT_UNLINK:
        on_removal(accesses, event->unlink.path);
        break;
    default:
        on_new_contents(accesses, event->truncate.path, access);
    }
}

static void forget_misses(struct accesses *accesses, const struct process *process)
{
    free(map_remove(&accesses->misses, KEY(process->index)));
}

void accesses_observe(struct accesses *accesses, struct commands *commands, const struct event *event)
{
    if (accesses->unwanted)
        return;

    switch (event->type) {
    case EVENT_COLLECTOR:
        accesses->sees_lookups |= event->collector.lookups;
        break;
    case EVENT_SKIPPED:
        accesses->sees_lookups = false;
        break;
    case EVENT_LOOKUP:
        on_miss(accesses, event->lookup.path,
                (struct look){.access = access_of(commands, event), .error = event->lookup.error});
        break;
    case EVENT_UNRUNNABLE:
        on_miss(accesses, event->unrunnable.path,
                (struct look){.access = access_of(commands, event), .error = event->unrunnable.error});
        break;
    case EVENT_OPEN:
        on_open(accesses, &event->open, access_of(commands, event));
        break;
    case EVENT_EXEC:
        forget_misses(accesses, commands_process(commands, event));
        on_read(accesses, event->exec.path, access_of(commands, event));
        break;
    case EVENT_EXIT:
        if (process_succeeded(commands_process(commands, event)))
            forget_misses(accesses, commands_process(commands, event));
        break;
    case EVENT_READ:
    case EVENT_WRITE:
        if ((event->type == EVENT_WRITE || accesses->conflicts.count) && event->read.bytes &&
            !event->read.removed && file_kind_of(event->read.kind) == FILE_KIND_FILE)
            on_transfer(accesses, event, access_of(commands, event));
        break;
    case EVENT_RENAME:
    case EVENT_LINK:
    case EVENT_UNLINK:
    case EVENT_MKDIR:
    case EVENT_SYMLINK:
    case EVENT_MAP:
        if (event_change(event).path)
            on_change(accesses, event, access_of(commands, event));
        break;
    default:
        break;
    }
}

void accesses_cleanup(struct accesses *accesses)
{
    map_clear(&accesses->paths, NULL);
    map_cleanup(&accesses->misses);
    free(accesses->conflicts.at);
    arena_cleanup(&accesses->arena);
}
