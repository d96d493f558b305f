#include "signal/engine/engine.h"

#include "base/units.h"

/* A raised signal is cleared only well below its threshold, and after a while there, so that it does not
 * flap. */
#define CLEARING_LEVEL 0.6
#define CALM (3 * SECOND)
#define LEARNING (SECOND * 10 * 60)
#define COINCIDENCE (10 * SECOND)
#define CRITICAL_FACTOR 4

/* One signal of one subject. */
struct state {
    const struct detector *detector;
    char *subject;
    double baseline;
    int64_t learned, sick_since, sick_at,
        seen_at; /* by the host's clock; the second is -1 while it is well */
    struct event *raised;
    int64_t raised_at;
};

struct engine {
    struct sink sink, *next;
    const settings *settings;
    struct map hosts;
    struct event *group; /* the first of the latest signals that coincided */
    int64_t group_at;
    uint64_t pulses, raised;
    int failure;
};

static void free_state(void *value)
{
    struct state *state = value;
    free(state->subject);
    free(state->raised);
    free(state);
}

static uint64_t whole(double value)
{
    return value > 0 ? (uint64_t)MIN(value + 0.5, 1e18) : 0;
}

static void name_culprit(const struct exam *exam, const struct reading *reading, struct event *event,
                         struct buf *victims)
{
    const struct detector *detector = exam->detector;
    struct suspect suspect = {host_find_process(exam->host, reading->culprit)};
    const struct host_process *victim = host_find_process(exam->host, reading->victim);
    if (!reading->culprit && detector->cause)
        suspect = blame(exam->host, detector->cause, reading->cgroup, reading->rate);
    /* One that died unnamed was where its parent is. */
    const struct host_process *placed = suspect.process ?: reading->culprit_name ? victim : NULL;
    event->pid = suspect.process ? suspect.process->identity->pid : (uint32_t)reading->culprit;
    event->signal.culprit =
        suspect.process ? suspect.process->identity->identity.name : reading->culprit_name;
    event->signal.started = suspect.process ? suspect.process->identity->identity.started : 0;
    event->signal.share = suspect.share;
    event->signal.cgroup = placed ? placed->identity->identity.cgroup : reading->cgroup;
    if (placed) {
        event->signal.unit = placed->identity->identity.unit;
        event->signal.container = placed->identity->identity.container;
        event->signal.pod = placed->identity->identity.pod;
    }
    if (victim)
        buf_printf(victims, "%u %s%c", victim->identity->pid, victim->identity->identity.name, '\0');
    else if (detector->harm)
        list_victims(exam->host, detector->harm, suspect.process, reading->cgroup, victims);
    event->signal.victims = buf_bytes(victims);
}

static void raise_signal(struct exam *exam, struct state *state, const struct reading *reading,
                         const char *summary)
{
    struct engine *engine = exam->engine;
    const struct host *host = exam->host;
    const struct detector *detector = exam->detector;
    AUTO_FREE char *id = xprintf("%s/%s%s%s/%.23s", host->name, detector->name, *state->subject ? "/" : "",
                                 state->subject, show_date(host->time).text);
    AUTO(buf) struct buf victims = {0};
    int64_t apart = time_between(engine->group_at, host->time);
    bool joins = engine->group && apart >= -COINCIDENCE && apart <= COINCIDENCE;
    bool critical =
        reading->critical ||
        (!detector->windowed && reading->value >= CRITICAL_FACTOR * (double)exam->setting->threshold);
    struct event event = {
        .type = EVENT_SIGNAL,
        .time = host->time,
        .signal = {.name = detector->name,
                   .state = "raised",
                   .host = host->name,
                   .id = id,
                   .group = joins ? engine->group->signal.id : id,
                   .severity = critical ? "critical" : "warning",
                   .subject = state->subject,
                   .summary = summary,
                   .value = whole(reading->value),
                   .threshold = (uint64_t)exam->setting->threshold,
                   .measure = detector->measure,
                   .baseline = whole(detector->windowed ? reading->baseline : state->baseline),
                   .trend = (int64_t)whole(reading->trend),
                   .exhaustion = reading->exhaustion}};
    name_culprit(exam, reading, &event, &victims);
    engine->failure |= sink_emit(engine->next, &event);
    state->raised = event_clone(&event);
    state->raised_at = host->clock;
    if (!joins)
        event_keep(&engine->group, &event);
    engine->group_at = host->time;
    engine->raised++;
}

