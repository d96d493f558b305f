/*
 * Ending an honest run is worse than missing a stall, which --timeout still catches. So whatever might be
 * work counts as progress. Only what a polling loop does is left out: running a command or reading a part of
 * a file for a second time, and the little CPU time that timers and idle runtimes use.
 */
#include "collect/hang/progress.h"

#include <unistd.h>

#include "base/host.h"
#include "base/units.h"
#include "collect/hang/blocked_call.h"
#include "evidence/stream/change.h"

/* More than this share of one CPU is progress. */
#define BUSY_PERCENT 5
#define BUSY_MINIMUM (20 * MILLISECOND)
#define SEEN_LIMIT 100000
#define THREAD_LIMIT 64
/* Fields of /proc/PID/stat. */
#define STAT_CUTIME 16
#define STAT_CSTIME 17

static bool is_new(struct progress *progress, struct bytes what, uint64_t offset)
{
    uint64_t key[] = {hash_bytes_stable(what), offset};

    if (progress->seen.entries.count == SEEN_LIMIT)
        set_cleanup(&progress->seen);
    return set_add(&progress->seen, KEY(key));
}

static bool carries_data(const struct read_fields *transfer)
{
    enum file_kind kind = file_kind_of(transfer->kind);
    return transfer->bytes && kind != FILE_KIND_NULL && kind != FILE_KIND_ANONYMOUS;
}

static bool is_progress(struct progress *progress, const struct event *event)
{
    switch (event->type) {
    case EVENT_OUTPUT:
        return true;
    case EVENT_EXEC:
        return is_new(progress, event->exec.argv, 0);
    case EVENT_READ:
        if (file_kind_of(event->read.kind) != FILE_KIND_FILE)
            return carries_data(&event->read);
        return event->read.bytes && is_new(progress, bytes_of(event->read.path), event->read.offset);
    case EVENT_WRITE:
        return carries_data(&event->write);
    case EVENT_SEND:
        return event->send.bytes;
    case EVENT_RECEIVE:
        return event->receive.bytes;
    case EVENT_PACKET:
        return event->packet.bytes;
    case EVENT_LOST:
        return true;
    default:
        return event_change(event).path != NULL;
    }
}

void progress_observe(struct progress *progress, const struct event *event)
{
    if (is_progress(progress, event))
        progress->last = MAX(progress->last, event->time);
}

/* With that of the children that it has waited for, which /proc gives only in whole ticks. */
static int64_t read_cpu_time(pid_t pid)
{
    AUTO(buf) struct buf stat = {0};

    process_read(pid, "stat", &stat);
    uint64_t ticks =
        process_stat_field(buf_text(&stat), STAT_CUTIME) + process_stat_field(buf_text(&stat), STAT_CSTIME);
    return MAX(process_cpu_time(pid), 0) + (int64_t)ticks * (SECOND / sysconf(_SC_CLK_TCK));
}

/* One call can go on for long, as when a large buffer is sent to a slow peer, and it has no event until it
 * returns. But its thread wakes for each part. */
static void poll_transfers(struct progress *progress, pid_t pid, struct map *latest)
{
    AUTO(pids) pids threads = {0};

    process_threads(pid, &threads);
    for (size_t i = 0; i < MIN(threads.count, THREAD_LIMIT); i++) {
        AUTO(blocked_call) struct blocked_call call;
        AUTO(buf) struct buf status = {0};

        blocked_call_read(&call, pid, threads.at[i], -1);
        if (call.shape != SHAPE_TRANSFER || starts_with(call.name, "accept") ||
            process_read(call.tid, "status", &status) < 0)
            continue;

        const uint64_t *before = map_get(&progress->transfers, KEY(call.tid));
        uint64_t *switches = map_make(latest, KEY(call.tid), sizeof(*switches));

        *switches = process_figure(buf_text(&status), "\nvoluntary_ctxt_switches:");
        if (before && *before != *switches)
            progress->last = host_now();
    }
}

void progress_poll(struct progress *progress, const pids *members, int64_t window)
{
    struct map latest = {0}, transfers = {0};
    int64_t now = host_now();

    vec_each(pid, members) {
        const int64_t *before = map_get(&progress->cpu_times, KEY(*pid));
        int64_t *used = map_make(&latest, KEY(*pid), sizeof(*used));

        *used = read_cpu_time(*pid);
        progress->window_cpu_time += MAX(*used - (before ? *before : 0), 0);
        if (!before || *before != *used)
            poll_transfers(progress, *pid, &transfers);
    }
    map_cleanup(&progress->cpu_times);
    progress->cpu_times = latest;
    map_cleanup(&progress->transfers);
    progress->transfers = transfers;
    progress->polled_at = now;

    /* The window begins anew after any progress. */
    if (progress->window_cpu_time > MAX(window / 100 * BUSY_PERCENT, BUSY_MINIMUM))
        progress->last = now;
    if (progress->last > progress->window_began) {
        progress->window_began = progress->last;
        progress->window_cpu_time = 0;
    }
}

void progress_cleanup(struct progress *progress)
{
    set_cleanup(&progress->seen);
    map_cleanup(&progress->transfers);
    map_cleanup(&progress->cpu_times);
}
