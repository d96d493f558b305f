/* Writes the bundle of an incident, and keeps the recent events with which it begins. */
#include "agent/incident/incident_bundle.h"

#include "base/units.h"

#define RECENT_TIME (30 * SECOND)
#define RECENT_COUNT_LIMIT 100000
#define FILE_NAME_CHARACTERS "ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789._-"

/* Returns NULL for an event that is neither telemetry nor a signal. */
static const char *host_name_of(const struct event *event)
{
    if (event->type == EVENT_SIGNAL)
        return event->signal.host;
    /* Every telemetry event has its host in the same place as a pulse event does. */
    if (event_has_class(event, EVENT_CLASS_TELEMETRY))
        return event->pulse.host;
    return NULL;
}

void recent_events_add(struct recent_events *recent, const struct event *event)
{
    events *kept = &recent->kept;
    if (!host_name_of(event))
        return;
    vec_push(kept, event_clone(event));

    while (kept->count - recent->first > RECENT_COUNT_LIMIT ||
           time_between(kept->at[recent->first]->time, event->time) > RECENT_TIME) {
        free(TAKE(kept->at[recent->first]));
        recent->first++;
    }

    if (recent->first > kept->count / 2) {
        kept->count -= recent->first;
        memmove(kept->at, kept->at + recent->first, kept->count * sizeof(*kept->at));
        recent->first = 0;
    }
}

void recent_events_cleanup(struct recent_events *recent)
{
    events_cleanup(&recent->kept);
}

void incident_bundle_add(struct output *bundle, const char *host, const struct event *event)
{
    struct sink *sink = output_sink(bundle);
    if (streq(host_name_of(event) ?: "", host))
        sink->take(sink, event);
}

/* The names come from the stream, so anything that is not safe in a file name is replaced. */
static char *bundle_path(const char *directory, const struct event *signal, const struct host *host)
{
    AUTO_FREE char *name = xprintf("%.23s-%.40s-%.60s-%u", show_date(signal->time).text, signal->signal.name,
                                   host->name, signal->pid);
    for (char *at = name; *at; at++)
        if (!strchr(FILE_NAME_CHARACTERS, *at))
            *at = '-';
    return xprintf("%s/%s.ksb", directory, name);
}

/* ks-watch sends a process's identity only once, which may have been long before the recent events. */
static void add_identities(struct output *bundle, const struct host *host, int64_t time)
{
    map_each(entry, &host->processes) {
        const struct host_process *process = entry->value;
        struct event event = {.type = EVENT_IDENTITY,
                              .pid = process->identity->pid,
                              .time = time,
                              .identity = process->identity->identity};
        event.identity.host = host->name;
        sink_emit(output_sink(bundle), &event);
    }
}

struct output *incident_bundle_open(const char *directory, const struct recent_events *recent,
                                    const struct event *signal, const struct host *host)
{
    AUTO_FREE char *path = bundle_path(directory, signal, host);
    struct output *bundle = output_open(path, FORMAT_BUNDLE);
    if (!bundle)
        return NULL;

    const events *kept = &recent->kept;
    add_identities(bundle, host, kept->at[recent->first]->time);
    for (size_t i = recent->first; i < kept->count; i++) {
        bool is_earlier_signal = kept->at[i]->type == EVENT_SIGNAL && i + 1 < kept->count;
        if (!is_earlier_signal)
            incident_bundle_add(bundle, host->name, kept->at[i]);
    }
    return bundle;
}
