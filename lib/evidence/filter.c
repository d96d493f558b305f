#include "evidence/filter.h"

#include "base/error.h"
#include "base/glob.h"
#include "base/units.h"

#define DAY (86400 * SECOND)

struct filter {
    struct sink sink, *next;
    const struct filter_options *options;
    bool keep_meta, started;
    bool types[EVENT_TYPE_LIMIT];
    const struct field *path_fields[EVENT_TYPE_LIMIT][4];
    globs paths;
    VEC(uint32_t) pids;
    struct moment since, until;
    int64_t from, to;
    unsigned dropped;
};

int moment_parse(const char *text, struct moment *moment)
{
    AUTO_FREE char *dated = xprintf("1970-01-01T%s", text);
    moment->kind = strchr(text, '-') ? MOMENT_DATE : strchr(text, ':') ? MOMENT_OF_DAY : MOMENT_AFTER_START;
    if (moment->kind == MOMENT_AFTER_START
            ? parse_duration(text + (*text == '+'), &moment->value) == 0
            : parse_date(moment->kind == MOMENT_DATE ? text : dated, &moment->value) == 0)
        return 0;
    return fail(
        "'%s' is not a moment; write it like 1.5s (after the start), 14:05:00.25 or 2026-01-31T14:05:00Z",
        text);
}

int64_t moment_resolve(struct moment moment, int64_t start)
{
    if (moment.kind == MOMENT_DATE)
        return moment.value;
    if (moment.kind == MOMENT_AFTER_START)
        return time_between(-moment.value, start);
    /* The nearest such time of day, since a run can pass midnight. */
    int64_t ahead = moment.value - start % DAY;
    return time_between(-(ahead < -DAY / 2 ? ahead + DAY : ahead), start);
}

static bool path_matches(const struct filter *filter, const struct event *event)
{
    for (size_t i = 0; event->type < EVENT_TYPE_LIMIT && i < LENGTH(filter->path_fields[0]); i++) {
        const struct field *field = filter->path_fields[event->type][i];
        if (!field)
            break;
        if (globs_match(&filter->paths, *(const char **)field_in(event, field)))
            return true;
    }
    return false;
}

static bool pid_matches(const struct filter *filter, const struct event *event)
{
    vec_each(pid, &filter->pids)
        if (*pid == event->pid || *pid == event->tid)
            return true;
    return false;
}

static bool matches(const struct filter *filter, const struct event *event)
{
    return (!filter->options->types.count ||
            (event->type < EVENT_TYPE_LIMIT && filter->types[event->type])) &&
           event->time >= filter->from && event->time <= filter->to &&
           (!filter->pids.count || pid_matches(filter, event)) &&
           (!filter->paths.count || path_matches(filter, event));
}

/* A relative pattern starts where claims' do. */
static void place_paths(struct filter *filter, const char *directory)
{
    globs_cleanup(&filter->paths);
    globs_add_typed(&filter->paths, directory, &filter->options->paths);
    bool includes = false;
    vec_each(glob, &filter->paths)
        includes |= !glob->exclude;
    if (filter->paths.count && !includes)
        globs_add(&filter->paths, "/", "/");
}

static int take(struct sink *sink, const struct event *event)
{
    struct filter *filter = CONTAINER_OF(sink, struct filter, sink);
    if (!filter->started && event->time) {
        filter->from = filter->options->since ? moment_resolve(filter->since, event->time) : INT64_MIN;
        filter->to = filter->options->until ? moment_resolve(filter->until, event->time) : INT64_MAX;
        filter->started = true;
    }
    if (event->type == EVENT_RUN)
        place_paths(filter, event->run.directory);
    if ((filter->keep_meta && event_has_class(event, EVENT_CLASS_META)) || matches(filter, event))
        return filter->next->take(filter->next, event);
    unsigned aspects = schema_of(event->type) ? schemas[event->type].aspects : ASPECT_ALL;
    if (!filter->keep_meta || !(aspects & ~filter->dropped))
        return 0;
    filter->dropped |= aspects;
    return sink_blind(filter->next,
                      (struct blind_spot){.time = event->time,
                                          .affects = aspects,
                                          .reason = "the stream was filtered",
                                          .remedy = "judge the recording as it was before ks-cat",
                                          .dropped = true});
}

static void find_path_fields(struct filter *filter)
{
    for (size_t type = 0; type < EVENT_TYPE_LIMIT; type++) {
        size_t found = 0;
        for (size_t i = 0; i < schemas[type].field_count && found < LENGTH(filter->path_fields[0]); i++) {
            const char *name = schemas[type].fields[i].name;
            if (streq(name, "path") || streq(name, "to") || starts_with(name, "requested"))
                filter->path_fields[type][found++] = &schemas[type].fields[i];
        }
    }
}

static int parse_options(struct filter *filter, const struct filter_options *options)
{
    vec_each(list, &options->types) {
        AUTO_FREE char *names = xstrdup(*list);
        for (char *rest = names, *name; (name = strsep(&rest, ","));) {
            int type = schema_find(name);
            if (type < 0)
                return fail_in("--type");
            filter->types[type] = true;
        }
    }
    vec_each(text, &options->pids) {
        int64_t pid;
        if (parse_number(*text, &pid) < 0 || !pid || pid > UINT32_MAX)
            return fail("--pid: '%s' is not a process id", *text);
        vec_push(&filter->pids, (uint32_t)pid);
    }
    if (options->since && moment_parse(options->since, &filter->since) < 0)
        return fail_in("--since");
    return options->until && moment_parse(options->until, &filter->until) < 0 ? fail_in("--until") : 0;
}

struct filter *filter_new(const struct filter_options *options, bool keep_meta, struct sink *next)
{
    AUTO(filter) struct filter *filter = NEW(struct filter);
    *filter = (struct filter){.sink = {take},
                              .next = next,
                              .options = options,
                              .keep_meta = keep_meta,
                              .from = INT64_MIN,
                              .to = INT64_MAX};
    find_path_fields(filter);
    place_paths(filter, "/");
    return parse_options(filter, options) < 0 ? NULL : TAKE(filter);
}

struct sink *filter_sink(struct filter *filter)
{
    return &filter->sink;
}

void filter_free(struct filter *filter)
{
    if (!filter)
        return;
    globs_cleanup(&filter->paths);
    free(filter->pids.at);
    free(filter);
}
