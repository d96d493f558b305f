/* Groups the misses that accesses.c has kept for a process by the name that was looked for. */
#include "judge/model/lookups.h"

#include "base/path.h"
#include "base/text.h"
#include "base/units.h"
#include "evidence/stream/render.h"

#define SEARCH_LIMIT 5
/* A miss that is older than this when the process ends has been coped with. */
#define LONGEST_DELAY (2 * SECOND)

bool is_routine_lookup(const char *path)
{
    static const char *const prefixes[] = {"/etc/ld.so.",    "/usr/lib/locale/", "/usr/share/locale",
                                           "/var/run/nscd/", "/run/nscd/",       "/etc/selinux/",
                                           "/selinux"};
    /* Older loaders try these, and their combinations, below each directory of the search path. */
    static const char *const capabilities[] = {"tls",    "haswell", "xeon_phi", "avx512_1",
                                               "x86_64", "aarch64", "atomics"};

    for (size_t i = 0; i < LENGTH(capabilities); i++)
        if (streq(path_basename(path), capabilities[i]))
            return true;

    for (size_t i = 0; i < LENGTH(prefixes); i++)
        if (starts_with(path, prefixes[i]))
            return true;
    return strstr(path, "/glibc-hwcaps") || strstr(path, "/gconv/");
}

static struct failed_search *find_search(const failed_searches *list, const char *path)
{
    vec_each(search, list)
        if (streq(path_basename(search->path), path_basename(path)))
            return search;
    return NULL;
}

static char *describe(const struct model *model, const struct failed_search *search)
{
    struct buf text = {0};

    buf_printf(&text, "%s (%s)", path_shorten(search->path, model_directory(model)),
               show_errno(search->error).text);
    if (search->places > 1)
        buf_printf(&text, ", and in %zu other place%s", search->places - 1, plural(search->places - 1));
    return buf_take(&text);
}

failed_searches failed_searches_of(const struct model *model, const struct process *process)
{
    const struct recent_misses *recent = map_get(&model->accesses.misses, KEY(process->index));
    AUTO(set) struct map seen = {0};
    failed_searches list = {0};

    for (size_t back = 1; recent && back <= MIN(recent->count, RECENT_MISSES); back++) {
        const struct miss *miss = &recent->ring[(recent->count - back) % RECENT_MISSES];
        if (process->exit && time_between(miss->time, process->exit->time) > LONGEST_DELAY)
            break;
        if (!miss->path || is_routine_lookup(miss->path) || !set_add(&seen, bytes_of(miss->path)))
            continue;

        struct failed_search *search = find_search(&list, miss->path);
        if (search) {
            search->path = miss->path;
            search->error = miss->error;
            search->places++;
        } else if (list.count < SEARCH_LIMIT) {
            vec_push(&list, (struct failed_search){
                                .path = miss->path, .places = 1, .error = miss->error, .time = miss->time});
        }
    }

    vec_each(search, &list)
        search->description = describe(model, search);
    return list;
}

void failed_searches_cleanup(failed_searches *list)
{
    vec_each(search, list)
        free(search->description);
    free(list->at);
}
