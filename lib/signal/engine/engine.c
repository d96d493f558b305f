/*
 * The signal engine: it turns the telemetry of one or more hosts into alerts, which are called signals.
 *
 * Input. ks-watch samples a host at a fixed interval, 250 ms by default. For each interval it writes events
 * about single processes, disks, file systems and cgroups, and then one `pulse` event, which has the
 * host-wide counters and ends the interval. The engine collects the former in a struct host (host.c). The
 * arrival of the `pulse` is a tick of that host, and all decisions are made on ticks.
 *
 * A tick has four steps; see on_tick().
 *
 *  1. host_end_interval() advances the host's clock and updates two moving averages of each process's
 *     metrics: a recent one and a long-term one.
 *  2. Each detector (the table is in detectors.c) computes one value for each of its subjects. A subject is a
 *     cgroup, a disk, a file system, a process or the whole host. The detector also says whether anything is
 *     being harmed, because a host that is merely busy needs no alert. It passes this reading to
 *     report_reading(), and decides nothing itself.
 *  3. There is one monitor (monitor.c) for each host, detector and subject. It compares the readings with the
 *     threshold, and raises or clears the signal:
 *
 *                harmful and at the threshold               still so after the hold time
 *         normal ---------------------------->  pending  ---------------------------------->  raised
 *           ^  ^                                   |                                            |
 *           |  +------- any other reading ---------+                                            |
 *           +------------- harmless, or below 60% of the threshold, for 3 seconds --------------+
 *
 *     There is no pending state if the hold time is 0, or if the detector has a window of its own.
 *     A subject for which the detector reports nothing counts as harmless. Normal readings are averaged
 *     into a baseline, which is shown with the signal but never moves the threshold. When a signal is
 *     raised, blame.c finds the culprit, unless the detector has named it, and the victims.
 *  4. host_begin_interval() discards the events of the interval.
 *
 * Time. The engine reads nothing but its events, so a replay gives the same signals as the live run did. All
 * durations are measured by `host->clock`, the sum of the host's intervals, which a step of the wall clock or
 * a gap in the recording does not move. After such a step or gap, pending monitors and growth histories start
 * again. The events' own times serve only to date signals and to group those that coincide.
 */
#include "signal/engine/engine.h"

#include "signal/engine/monitor.h"

/* host_of() allocates this, and needs `host` to come first. */
struct monitored_host {
    struct host host;
    struct map monitors; /* struct monitor, by detector and subject */
};

struct engine {
    struct sink sink;
    const settings *settings;
    struct map hosts; /* struct monitored_host, by name */
    struct signal_output output;
    uint64_t tick_count;
};

static void run_detectors(struct engine *engine, struct monitored_host *monitored)
{
    for (size_t i = 0; i < engine->settings->count; i++) {
        struct evaluation evaluation = {.host = &monitored->host,
                                        .detector = &detectors[i],
                                        .setting = &engine->settings->at[i],
                                        .monitors = &monitored->monitors,
                                        .output = &engine->output};

        if (!evaluation.setting->off)
            evaluation.detector->detect(&evaluation);
    }
}

static void on_tick(struct engine *engine, struct monitored_host *monitored, const struct event *pulse)
{
    engine->tick_count++;

    bool contiguous = host_end_interval(&monitored->host, pulse);
    if (!contiguous)
        monitors_reset_pending(&monitored->monitors);

    run_detectors(engine, monitored);
    monitors_end_tick(&monitored->monitors, &monitored->host, &engine->output);
    host_begin_interval(&monitored->host);
}

static int take(struct sink *sink, const struct event *event)
{
    struct engine *engine = CONTAINER_OF(sink, struct engine, sink);
    struct sink *next = engine->output.sink;

    /* Signals in the input are dropped, since they are computed again. */
    if (event->type != EVENT_SIGNAL && next->take(next, event) < 0)
        return -1;
    if (!event_has_class(event, EVENT_CLASS_TELEMETRY))
        return 0;

    struct monitored_host *monitored = host_of(&engine->hosts, event, sizeof(*monitored));
    if (!monitored)
        return -1;

    if (event->type == EVENT_PULSE)
        on_tick(engine, monitored, event);
    else
        host_observe(&monitored->host, event);
    return engine->output.result;
}

struct engine *engine_new(const settings *all, struct sink *next)
{
    struct engine *engine = NEW(struct engine);

    *engine = (struct engine){.sink = {take}, .settings = all, .output = {.sink = next}};
    return engine;
}

struct sink *engine_sink(struct engine *engine)
{
    return &engine->sink;
}

uint64_t engine_tick_count(const struct engine *engine)
{
    return engine->tick_count;
}

uint64_t engine_raised_count(const struct engine *engine)
{
    return engine->output.raised_count;
}

void engine_each_baseline(const struct engine *engine,
                          void (*visit)(void *context, const struct baseline *baseline), void *context)
{
    map_each(host_entry, &engine->hosts) {
        const struct monitored_host *monitored = host_entry->value;

        map_each(entry, &monitored->monitors) {
            const struct monitor *monitor = entry->value;
            struct baseline baseline = {.host = monitored->host.name,
                                        .name = monitor->detector->name,
                                        .subject = monitor->subject,
                                        .measure = monitor->detector->measure,
                                        .value = monitor->baseline};

            if (monitor->baseline_span && !monitor->detector->windowed)
                visit(context, &baseline);
        }
    }
}

static void free_monitored_host(void *value)
{
    struct monitored_host *monitored = value;

    monitors_cleanup(&monitored->monitors);
    host_cleanup(&monitored->host);
    free(monitored);
}

void engine_free(struct engine *engine)
{
    if (!engine)
        return;

    map_clear(&engine->hosts, free_monitored_host);
    free(engine->output.group_leader);
    free(engine);
}