void report_reading(struct exam *exam, struct reading reading, const char *summary, ...)
{
    struct host *host = exam->host;
    AUTO_FREE char *key = xprintf("%s %s", exam->detector->name, reading.subject ?: "");
    struct state *state = map_make(&host->states, bytes_of(key), sizeof(*state));
    if (!state->detector)
        *state = (struct state){
            .detector = exam->detector, .subject = xstrdup(reading.subject ?: ""), .sick_since = -1};
    state->seen_at = host->clock;
    if (!reading.harmful ||
        !(reading.value >= (double)exam->setting->threshold * (state->raised ? CLEARING_LEVEL : 1))) {
        if (state->raised)
            return;
        /* A plain mean at first, so that a young baseline is not drawn to zero. */
        state->learned = MIN(state->learned + host->pulse.interval, MAX(LEARNING, host->pulse.interval));
        state->baseline +=
            (reading.value - state->baseline) * (double)host->pulse.interval / (double)state->learned;
        return;
    }
    state->sick_at = host->clock;
    state->sick_since = state->sick_since < 0 ? host->clock - host->pulse.interval : state->sick_since;
    /* One long interval is as likely a watcher that was stopped as a fault that lasted. */
    bool confirmed = exam->detector->windowed || !exam->setting->hold ||
                     (host->clock - state->sick_since >= exam->setting->hold &&
                      host->clock - state->sick_since > host->pulse.interval);
    if (state->raised || !confirmed)
        return;
    AUTO(buf) struct buf text = {0};
    va_list arguments;
    va_start(arguments, summary);
    buf_vprintf(&text, summary, arguments);
    va_end(arguments);
    raise_signal(exam, state, &reading, buf_text(&text));
}

static void settle_states(struct engine *engine, struct host *host)
{
    for (size_t i = host->states.entries.count; i--;) {
        struct state *state = host->states.entries.at[i].value;
        if (state->sick_at != host->clock)
            state->sick_since = -1;
        if (state->raised && host->clock - state->sick_at >= CALM) {
            AUTO_FREE struct event *cleared = TAKE(state->raised);
            cleared->time = host->time;
            cleared->signal.state = "cleared";
            cleared->signal.lasted = state->sick_at - state->raised_at + host->pulse.interval;
            engine->failure |= sink_emit(engine->next, cleared);
        }
        AUTO_FREE char *key = !state->raised && host->clock - state->seen_at > LEARNING
                                  ? xstrdup(host->states.entries.at[i].key)
                                  : NULL;
        if (key)
            free_state(map_remove(&host->states, bytes_of(key)));
    }
}

static void examine(struct engine *engine, struct host *host, const struct event *pulse)
{
    engine->pulses++;
    if (!host_beat(host, pulse))
        map_each(entry, &host->states)
            ((struct state *)entry->value)->sick_since = -1;
    for (size_t i = 0; i < engine->settings->count; i++)
        if (!engine->settings->at[i].off)
            detectors[i].examine(&(struct exam){.host = host,
                                                .detector = &detectors[i],
                                                .setting = &engine->settings->at[i],
                                                .engine = engine});
    settle_states(engine, host);
    host_begin_interval(host);
}

static int take(struct sink *sink, const struct event *event)
{
    struct engine *engine = CONTAINER_OF(sink, struct engine, sink);
    if (event->type != EVENT_SIGNAL && engine->next->take(engine->next, event) < 0)
        return -1;
    if (!event_has_class(event, EVENT_CLASS_TELEMETRY))
        return 0;
    struct host *host = host_of(&engine->hosts, event, sizeof(*host));
    if (!host)
        return -1;
    event->type == EVENT_PULSE ? examine(engine, host, event) : host_observe(host, event);
    return engine->failure;
}

struct engine *engine_new(const settings *all, struct sink *next)
{
    struct engine *engine = NEW(struct engine);
    *engine = (struct engine){.sink = {take}, .next = next, .settings = all};
    return engine;
}

struct sink *engine_sink(struct engine *engine)
{
    return &engine->sink;
}

uint64_t engine_pulses(const struct engine *engine)
{
    return engine->pulses;
}

uint64_t engine_raised(const struct engine *engine)
{
    return engine->raised;
}

void engine_each_baseline(const struct engine *engine,
                          void (*visit)(void *context, const struct baseline *baseline), void *context)
{
    map_each(each, &engine->hosts) {
        map_each(entry, &((const struct host *)each->value)->states) {
            const struct state *state = entry->value;
            if (state->learned && !state->detector->windowed)
                visit(context, &(struct baseline){.host = each->key,
                                                  .name = state->detector->name,
                                                  .subject = state->subject,
                                                  .measure = state->detector->measure,
                                                  .value = state->baseline});
        }
    }
}

static void free_host(void *host)
{
    map_clear(&((struct host *)host)->states, free_state);
    host_cleanup(host);
    free(host);
}

void engine_free(struct engine *engine)
{
    if (!engine)
        return;
    map_clear(&engine->hosts, free_host);
    free(engine->group);
    free(engine);
}
