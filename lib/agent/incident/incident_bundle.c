#include "agent/incident/incident_bundle.h"

#include "base/units.h"

#define LENGTH_KEPT (30 * SECOND)
#define COUNT_KEPT 100000

static const char *host_named_in(const struct event *event)
{
    return event->type == EVENT_SIGNAL                     ? event->signal.host
           : event_has_class(event, EVENT_CLASS_TELEMETRY) ? event->pulse.host
                                                           : NULL;
}

void prologue_add(struct prologue *prologue, const struct event *event)
{
    events *kept = &prologue->kept;
    if (!host_named_in(event))
        return;
    vec_push(kept, event_clone(event));
    while (kept->count - prologue->first > COUNT_KEPT ||
           time_between(kept->at[prologue->first]->time, event->time) > LENGTH_KEPT)
        free(TAKE(kept->at[prologue->first])), prologue->first++;
    if (prologue->first > kept->count / 2) {
        memmove(kept->at, kept->at + prologue->first, (kept->count -= prologue->first) * sizeof(*kept->at));
        prologue->first = 0;
    }
}

void prologue_cleanup(struct prologue *prologue)
{
    events_cleanup(&prologue->kept);
}

/* A failure to write is returned when the bundle is finished. */
void dossier_add(struct output *dossier, const char *host, const struct event *event)
{
    if (streq(host_named_in(event) ?: "", host))
        output_sink(dossier)->take(output_sink(dossier), event);
}

struct output *dossier_open(const char *directory, const struct prologue *prologue,
                            const struct event *signal, const struct host *host)
{
    AUTO_FREE char *name = xprintf("%.23s-%.40s-%.60s-%u", show_date(signal->time).text, signal->signal.name,
                                   host->name, signal->pid);
    for (char *at = name; *at; at++)
        if (!strchr("ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789._-", *at))
            *at = '-';
    AUTO_FREE char *path = xprintf("%s/%s.ksb", directory, name);
    struct output *dossier = output_open(path, FORMAT_BUNDLE);
    if (!dossier)
        return NULL;
    /* Processes are named only once, which may have been long ago. */
    map_each(entry, &host->processes) {
        const struct event *named = ((const struct host_process *)entry->value)->identity;
        struct event identity = {.type = EVENT_IDENTITY,
                                 .pid = named->pid,
                                 .time = prologue->kept.at[prologue->first]->time,
                                 .identity = named->identity};
        identity.identity.host = host->name;
        sink_emit(output_sink(dossier), &identity);
    }
    for (size_t i = prologue->first; i < prologue->kept.count; i++)
        if (prologue->kept.at[i]->type != EVENT_SIGNAL || i + 1 == prologue->kept.count)
            dossier_add(dossier, host->name, prologue->kept.at[i]);
    return dossier;
}
