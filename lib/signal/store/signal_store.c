#include "signal/store/signal_store.h"

#include "base/error.h"
#include "base/host.h"
#include "base/units.h"
#include "evidence/stream/render.h"
#include "signal/engine/host_metrics.h"
#include "signal/store/database.h"

#define WAITING_LIMIT 100000
#define PATIENCE_MS 5000

struct minute {
    int64_t start, covered;
    double sums[HOST_METRIC_COUNT], most[HOST_METRIC_COUNT];
};

struct store {
    struct sink sink, *next;
    struct database *database;
    char *path;
    int64_t keep, latest, next_try;
    const struct engine *engine;
    struct map minutes; /* by host */
    strings waiting;    /* statements, with every text quoted by SQLite */
    uint64_t dropped;
    bool warned;
    void (*warn)(const char *message);
};

static int write_waiting(struct store *store)
{
    if (database_commit(store->database, &store->waiting) == 0) {
        strings_cleanup(&store->waiting);
        store->warned = false;
        return 0;
    }
    for (; store->waiting.count > WAITING_LIMIT; store->dropped++)
        free(store->waiting.at[--store->waiting.count]);
    return -1;
}

/* The database never holds up the pipe: a failure is said once, and tried again later. */
static void try_writing(struct store *store)
{
    if (!store->waiting.count || host_monotonic() < store->next_try || write_waiting(store) == 0)
        return;
    store->next_try = host_monotonic() + SECOND;
    AUTO_FREE char *message = xprintf("%s; what it lacks is kept until it can be written", error_message());
    if (!store->warned)
        store->warn(message);
    store->warned = true;
}

static void add_baseline(void *context, const struct baseline *baseline)
{
    struct store *store = context;
    database_compose(&store->waiting, "REPLACE INTO baselines VALUES (%Q, %Q, %Q, %.4f, %Q, %Q)",
                     baseline->host, baseline->name, baseline->subject, baseline->value, baseline->measure,
                     show_date(store->latest).text);
}

static void end_minute(struct store *store, const char *host, struct minute *minute)
{
    for (size_t i = 0; i < HOST_METRIC_COUNT && minute->covered; i++)
        database_compose(&store->waiting, "REPLACE INTO history VALUES (%Q, %Q, %Q, %.4f, %.4f)",
                         show_date(minute->start).text, host, host_metrics[i].name,
                         minute->sums[i] / (double)minute->covered, minute->most[i]);
    *minute = (struct minute){0};
}

/* By the events' time, but a clock that has jumped ahead of ours must not wipe everything out. */
static void tidy(struct store *store)
{
    struct shown limit = show_date(time_between(store->keep, MIN(store->latest, host_now())));
    engine_each_baseline(store->engine, add_baseline, store);
    database_compose(&store->waiting,
                     "DELETE FROM signals WHERE coalesce(cleared, raised) < %Q; DELETE FROM history WHERE "
                     "minute < %Q; DELETE FROM baselines WHERE updated < %Q",
                     limit.text, limit.text, limit.text);
    database_compose(&store->waiting,
                     "DELETE FROM incidents WHERE began < %Q; DELETE FROM actions WHERE taken < %Q AND state "
                     "NOT IN ('trying', 'kept');"
                     "DELETE FROM adjustments WHERE action NOT IN (SELECT id FROM actions)",
                     limit.text, limit.text);
}

static void take_pulse(struct store *store, const struct event *event)
{
    struct minute *minute = map_make(&store->minutes, bytes_of(event->pulse.host), sizeof(*minute));
    int64_t start = event->time - event->time % MINUTE, interval = MAX(1, MIN(event->pulse.interval, MINUTE));
    bool turns = store->latest && event->time / MINUTE > store->latest / MINUTE;
    double values[HOST_METRIC_COUNT];
    /* A watcher that ended left its signals open, and this one will raise again those that still hold. */
    if (!minute->start)
        database_compose(
            &store->waiting,
            "UPDATE signals SET cleared = %Q WHERE host = %Q AND cleared IS NULL AND raised < %Q",
            show_date(event->time).text, event->pulse.host, show_date(event->time).text);
    if (start != minute->start)
        end_minute(store, event->pulse.host, minute);
    minute->start = start;
    minute->covered += interval;
    host_metrics_read(&event->pulse, values);
    for (size_t i = 0; i < HOST_METRIC_COUNT; i++) {
        minute->sums[i] += values[i] * (double)interval;
        minute->most[i] = MAX(minute->most[i], values[i]);
    }
    store->latest = event->time;
    if (turns)
        tidy(store);
}

static void take_signal(struct store *store, const struct event *event)
{
    const struct signal_fields *signal = &event->signal;
    AUTO(buf) struct buf json = {0};
    render_json(&json, event);
    json.size--;
    if (signal_state_of(signal->state) == SIGNAL_STATE_CLEARED)
        database_compose(&store->waiting, "UPDATE signals SET cleared = %Q WHERE id = %Q",
                         show_date(event->time).text, signal->id);
    else
        database_compose(
            &store->waiting,
            "REPLACE INTO signals VALUES (%Q, %Q, %Q, %Q, %Q, %Q, NULL, nullif(%u, 0), nullif(%Q, "
            "''), nullif(%Q, ''), %Q, %Q)",
            signal->id, signal->host, signal->name, signal->subject, signal->severity,
            show_date(event->time).text, event->pid, signal->culprit, signal->cgroup, signal->summary,
            buf_text(&json));
}

static int take(struct sink *sink, const struct event *event)
{
    struct store *store = CONTAINER_OF(sink, struct store, sink);
    if (event->type == EVENT_PULSE || event->type == EVENT_SIGNAL) {
        event->type == EVENT_PULSE ? take_pulse(store, event) : take_signal(store, event);
        try_writing(store);
    }
    return store->next->take(store->next, event);
}

struct store *store_open(const char *path, int64_t keep, struct sink *next, void (*warn)(const char *message))
{
    AUTO(store) struct store *store = NEW(struct store);
    *store = (struct store){.sink = {take}, .next = next, .path = xstrdup(path), .keep = keep, .warn = warn};
    if (!(store->database = database_open(path, DATABASE_WRITE)))
        return NULL;
    database_set_busy_timeout(store->database, 20);
    return TAKE(store);
}

struct sink *store_sink(struct store *store)
{
    return &store->sink;
}

void store_follow(struct store *store, const struct engine *engine)
{
    store->engine = engine;
}

int store_finish(struct store *store)
{
    map_each(entry, &store->minutes)
        end_minute(store, entry->key, entry->value);
    if (store->latest)
        tidy(store);
    database_set_busy_timeout(store->database, PATIENCE_MS);
    if (write_waiting(store) < 0)
        return -1;
    return store->dropped ? fail("%s: %s rows were dropped while it could not be written", store->path,
                                 show_count(store->dropped).text)
                          : 0;
}

void store_free(struct store *store)
{
    if (!store)
        return;
    database_free(store->database);
    free(store->path);
    map_cleanup(&store->minutes);
    strings_cleanup(&store->waiting);
    free(store);
}
