/*
 * Samples the resident size of each process. Touching memory makes no system call, so this is the one thing
 * that the recorder polls.
 *
 * RSS is cheap to read, but counts a shared page once for each process. PSS divides it among them, and costs
 * a walk of the page tables. So the two are read at separate rates, and PSS only where it can matter.
 */
#include <time.h>
#include <unistd.h>

#include "base/file.h"
#include "base/host.h"
#include "collect/record/tracker/state.h"

#define SHORTEST_INTERVAL (20 * MILLISECOND)
#define LONGEST_RSS_INTERVAL SECOND
/* Each kind of reading waits this many times as long as it took, so that it uses about 0.5% of a core. */
#define IDLE_FACTOR 200
/* Below this total, counting shared pages twice is too small an error to be worth reading PSS. */
#define PSS_THRESHOLD (8 * MIB)

struct rss_sample {
    pid_t pid;
    uint64_t resident;
    bool has_run; /* since the last sample */
};

typedef VEC(struct rss_sample) rss_samples;

static struct rss_sample read_rss(pid_t pid, struct process_memory *memory)
{
    AUTO(buf) struct buf statm = {0};
    struct rss_sample sample = {.pid = pid};
    if (memory->shared || process_read(pid, "statm", &statm) < 0)
        return sample;

    /* The second field is the number of resident pages. */
    const char *second_field = strchrnul(buf_text(&statm), ' ');
    sample.resident = strtoull(second_field, NULL, 10) * (uint64_t)getpagesize();

    struct timespec used = {0};
    clockid_t clock;
    if (clock_getcpuclockid(pid, &clock) == 0)
        clock_gettime(clock, &used);

    uint64_t cpu_time = (uint64_t)file_time(used);
    sample.has_run = cpu_time != memory->cpu_time;
    memory->cpu_time = cpu_time;
    return sample;
}

static uint64_t read_pss(pid_t pid)
{
    AUTO(buf) struct buf text = {0};

    process_read(pid, "smaps_rollup", &text);
    return process_figure(buf_text(&text), "\nPss:") * KIB;
}

static void report_samples(struct tracker *tracker, const rss_samples *samples, int64_t time, bool with_pss)
{
    uint64_t total_pss = 0;

    vec_each(sample, samples) {
        struct event event = {.type = EVENT_RESIDENT, .pid = sample->pid, .time = time};
        event.resident.resident = sample->resident;
        event.resident.share = with_pss ? read_pss(sample->pid) : 0;

        total_pss += event.resident.share;
        if (sample->has_run || event.resident.share)
            tracker_emit(tracker, &event);
    }

    if (total_pss) {
        struct event event = {.type = EVENT_USAGE, .time = time};
        event.usage.bytes = total_pss;
        event.usage.processes = samples->count;
        tracker_emit(tracker, &event);
    }
}

void tracker_sample_memory(struct tracker *tracker)
{
    rss_samples samples = {0};
    uint64_t total_rss = 0;
    int64_t start = host_now();
    if (start < tracker->sampler.next_rss)
        return;

    map_each(entry, &tracker->processes) {
        struct tracked_process *process = entry->value;
        struct rss_sample sample = read_rss(*(const pid_t *)entry->key, &process->memory);

        total_rss += sample.resident;
        tracker->sampler.pss_stale |= sample.has_run;
        if (sample.resident)
            vec_push(&samples, sample);
    }

    int64_t rss_end = host_now();
    int64_t interval = MIN((rss_end - start) * IDLE_FACTOR, LONGEST_RSS_INTERVAL);
    tracker->sampler.next_rss = rss_end + MAX(interval, SHORTEST_INTERVAL);

    bool with_pss = tracker->sampler.pss_stale && samples.count > 1 && total_rss > PSS_THRESHOLD &&
                    rss_end >= tracker->sampler.next_pss;
    report_samples(tracker, &samples, start, with_pss);
    if (with_pss) {
        int64_t pss_end = host_now();
        tracker->sampler.next_pss = pss_end + (pss_end - rss_end) * IDLE_FACTOR;
        tracker->sampler.pss_stale = false;
    }
    free(samples.at);
}
