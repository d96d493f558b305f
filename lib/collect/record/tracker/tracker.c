/* The life of a tracker, and the dispatch of calls. tracker.h says what it is for. */
#include "collect/record/tracker/tracker.h"

#include "base/host.h"
#include "collect/record/tracker/async.h"
#include "collect/record/tracker/daemons.h"
#include "collect/record/tracker/paths.h"
#include "collect/record/tracker/printed.h"
#include "collect/record/tracker/state.h"
#include "collect/record/tracker/transfers.h"
#include "collect/record/tracker/volumes.h"

struct tracker *tracker_new(struct timeline *timeline, const struct tracker_options *options)
{
    struct tracker *tracker = NEW(struct tracker);

    tracker->timeline = timeline;
    tracker->offline = options->offline;
    tracker->translates_mounts = options->translates_mounts;
    tracker->symlinks = symlink_cache_new();
    tracker->views = mount_views_new();
    tracker->began = host_now();
    tracker->variables = options->variables;
    if (options->line_pattern)
        tracker->line_matcher = line_matcher_new(options->line_pattern);
    if (options->make_stage)
        tracker->stage = options->make_stage(timeline_sink(timeline), options->translates_mounts);
    return tracker;
}

void tracker_call(struct tracker *tracker, const struct call *call)
{
    call->syscall->report(tracker, call);
}

void tracker_count(struct tracker *tracker, const char *name, uint64_t calls, uint64_t errors)
{
    struct syscall_fields *count = map_make(&tracker->counts, bytes_of(name), sizeof(*count));

    count->calls += calls;
    count->errors += errors;
}

static int compare_most_called_first(const void *left, const void *right)
{
    const struct syscall_fields *a = left, *b = right;
    return COMPARE(b->calls, a->calls) ?: strcmp(a->name, b->name);
}

static void report_counts(struct tracker *tracker, int64_t time)
{
    VEC(struct syscall_fields) sorted = {0};

    map_each(entry, &tracker->counts) {
        struct syscall_fields *count = entry->value;
        count->name = entry->key;
        vec_push(&sorted, *count);
    }
    vec_sort(&sorted, compare_most_called_first);

    vec_each(count, &sorted)
        tracker_emit(tracker, &(struct event){.type = EVENT_SYSCALL, .time = time, .syscall = *count});
    free(sorted.at);
}

void tracker_finish(struct tracker *tracker, int64_t time)
{
    report_pending_aio(tracker);
    report_unread_fifos(tracker, time);
    report_counts(tracker, time);
}

void tracker_free(struct tracker *tracker)
{
    if (!tracker)
        return;

    if (tracker->stage)
        tracker->stage->release(tracker->stage);
    buf_cleanup(&tracker->scratch);
    line_matcher_free(tracker->line_matcher);

    map_clear(&tracker->processes, tracked_process_free);
    free(tracker->pids_seen);
    map_clear(&tracker->handles, handle_free);
    map_cleanup(&tracker->blind_reasons);
    map_cleanup(&tracker->counts);

    symlink_cache_free(tracker->symlinks);
    mount_views_free(tracker->views);
    for (size_t i = 0; i < LENGTH(tracker->path_buffers); i++)
        path_buffers_cleanup(&tracker->path_buffers[i]);
    volumes_cleanup(tracker);
    set_cleanup(&tracker->inputs);
    set_cleanup(&tracker->programs);
    free(tracker->first_directory);
    served_files_cleanup(&tracker->served);

    map_clear(&tracker->io_batches, io_batches_free);
    map_cleanup(&tracker->aio_requests);

    map_cleanup(&tracker->daemons);
    map_cleanup(&tracker->unix_listeners);
    map_cleanup(&tracker->fifos);

    binaries_cleanup(&tracker->binaries);
    map_cleanup(&tracker->core_files);
    vec_each(mapping, &tracker->latent_mappings)
        free(mapping->event);
    free(tracker->latent_mappings.at);

    free(tracker);
}
