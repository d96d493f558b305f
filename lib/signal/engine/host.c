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

static void free_actor(void *value)
{
    struct actor *actor = value;
    if (!actor)
        return;
    free(actor->identity);
    free(actor->load);
    free(actor);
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

struct actor *host_actor(const struct host *host, uint64_t pid)
{
    uint32_t key = (uint32_t)pid;
    return map_get(&host->actors, KEY(key));
}

static void identify(struct host *host, const struct event *event)
{
    struct actor *actor = host_actor(host, event->pid);
    if (actor && actor->identity->identity.started != event->identity.started)
        free_actor(map_remove(&host->actors, KEY(event->pid)));
    actor = map_make(&host->actors, KEY(event->pid), sizeof(*actor));
    event_keep(&actor->identity, event);
    actor->heard_at = host->clock;
}

static void take_load(struct host *host, const struct event *event)
{
    const struct load_fields *load = &event->load;
    if (!host_actor(host, event->pid)) /* the stream began after it was named */
        identify(host, &(struct event){EVENT_IDENTITY, event->pid, .identity = {.name = load->name}});
    struct actor *actor = host_actor(host, event->pid);
    event_keep(&actor->load, event);
    actor->heard_at = host->clock;
    actor->resident = load->resident ?: actor->resident;
    actor->fds = load->fds ?: actor->fds;
    actor->fd_limit = load->fd_limit ?: actor->fd_limit;
    actor->gone_at = load->gone ? host->clock + 1 : 0;
    if (*load->peer)
        snprintf(actor->peer, sizeof(actor->peer), "%s", load->peer);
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

void actor_amounts(const struct actor *actor, int64_t interval, double amounts[BURDEN_COUNT])
{
    static const struct load_fields idle;
    const struct load_fields *load = actor->load ? &actor->load->load : &idle;
    double seconds = (double)interval / SECOND, waited = load->niced ? 0 : (double)load->waited;
    const double borne[BURDEN_COUNT] = {
        [BURDEN_RUNNING] = (double)load->cpu,
        [BURDEN_DEMAND] = (double)load->cpu + waited,
        [BURDEN_WAITING] = waited,
        [BURDEN_BLOCKING] = (double)load->blocked,
        [BURDEN_SWITCHES] = (double)load->switches,
        [BURDEN_FORKS] = (double)load->forks,
        [BURDEN_DISK] = (double)load->read + (double)load->written,
        [BURDEN_WRITING] = (double)(load->written ?: load->offered),
        [BURDEN_FAULTS] = (double)load->faults,
        [BURDEN_MEMORY] = (double)actor->resident * seconds * (load->faults || load->minor > 16 ? 1 : 0.1),
        [BURDEN_RETRANSMITS] = (double)load->retransmits,
        [BURDEN_SEGMENTS] = (double)load->segments,
        [BURDEN_PORTS] = (double)load->no_port,
    };
    memcpy(amounts, borne, sizeof(borne));
}

static void weigh(struct actor *actor, int64_t interval)
{
    double seconds = (double)interval / SECOND, recent = 1 - exp(-(double)interval / RECENT),
           habitual = 1 - exp(-(double)interval / HABITUAL), amounts[BURDEN_COUNT];
    actor_amounts(actor, interval, amounts);
    for (size_t i = 0; i < BURDEN_COUNT; i++) {
        actor->now[i] += (amounts[i] / seconds - actor->now[i]) * recent;
        actor->usual[i] += (amounts[i] / seconds - actor->usual[i]) * habitual;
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
    for (size_t i = host->actors.entries.count; i--;) {
        struct actor *actor = host->actors.entries.at[i].value;
        uint32_t pid = actor->identity->pid;
        weigh(actor, interval);
        if (!follows)
            actor->memory_climbs[0] = actor->memory_climbs[1] = actor->fd_climbs[0] = actor->fd_climbs[1] =
                (struct climb){0};
        if (actor->gone_at ? !actor->load && host->clock - actor->gone_at > AFTERLIFE
                           : host->clock - actor->heard_at > FORGOTTEN)
            free_actor(map_remove(&host->actors, KEY(pid)));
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
    map_each(entry, &host->actors)
        free(TAKE(((struct actor *)entry->value)->load));
}

void host_cleanup(struct host *host)
{
    free(host->name);
    map_clear(&host->actors, free_actor);
    map_cleanup(&host->volumes);
    events_cleanup(&host->current);
    map_cleanup(&host->crashes);
}
