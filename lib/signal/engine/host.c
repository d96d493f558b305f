/* Keeps the state of a host up to date with its telemetry. */
#include "signal/engine/host.h"

#include <math.h>
#include <stdio.h>

#include "base/error.h"
#include "base/units.h"

/* The time constants of the moving averages `recent` and `usual`. */
#define RECENT_TIME_CONSTANT (500 * MILLISECOND)
#define USUAL_TIME_CONSTANT (60 * SECOND)

/* A process that has exited is kept for this long, so that its load still counts towards its parent. */
#define EXITED_TIMEOUT (3 * SECOND)
/*
 * ks-watch repeats a process's `identity` event in each file of its history. If a process has had no event
 * for this long, we have missed its exit.
 */
#define SILENT_TIMEOUT (24 * HOUR)

/* Limits that keep damaged input from exhausting memory or overflowing the clock. */
#define HOST_LIMIT 10000
#define INTERVAL_EVENT_LIMIT 10000
#define SHORTEST_INTERVAL MILLISECOND
#define LONGEST_INTERVAL (24 * HOUR)

/* With no major faults and at most so many minor ones in an interval, a process's memory counts for less. */
#define IDLE_MINOR_FAULTS 16
#define IDLE_MEMORY_WEIGHT 0.1

/* A little under a second, so that jitter in the intervals does not put a sample off by a whole one. */
#define FREE_SAMPLE_SPACING (900 * MILLISECOND)

static void free_process(void *value)
{
    struct host_process *process = value;
    if (!process)
        return;

    free(process->identity);
    free(process->load);
    free(process);
}

void *host_of(struct map *hosts, const struct event *event, size_t size)
{
    /* `host` is the first field of every telemetry event, so any member of the union gives it. */
    const char *name = event->pulse.host;

    if (hosts->entries.count >= HOST_LIMIT && !map_get(hosts, bytes_of(name))) {
        error_set(0, "the input has more than %d hosts", HOST_LIMIT);
        return NULL;
    }

    struct host *host = map_make(hosts, bytes_of(name), size);
    if (!host->name)
        host->name = xstrdup(name);
    return host;
}

struct host_process *host_find_process(const struct host *host, uint64_t pid)
{
    uint32_t key = (uint32_t)pid;

    return map_get(&host->processes, KEY(key));
}

static struct host_process *on_identity(struct host *host, const struct event *event)
{
    struct host_process *process = host_find_process(host, event->pid);
    bool pid_reused = process && host_process_identity(process)->started != event->identity.started;

    if (pid_reused)
        free_process(map_remove(&host->processes, KEY(event->pid)));

    process = map_make(&host->processes, KEY(event->pid), sizeof(*process));
    event_keep(&process->identity, event);
    process->last_event_at = host->clock;
    return process;
}

static void on_load(struct host *host, const struct event *event)
{
    const struct load_fields *load = &event->load;
    struct host_process *process = host_find_process(host, event->pid);

    /* If the input began after the process's `identity` event, make one from what we know. */
    if (!process) {
        struct event identity = {.type = EVENT_IDENTITY, .pid = event->pid, .identity = {.name = load->name}};

        process = on_identity(host, &identity);
    }

    event_keep(&process->load, event);
    process->last_event_at = host->clock;
    /* The clock is 0 in the first interval, and that would mean that it has not exited. */
    process->gone_at = load->gone ? host->clock + 1 : 0;

    /* A level that the event leaves out keeps its previous value. */
    process->resident = load->resident ?: process->resident;
    process->fds = load->fds ?: process->fds;
    process->fd_limit = load->fd_limit ?: process->fd_limit;
    if (*load->peer)
        snprintf(process->peer, sizeof(process->peer), "%s", load->peer);
}

static void on_filesystem(struct host *host, const struct filesystem_fields *filesystem)
{
    struct volume *volume = map_make(&host->volumes, bytes_of(filesystem->path), sizeof(*volume));
    uint64_t size_change = MAX(volume->size, filesystem->size) - MIN(volume->size, filesystem->size);

    /* The samples no longer apply if it has been resized, or another file system has been mounted there. */
    if (size_change > volume->size / 10)
        volume->sample_count = 0;

    volume->size = filesystem->size;
    volume->free = MIN(filesystem->free, volume->size);
}

void host_observe(struct host *host, const struct event *event)
{
    switch (event->type) {
    case EVENT_IDENTITY:
        on_identity(host, event);
        break;
    case EVENT_LOAD:
        on_load(host, event);
        break;
    case EVENT_FILESYSTEM:
        on_filesystem(host, &event->filesystem);
        break;
    default:
        if (host->current.count < INTERVAL_EVENT_LIMIT)
            vec_push(&host->current, event_clone(event));
    }
}

