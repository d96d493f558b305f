#include "collect/record/tracker/tracker.h"

#include <errno.h>
#include <signal.h>

#include "base/host.h"

#define BLIND_REASON_LIMIT 1000

/* For which processes one reason has been given. */
struct reported {
    unsigned affects;
    uint32_t pids[4];
    size_t count;
};

struct tracker *tracker_new(struct timeline *timeline)
{
    struct tracker *tracker = NEW(struct tracker);
    tracker->timeline = timeline;
    tracker->resolver = resolver_new();
    tracker->views = views_new();
    tracker->began = host_now();
    return tracker;
}

void tracker_emit(struct tracker *tracker, struct event *event)
{
    if (screen_for_jail(tracker, event))
        timeline_add(tracker->timeline, event);
}

void tracker_blind(struct tracker *tracker, const struct call *call, unsigned affects, const char *remedy,
                   const char *format, ...)
{
    AUTO(buf) struct buf reason = {0};
    va_list arguments;
    va_start(arguments, format);
    buf_vprintf(&reason, format, arguments);
    va_end(arguments);

    /* Past the limit, one report for each set of aspects keeps the verdicts right. */
    bool many = tracker->reported.entries.count > BLIND_REASON_LIMIT;
    struct reported *reported =
        map_make(&tracker->reported, many ? KEY(affects) : buf_bytes(&reason), sizeof(*reported));
    if (affects & ~reported->affects)
        *reported = (struct reported){.affects = reported->affects | affects};

    /* A trusted daemon's blind spot must not stand in for another process's, so each of the first few
     * processes gets its own, and one without a pid stands for the rest. */
    for (size_t i = 0; i < reported->count; i++)
        if (reported->pids[i] == call->pid || !reported->pids[i])
            return;
    uint32_t pid = reported->count + 1 < LENGTH(reported->pids) ? call->pid : 0;
    reported->pids[reported->count++] = pid;
    sink_blind(timeline_sink(tracker->timeline), (struct blind_spot){.time = call->time,
                                                                     .pid = pid,
                                                                     .affects = reported->affects,
                                                                     .reason = buf_text(&reason),
                                                                     .remedy = remedy});
}

/* The kernel reuses a closed file's address, which bounds this table without our seeing every close. */
struct handle *tracker_open_file(struct tracker *tracker, const struct object *object, bool fresh)
{
    if (!object->key)
        return NULL;

    struct handle *handle = map_make(&tracker->handles, KEY(object->key), sizeof(*handle));
    if (fresh || !handle->number || handle->inode != object->inode) {
        free(handle->requested);
        *handle = (struct handle){.number = ++tracker->handle_count, .inode = object->inode};
    }
    return handle;
}

uint64_t tracker_handle(struct tracker *tracker, const struct object *object, bool fresh)
{
    const struct handle *handle = tracker_open_file(tracker, object, fresh);
    return handle ? handle->number : 0;
}

const char *tracker_requested(struct tracker *tracker, const struct object *object)
{
    const struct handle *handle = tracker_open_file(tracker, object, false);
    return handle && handle->requested ? handle->requested : "";
}

static void free_handle(void *handle)
{
    free(((struct handle *)handle)->requested);
    free(handle);
}

void tracker_count(struct tracker *tracker, const char *name, uint64_t calls, uint64_t errors)
{
    struct call_count *count = map_make(&tracker->counts, bytes_of(name), sizeof(*count));
    count->calls += calls;
    count->errors += errors;
}

static int by_calls(const void *left, const void *right)
{
    const struct syscall_fields *a = left, *b = right;
    return COMPARE(b->calls, a->calls) ?: strcmp(a->name, b->name);
}

void tracker_finish(struct tracker *tracker, int64_t time)
{
    VEC(struct syscall_fields) all = {0};
    report_unconfirmed(tracker);
    report_served_fifos(tracker, time);
    map_each(entry, &tracker->counts) {
        const struct call_count *count = entry->value;
        vec_push(&all,
                 (struct syscall_fields){.name = entry->key, .calls = count->calls, .errors = count->errors});
    }
    vec_sort(&all, by_calls);
    vec_each(count, &all)
        tracker_emit(tracker, &(struct event){.type = EVENT_SYSCALL, .time = time, .syscall = *count});
    free(all.at);
}

void tracker_members(const struct tracker *tracker, pids *members)
{
    /* One that ended while it was being adopted, or whose exit was lost, is still in the table. */
    map_each(entry, &tracker->processes)
        if (kill(*(const pid_t *)entry->key, 0) == 0 || errno != ESRCH)
            vec_push(members, *(const pid_t *)entry->key);
}

void tracker_free(struct tracker *tracker)
{
    if (!tracker)
        return;
    resolver_free(tracker->resolver);
    views_free(tracker->views);
    map_cleanup(&tracker->requests);
    map_cleanup(&tracker->counts);
    map_cleanup(&tracker->denials);
    map_cleanup(&tracker->reachable);
    free(tracker->ever);
    map_clear(&tracker->handles, free_handle);
    volumes_cleanup(&tracker->volumes);
    map_cleanup(&tracker->daemons);
    map_cleanup(&tracker->fifos);
    map_cleanup(&tracker->core_files);
    map_clear(&tracker->threads, free_thread);
    map_clear(&tracker->processes, free_process);
    binaries_cleanup(&tracker->binaries);
    map_cleanup(&tracker->listeners);
    map_cleanup(&tracker->reported);
    vec_each(mapping, &tracker->latent)
        free(mapping->event);
    free(tracker->latent.at);
    for (size_t i = 0; i < LENGTH(tracker->paths); i++) {
        buf_cleanup(&tracker->paths[i]);
        buf_cleanup(&tracker->requested[i]);
        translation_cleanup(&tracker->translations[i]);
        translation_cleanup(&tracker->translated_requests[i]);
    }
    buf_cleanup(&tracker->scratch);
    free(tracker);
}
