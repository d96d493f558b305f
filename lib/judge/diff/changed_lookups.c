/*
 * Finds the names that led to different things in two runs: to a file in one and to none in the other, or to
 * files in two places of a search path.
 *
 * A stat that succeeds makes no event. So if one run's stat failed and the other run has no sign of the path,
 * that run either found it or never looked. This is only a possible cause, and is named sparingly.
 */
#include "judge/diff/cause_list.h"

#include <errno.h>

#include "base/path.h"
#include "base/random_name.h"
#include "evidence/stream/render.h"
#include "judge/model/lookups.h"

#define UNCONFIRMED_LIMIT 3

/* The files of one name that only one of the runs read. */
struct namesakes {
    const char *path[RUN_COUNT]; /* the first */
    const struct run_input *input[RUN_COUNT];
    size_t count[RUN_COUNT];
};

static void find_namesakes(const struct cause_list *list, struct map *by_name)
{
    for (size_t run = 0; run < RUN_COUNT; run++) {
        map_each(entry, &list->runs[run]->files) {
            const struct run_input *input = entry->value;
            if (map_get(&list->runs[other_run(run)]->files, bytes_of(entry->key)))
                continue;

            struct namesakes *same =
                map_make(by_name, bytes_of(path_basename(input->asked_as ?: entry->key)), sizeof(*same));
            if (!same->count[run]++) {
                same->path[run] = entry->key;
                same->input[run] = input;
            }
        }
    }
}

/* If several files have the name, there is no telling which one stands for which. */
static bool has_moved(const struct namesakes *same)
{
    return same && same->count[BEFORE] == 1 && same->count[AFTER] == 1;
}

static void add_moved(struct cause_list *list, const char *name, const struct namesakes *same)
{
    const struct run_input *a = same->input[BEFORE], *b = same->input[AFTER];
    bool equal = contents_are_same(a, b);

    vec_push(&list->causes, (struct cause){
                                .category = a->library ? "library" : "lookup",
                                .name = xstrdup(name),
                                .values = {[BEFORE] = xprintf("found at %s", same->path[BEFORE]),
                                           [AFTER] = xprintf("found at %s%s", same->path[AFTER],
                                                             equal ? ", with the same contents" : "")},
                                .rank = equal ? RANK_STATE : RANK_LOOKUP,
                                .fed_failure = a->fed_failure != b->fed_failure,
                                .time = a->first_used,
                            });
}

static char *describe_miss(const struct run_miss *miss)
{
    bool absent = miss->error == ENOENT || miss->error == ENOTDIR;
    return xprintf("%s (%s)", absent ? "missing" : "refused", show_errno(miss->error).text);
}

/* `run` is the one that has the miss. This takes over `otherwise`, the other run's value. */
static void add_miss(struct cause_list *list, size_t run, const struct map_entry *entry, char *otherwise,
                     enum cause_rank rank)
{
    const struct run_miss *miss = entry->value;
    struct cause cause = {
        .category = "lookup",
        .name = xstrdup(entry->key),
        .rank = rank,
        .fed_failure = miss->fed_failure,
        .time = miss->time,
    };

    cause.values[run] = describe_miss(miss);
    cause.values[other_run(run)] = otherwise;
    vec_push(&list->causes, cause);
}

static enum cause_rank rank_of(const struct run_miss *miss)
{
    if (miss->written)
        return RANK_STATE;
    return miss->in_project ? RANK_PROJECT : RANK_LOOKUP;
}

static void add_confirmed(struct cause_list *list, size_t run, const struct map *namesakes)
{
    const struct run_inputs *own = list->runs[run], *other = list->runs[other_run(run)];

    map_each(entry, &own->misses) {
        struct bytes path = bytes_of(entry->key);
        const struct run_miss *miss = entry->value, *also = map_get(&other->misses, path);
        if (set_has(&own->found, path) || has_moved(map_get(namesakes, bytes_of(path_basename(entry->key)))))
            continue;

        if (set_has(&other->found, path))
            add_miss(list, run, entry, xstrdup("found"), rank_of(miss));
        else if (also && run == BEFORE && (also->error == ENOENT) != (miss->error == ENOENT) &&
                 !also->written && !miss->written)
            add_miss(list, run, entry, describe_miss(also), rank_of(miss));
    }
}

static void add_found_names(const struct run_inputs *inputs, struct map *names)
{
    map_each(entry, &inputs->found)
        set_add(names, bytes_of(path_basename(entry->key)));

    /* The other places in which a file was looked for say nothing, if the run made it only later. */
    map_each(entry, &inputs->misses)
        if (((const struct run_miss *)entry->value)->written)
            set_add(names, bytes_of(path_basename(entry->key)));
}

/* A search for a name that either run did find is explained by other causes, or made no difference. */
static bool may_be_found_unseen(const struct cause_list *list, size_t run, const struct map_entry *entry,
                                const struct map *found_names)
{
    const struct run_inputs *other = list->runs[other_run(run)];
    const struct run_miss *miss = entry->value;
    struct bytes name = bytes_of(path_basename(entry->key));

    /* The same goes for a variant of that name, such as a precompiled header. */
    const char *suffix = strrchr(name.data, '.');
    if (!miss->in_project && suffix &&
        set_has(found_names, (struct bytes){name.data, (size_t)(suffix - name.data)}))
        return false;

    return !miss->opened && !miss->written && !is_routine_lookup(entry->key) && !name_looks_random(name) &&
           !set_has(found_names, name) && !map_get(&other->misses, bytes_of(entry->key)) &&
           set_has(&other->commands, bytes_of(miss->command));
}

/* Once a command has taken another branch, its later lookups differ as a result, so only its first is named.
 */
static void add_unconfirmed(struct cause_list *list, size_t run)
{
    AUTO(set) struct map found_names = {0};
    AUTO(set) struct map commands = {0};

    add_found_names(list->runs[BEFORE], &found_names);
    add_found_names(list->runs[AFTER], &found_names);
    map_each(entry, &list->runs[run]->misses) {
        const struct run_miss *miss = entry->value;

        if (commands.entries.count < UNCONFIRMED_LIMIT &&
            may_be_found_unseen(list, run, entry, &found_names) &&
            set_add(&commands, bytes_of(miss->command)))
            add_miss(list, run, entry, xstrdup("found, or not looked for"),
                     miss->in_project ? RANK_PROBABLE : RANK_POSSIBLE);
    }
}

void find_changed_lookups(struct cause_list *list)
{
    struct map namesakes = {0};

    find_namesakes(list, &namesakes);
    map_each(entry, &namesakes)
        if (has_moved(entry->value))
            add_moved(list, entry->key, entry->value);

    for (size_t run = 0; run < RUN_COUNT; run++) {
        add_confirmed(list, run, &namesakes);
        if (list->has_effects && list->runs[other_run(run)]->sees_lookups)
            add_unconfirmed(list, run);
    }
    map_cleanup(&namesakes);
}