void host_process_amounts(const struct host_process *process, int64_t interval, double amounts[METRIC_COUNT])
{
    static const struct load_fields idle;
    const struct load_fields *load = process->load ? &process->load->load : &idle;
    double seconds = (double)interval / SECOND;
    double waited = load->niced ? 0 : (double)load->waited;
    bool faulting = load->faults || load->minor > IDLE_MINOR_FAULTS;

    amounts[METRIC_NONE] = 0;
    amounts[METRIC_DEMAND] = (double)load->cpu + waited;
    amounts[METRIC_RUNNING] = (double)load->cpu;
    amounts[METRIC_WAITING] = waited;
    amounts[METRIC_BLOCKING] = (double)load->blocked;
    amounts[METRIC_SWITCHES] = (double)load->switches;
    amounts[METRIC_FORKS] = (double)load->forks;
    amounts[METRIC_DISK] = (double)load->read + (double)load->written;
    amounts[METRIC_WRITING] = (double)(load->written ?: load->offered);
    amounts[METRIC_FAULTS] = (double)load->faults;
    amounts[METRIC_MEMORY] = (double)process->resident * seconds * (faulting ? 1 : IDLE_MEMORY_WEIGHT);
    amounts[METRIC_RETRANSMITS] = (double)load->retransmits;
    amounts[METRIC_SEGMENTS] = (double)load->segments;
    amounts[METRIC_PORTS] = (double)load->no_port;
}

static void update_averages(struct host_process *process, int64_t interval)
{
    double seconds = (double)interval / SECOND;
    double recent_weight = 1 - exp(-(double)interval / RECENT_TIME_CONSTANT);
    double usual_weight = 1 - exp(-(double)interval / USUAL_TIME_CONSTANT);
    double amounts[METRIC_COUNT];

    host_process_amounts(process, interval, amounts);
    for (size_t i = 0; i < METRIC_COUNT; i++) {
        double rate = amounts[i] / seconds;

        process->recent[i] += (rate - process->recent[i]) * recent_weight;
        process->usual[i] += (rate - process->usual[i]) * usual_weight;
    }
}

static bool has_expired(const struct host *host, const struct host_process *process)
{
    if (process->gone_at)
        return !process->load && host->clock - process->gone_at > EXITED_TIMEOUT;
    return host->clock - process->last_event_at > SILENT_TIMEOUT;
}

static void update_processes(struct host *host)
{
    /* The loop runs backwards because it removes entries. */
    for (size_t i = host->processes.entries.count; i--;) {
        struct host_process *process = host->processes.entries.at[i].value;
        uint32_t pid = process->identity->pid;

        update_averages(process, host->pulse.interval);
        if (has_expired(host, process))
            free_process(map_remove(&host->processes, KEY(pid)));
    }
}

/* What grew during a gap would look like fast growth. */
static void reset_growth_histories(struct host *host)
{
    map_each(entry, &host->processes) {
        struct host_process *process = entry->value;

        process->memory_growth = (struct growth_history){0};
        process->fd_growth = (struct growth_history){0};
    }

    map_each(entry, &host->volumes) {
        struct volume *volume = entry->value;

        volume->sample_count = 0;
    }
}

static void sample_volumes(struct host *host)
{
    if (host->clock - host->volumes_sampled_at < FREE_SAMPLE_SPACING)
        return;

    host->volumes_sampled_at = host->clock;
    map_each(entry, &host->volumes) {
        struct volume *volume = entry->value;
        uint64_t *samples = volume->free_samples;

        memmove(samples + 1, samples, (FREE_SAMPLES - 1) * sizeof(*samples));
        samples[0] = volume->free;
        if (volume->sample_count < FREE_SAMPLES)
            volume->sample_count++;
    }
}

bool host_end_interval(struct host *host, const struct event *pulse)
{
    int64_t interval = MAX(SHORTEST_INTERVAL, MIN(pulse->pulse.interval, LONGEST_INTERVAL));
    int64_t elapsed = time_between(host->time, pulse->time);
    bool contiguous = elapsed >= interval / 2 && elapsed <= interval + interval / 2;

    /* The copy must not keep the event's strings, which are borrowed. Detectors divide by the two numbers. */
    host->pulse = pulse->pulse;
    host->pulse.host = host->name;
    host->pulse.boot_id = "";
    host->pulse.interval = interval;
    host->pulse.cpus = MAX(host->pulse.cpus, 1);

    host->time = pulse->time;
    host->clock += interval;

    update_processes(host);
    if (!contiguous)
        reset_growth_histories(host);
    sample_volumes(host);
    return contiguous;
}

void host_begin_interval(struct host *host)
{
    events_cleanup(&host->current);

    map_each(entry, &host->processes) {
        struct host_process *process = entry->value;

        free(TAKE(process->load));
    }
}

void host_cleanup(struct host *host)
{
    free(host->name);
    map_clear(&host->processes, free_process);
    map_cleanup(&host->volumes);
    events_cleanup(&host->current);
    map_cleanup(&host->crashes);
}
