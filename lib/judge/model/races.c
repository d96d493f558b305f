/*
 * accesses.c finds the conflicts: a look at a path, and a later write to it by a job that ran alongside.
 * Honest programs have many of those, since they share locks, logs and caches, and wait for each other's
 * files. This file sorts those out by how the file was used.
 */
#include "judge/model/races.h"

#include <errno.h>

#include "base/path.h"
#include "base/text.h"
#include "base/units.h"

/* A process that looks again after this long is waiting for the file. */
#define POLLING_INTERVAL (5 * MILLISECOND)
#define COMMAND_WIDTH 100

/* Locks and logs are there to be shared. An empty file, or one that does not last, is no product either. */
static bool is_for_sharing(const struct accessed_path *path)
{
    static const char *const endings[] = {".lock", ".log", ".pid"};

    for (size_t i = 0; i < LENGTH(endings); i++)
        if (ends_with(path->path, endings[i]))
            return true;
    return path->removed || path->only_appended || !path->has_data;
}

static bool is_same_command(const struct path_use *a, const struct path_use *b)
{
    return a->exec && b->exec && bytes_equal(a->exec->exec.argv, b->exec->exec.argv);
}

/* Whether one parent ran the reader's command again and again, as a loop in a script does. */
static bool reader_was_repeated(const struct conflict *conflict)
{
    const struct path_use *reader = &conflict->look.access;

    for (const struct look *look = conflict->path->looks; look; look = look->earlier)
        if (look->access.process != reader->process &&
            look->access.process->parent == reader->process->parent && look->access.exec != reader->exec &&
            is_same_command(&look->access, reader))
            return true;
    return false;
}

/* What a server writes until it is stopped is its log, and is never finished. */
static bool writer_was_stopped(const struct conflict *conflict)
{
    const struct event *exit = conflict->write.process->exit;
    return conflict->during && (!exit || exit->exit.signal);
}

/* Whether the reader kept trying, or came back for the finished file. */
static bool reader_waited(const struct conflict *conflict)
{
    const struct path_use *reader = &conflict->look.access;
    int64_t finished = conflict->path->write.time;

    if (process_failed(reader->process) && process_failed(conflict->reader_job))
        return false;
    if (conflict->read_until >= finished ||
        (conflict->look.error && time_between(reader->time, conflict->look.last) > POLLING_INTERVAL))
        return true;

    for (const struct look *look = conflict->path->looks; look; look = look->earlier) {
        bool same_reader = process_is_within(look->access.process, reader->process) ||
                           is_same_command(&look->access, reader);
        if (same_reader && !look->error && look->last >= finished)
            return true;
    }
    return false;
}

/* A writer that first tried to read the file is filling a cache, which its readers can do without. */
static bool is_cache(const struct conflict *conflict)
{
    if (process_failed(conflict->look.access.process))
        return false;

    for (const struct look *look = conflict->path->looks; look; look = look->earlier)
        if (look->access.process == conflict->write.process && look->opened &&
            look->access.time <= conflict->write.time)
            return true;
    return false;
}

static bool is_race(const struct conflict *conflict)
{
    return !conflict->dismissed && !is_for_sharing(conflict->path) && !reader_waited(conflict) &&
           !reader_was_repeated(conflict) && !writer_was_stopped(conflict) && !is_cache(conflict);
}

static void add_command(struct buf *out, const struct path_use *access)
{
    AUTO(buf) struct buf words = {0};

    if (access->exec)
        text_words(&words, access->exec->exec.argv);
    else
        buf_printf(&words, "process %u", access->process->pid);

    buf_char(out, '`');
    text_abridge(out, buf_bytes(&words), COMMAND_WIDTH);
    buf_char(out, '`');
}

static char *describe(const struct model *model, const struct race *race)
{
    static const struct {
        const char *read, *order, *wrote;
    } phrases[] = {
        [RACE_MISSING] = {.read = "looked for", .order = "before", .wrote = "made it"},
        [RACE_STALE] = {.read = "read", .order = "before", .wrote = "rewrote it"},
        [RACE_PARTIAL] = {.read = "read", .order = "while", .wrote = "was writing it"},
    };
    struct buf text = {0};

    add_command(&text, &race->reader);
    buf_printf(&text, " %s %s %s ", phrases[race->kind].read,
               path_shorten(race->path, model_directory(model)), phrases[race->kind].order);
    add_command(&text, &race->writer);
    buf_printf(&text, " %s", phrases[race->kind].wrote);
    return buf_take(&text);
}

static enum race_kind kind_of(const struct conflict *conflict)
{
    if (conflict->look.error)
        return RACE_MISSING;
    return conflict->during ? RACE_PARTIAL : RACE_STALE;
}

static int by_importance(const void *left, const void *right)
{
    const struct race *a = left, *b = right;

    return COMPARE(process_failed(b->reader.process), process_failed(a->reader.process))
               ?: COMPARE(a->reader.time, b->reader.time) ?: strcmp(a->path, b->path);
}

races races_find(const struct model *model)
{
    AUTO(races) races all = {0};
    AUTO(set) struct map paths = {0};
    races found = {0};

    /* An imported log may not say which of two processes came first. */
    if (model->end && model->end->end.unordered)
        return found;

    vec_each(each, &model->accesses.conflicts) {
        const struct conflict *conflict = *each;
        if (is_race(conflict))
            vec_push(&all, (struct race){.kind = kind_of(conflict),
                                         .path = conflict->path->path,
                                         .reader = conflict->look.access,
                                         .writer = conflict->write});
    }
    vec_sort(&all, by_importance);

    vec_each(race, &all) {
        if (!set_add(&paths, bytes_of(race->path)))
            continue;
        vec_push(&found, *race);
        found.at[found.count - 1].description = describe(model, race);
    }
    return found;
}

void races_cleanup(races *list)
{
    vec_each(race, list)
        free(race->description);
    free(list->at);
}
