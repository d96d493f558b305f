/* Selects events by type, path, process and time, for ks-cat and the tools of the agent. */
#include "evidence/filter.h"

#include "base/error.h"
#include "base/glob.h"
#include "base/units.h"
#include "evidence/time_arg.h"

#define MAX_PATH_FIELDS 4

struct filter {
    struct sink sink, *next;
    const struct filter_options *options;
    bool keep_meta;
    bool started; /* the first event has fixed `from` and `to` */
    bool types[EVENT_TYPE_LIMIT];
    const struct field
        *path_fields[EVENT_TYPE_LIMIT][MAX_PATH_FIELDS]; /* the fields that `paths` is tried on */
    globs paths;
    VEC(uint32_t) pids;
    struct time_arg since, until;
    int64_t from, to;         /* `since` and `until` as dates */
    unsigned dropped_aspects; /* those that a `blind` event has been emitted for */
};

static bool path_matches(const struct filter *filter, const struct event *event)
{
    for (size_t i = 0; event->type < EVENT_TYPE_LIMIT && i < MAX_PATH_FIELDS; i++) {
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

static bool type_matches(const struct filter *filter, const struct event *event)
{
    return event->type < EVENT_TYPE_LIMIT && filter->types[event->type];
}

static bool matches(const struct filter *filter, const struct event *event)
{
    if (filter->options->types.count && !type_matches(filter, event))
        return false;
    if (event->time < filter->from || event->time > filter->to)
        return false;
    if (filter->pids.count && !pid_matches(filter, event))
        return false;
    return !filter->paths.count || path_matches(filter, event);
}

/* A relative pattern starts at `directory`, which is that of the recorded command, as in a claim. */
static void compile_path_patterns(struct filter *filter, const char *directory)
{
    globs_cleanup(&filter->paths);
    globs_add_typed(&filter->paths, directory, &filter->options->paths);

    /* Exclusions alone mean everything else. */
    bool includes = false;
    vec_each(glob, &filter->paths)
        includes |= !glob->exclude;
    if (filter->paths.count && !includes)
        globs_add(&filter->paths, "/", "/");
}

/* Emits a `blind` event if `event` is the first dropped one of any of its aspects. */
static int report_dropped(struct filter *filter, const struct event *event)
{
    unsigned aspects = schema_of(event->type) ? schemas[event->type].aspects : ASPECT_ALL;
    if (!(aspects & ~filter->dropped_aspects))
        return 0;

    filter->dropped_aspects |= aspects;
    return sink_blind(filter->next,
                      (struct blind_spot){.time = event->time,
                                          .affects = aspects,
                                          .reason = "the stream was filtered",
                                          .remedy = "judge the recording as it was before ks-cat",
                                          .dropped = true});
}

static int take_event(struct sink *sink, const struct event *event)
{
    struct filter *filter = CONTAINER_OF(sink, struct filter, sink);
    if (!filter->started && event->time) {
        filter->from = filter->options->since ? time_arg_resolve(filter->since, event->time) : INT64_MIN;
        filter->to = filter->options->until ? time_arg_resolve(filter->until, event->time) : INT64_MAX;
        filter->started = true;
    }
    if (event->type == EVENT_RUN)
        compile_path_patterns(filter, event->run.directory);

    if ((filter->keep_meta && event_has_class(event, EVENT_CLASS_META)) || matches(filter, event))
        return filter->next->take(filter->next, event);
    return filter->keep_meta ? report_dropped(filter, event) : 0;
}

static void find_path_fields(struct filter *filter)
{
    for (size_t type = 0; type < EVENT_TYPE_LIMIT; type++) {
        size_t found = 0;
        for (size_t i = 0; i < schemas[type].field_count && found < MAX_PATH_FIELDS; i++) {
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

    if (options->since && time_arg_parse(options->since, &filter->since) < 0)
        return fail_in("--since");
    if (options->until && time_arg_parse(options->until, &filter->until) < 0)
        return fail_in("--until");
    return 0;
}

struct filter *filter_new(const struct filter_options *options, bool keep_meta, struct sink *next)
{
    AUTO(filter) struct filter *filter = NEW(struct filter);
    *filter = (struct filter){.sink = {take_event},
                              .next = next,
                              .options = options,
                              .keep_meta = keep_meta,
                              .from = INT64_MIN,
                              .to = INT64_MAX};
    find_path_fields(filter);
    compile_path_patterns(filter, "/");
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
