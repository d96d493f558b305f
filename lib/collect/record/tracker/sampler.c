/* Resident sizes over time. Touching memory makes no system call, so this is the one thing that is polled. */
#include "collect/record/tracker/tracker.h"

#include <time.h>
#include <unistd.h>

#include "base/file.h"
#include "base/host.h"
#include "base/units.h"

#define SAMPLE_INTERVAL (20 * MILLISECOND)
/* Each kind of look waits this many times its own cost, so that it takes about 0.5% of a core at any scale.
 */
#define REST_FACTOR 200
/* Below this, counting shared pages twice changes no verdict that anyone asks for. */
#define SHARE_THRESHOLD (8 * MIB)

struct reading {
    pid_t pid;
    uint64_t resident;
    bool active;
};

static bool read_numbers(pid_t pid, const char *name, uint64_t numbers[2])
{
    AUTO(buf) struct buf text = {0};
    char *rest;
    if (process_read(pid, name, &text) < 0)
        return false;
    numbers[0] = strtoull(buf_text(&text), &rest, 10);
    numbers[1] = strtoull(rest, NULL, 10);
    return true;
}

static struct reading read_process(pid_t pid, struct process *process)
{
    uint64_t pages[2] = {0};
    struct timespec used = {0};
    clockid_t clock;
    if (process->borrowing || !read_numbers(pid, "statm", pages))
        return (struct reading){.pid = pid};
    if (clock_getcpuclockid(pid, &clock) == 0)
        clock_gettime(clock, &used);
    uint64_t run = (uint64_t)file_time(used);
    struct reading reading = {
        .pid = pid, .resident = pages[1] * (uint64_t)getpagesize(), .active = run != process->last_run};
    process->last_run = run;
    return reading;
}

/* This walks the process's page tables, so it costs in proportion to its memory. */
static uint64_t read_share(pid_t pid)
{
    AUTO(buf) struct buf text = {0};
    process_read(pid, "smaps_rollup", &text);
    return process_figure(buf_text(&text), "\nPss:") * KIB;
}

void sample_memory(struct tracker *tracker)
{
    VEC(struct reading) readings = {0};
    int64_t start = host_now();
    uint64_t total = 0, shares = 0;
    bool any_active = false;
    if (start < tracker->next_sample)
        return;
    map_each(entry, &tracker->processes) {
        struct reading reading = read_process(*(const pid_t *)entry->key, entry->value);
        total += reading.resident;
        any_active |= reading.active;
        if (reading.resident)
            vec_push(&readings, reading);
    }
    int64_t listed = host_now();
    tracker->next_sample = listed + MAX(SAMPLE_INTERVAL, MIN((listed - start) * REST_FACTOR, SECOND));
    tracker->shares_stale |= any_active;
    bool with_shares = tracker->shares_stale && readings.count > 1 && total > SHARE_THRESHOLD &&
                       listed >= tracker->next_shares;
    vec_each(reading, &readings) {
        struct event event = {
            .type = EVENT_RESIDENT,
            .pid = reading->pid,
            .time = start,
            .resident = {.resident = reading->resident, .share = with_shares ? read_share(reading->pid) : 0}};
        shares += event.resident.share;
        if (reading->active || event.resident.share)
            tracker_emit(tracker, &event);
    }
    if (shares)
        tracker_emit(tracker, &(struct event){.type = EVENT_USAGE,
                                              .time = start,
                                              .usage = {.bytes = shares, .processes = readings.count}});
    if (with_shares) {
        tracker->next_shares = host_now() + (host_now() - listed) * REST_FACTOR;
        tracker->shares_stale = false;
    }
    free(readings.at);
}
