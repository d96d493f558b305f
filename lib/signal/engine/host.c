#include "signal/engine/host.h"

#include <math.h>
#include <stdio.h>

#include "base/error.h"
#include "base/units.h"

#define RECENT (500 * MILLISECOND)
#define HABITUAL (60 * SECOND)
/* One that has ended still counts towards its family for a moment. */
#define AFTERLIFE (3 * SECOND)
/* The watcher names a process again in each stream of its history, and one that is silent for longer has been
 * missed. */
#define FORGOTTEN (SECOND * 24 * 60 * 60)
#define CURRENT_LIMIT 10000
#define HOST_LIMIT 10000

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
    const char *name = event->pulse.host; /* it comes first in all of them */
    if (hosts->entries.count >= HOST_LIMIT && !map_get(hosts, bytes_of(name))) {
        error_set(0, "the input has more than %d hosts", HOST_LIMIT);
        return NULL;
    }
    struct host *host = map_make(hosts, bytes_of(name), size);
    host->name = host->name ?: xstrdup(name);
    return host;
}

struct host_process *host_find_process(const struct host *host, uint64_t pid)
{
    uint32_t key = (uint32_t)pid;
    return map_get(&host->processes, KEY(key));
}

static void identify(struct host *host, const struct event *event)
{
    struct host_process *process = host_find_process(host, event->pid);
    if (process && process->identity->identity.started != event->identity.started)
        free_process(map_remove(&host->processes, KEY(event->pid)));
    process = map_make(&host->processes, KEY(event->pid), sizeof(*process));
    event_keep(&process->identity, event);
    process->heard_at = host->clock;
}

static void take_load(struct host *host, const struct event *event)
{
    const struct load_fields *load = &event->load;
    if (!host_find_process(host, event->pid)) /* the stream began after it was named */
        identify(host, &(struct event){
                           .type = EVENT_IDENTITY, .pid = event->pid, .identity = {.name = load->name}});
    struct host_process *process = host_find_process(host, event->pid);
    event_keep(&process->load, event);
    process->heard_at = host->clock;
    process->resident = load->resident ?: process->resident;
    process->fds = load->fds ?: process->fds;
    process->fd_limit = load->fd_limit ?: process->fd_limit;
    process->gone_at = load->gone ? host->clock + 1 : 0;
    if (*load->peer)
        snprintf(process->peer, sizeof(process->peer), "%s", load->peer);
}

void host_observe(struct host *host, const struct event *event)
{
    if (event->type == EVENT_IDENTITY) {
        identify(host, event);
    } else if (event->type == EVENT_LOAD) {
        take_load(host, event);
    } else if (event->type == EVENT_FILESYSTEM) {
        struct volume *volume = map_make(&host->volumes, bytes_of(event->filesystem.path), sizeof(*volume));
        /* Another file system has been mounted there, or this one resized. */
        if (MAX(volume->size, event->filesystem.size) - MIN(volume->size, event->filesystem.size) >
            volume->size / 10)
            volume->count = 0;
        volume->size = event->filesystem.size;
        volume->free = MIN(event->filesystem.free, volume->size);
    } else if (host->current.count < CURRENT_LIMIT) {
        vec_push(&host->current, event_clone(event));
    }
}

void host_process_amounts(const struct host_process *process, int64_t interval, double amounts[METRIC_COUNT])
{
    static const struct load_fields idle;
    const struct load_fields *load = process->load ? &process->load->load : &idle;
    double seconds = (double)interval / SECOND, waited = load->niced ? 0 : (double)load->waited;
    const double borne[METRIC_COUNT] = {
        [METRIC_RUNNING] = (double)load->cpu,
        [METRIC_DEMAND] = (double)load->cpu + waited,
        [METRIC_WAITING] = waited,
        [METRIC_BLOCKING] = (double)load->blocked,
        [METRIC_SWITCHES] = (double)load->switches,
        [METRIC_FORKS] = (double)load->forks,
        [METRIC_DISK] = (double)load->read + (double)load->written,
        [METRIC_WRITING] = (double)(load->written ?: load->offered),
        [METRIC_FAULTS] = (double)load->faults,
        [METRIC_MEMORY] = (double)process->resident * seconds * (load->faults || load->minor > 16 ? 1 : 0.1),
        [METRIC_RETRANSMITS] = (double)load->retransmits,
        [METRIC_SEGMENTS] = (double)load->segments,
        [METRIC_PORTS] = (double)load->no_port,
    };
    memcpy(amounts, borne, sizeof(borne));
}

static void weigh(struct host_process *process, int64_t interval)
{
    double seconds = (double)interval / SECOND, recent = 1 - exp(-(double)interval / RECENT),
           habitual = 1 - exp(-(double)interval / HABITUAL), amounts[METRIC_COUNT];
    host_process_amounts(process, interval, amounts);
    for (size_t i = 0; i < METRIC_COUNT; i++) {
        process->now[i] += (amounts[i] / seconds - process->now[i]) * recent;
        process->usual[i] += (amounts[i] / seconds - process->usual[i]) * habitual;
    }
}

static void sample_volumes(struct host *host)
{
    if (host->clock - host->sampled_at < SECOND - SECOND / 10)
        return;
    host->sampled_at = host->clock;
    map_each(entry, &host->volumes) {
        struct volume *volume = entry->value;
        memmove(volume->earlier + 1, volume->earlier, sizeof(volume->earlier) - sizeof(*volume->earlier));
        volume->earlier[0] = volume->free;
        volume->count += volume->count < FREE_SAMPLES;
    }
}

bool host_beat(struct host *host, const struct event *pulse)
{
    int64_t interval = MAX(MILLISECOND, MIN(pulse->pulse.interval, FORGOTTEN)),
            passed = time_between(host->time, pulse->time);
    bool follows = passed >= interval / 2 && passed <= interval + interval / 2;
    host->pulse = pulse->pulse;
    host->pulse.host = host->name;
    host->pulse.boot_id = "";
    host->pulse.interval = interval;
    host->pulse.cpus = MAX(host->pulse.cpus, 1);
    host->time = pulse->time;
    host->clock += interval;
    for (size_t i = host->processes.entries.count; i--;) {
        struct host_process *process = host->processes.entries.at[i].value;
        uint32_t pid = process->identity->pid;
        weigh(process, interval);
        if (!follows)
            process->memory_climbs[0] = process->memory_climbs[1] = process->fd_climbs[0] =
                process->fd_climbs[1] = (struct climb){0};
        if (process->gone_at ? !process->load && host->clock - process->gone_at > AFTERLIFE
                             : host->clock - process->heard_at > FORGOTTEN)
            free_process(map_remove(&host->processes, KEY(pid)));
    }
    if (!follows)
        map_each(entry, &host->volumes)
            ((struct volume *)entry->value)->count = 0;
    sample_volumes(host);
    return follows;
}

void host_begin_interval(struct host *host)
{
    events_cleanup(&host->current);
    map_each(entry, &host->processes)
        free(TAKE(((struct host_process *)entry->value)->load));
}

void host_cleanup(struct host *host)
{
    free(host->name);
    map_clear(&host->processes, free_process);
    map_cleanup(&host->volumes);
    events_cleanup(&host->current);
    map_cleanup(&host->crashes);
}
