/* Turns `pulse` and `signal` events into SQL statements, and commits them when the database allows. */
#include "signal/store/signal_store.h"

#include "base/error.h"
#include "base/host.h"
#include "base/units.h"
#include "evidence/stream/render.h"
#include "signal/engine/host_metrics.h"
#include "signal/store/database.h"

#define PENDING_LIMIT 100000
#define RETRY_INTERVAL SECOND
/* How long to wait for a lock while events are flowing, and at the end. */
#define BUSY_TIMEOUT_MS 20
#define FINAL_BUSY_TIMEOUT_MS 5000

/* The metrics of one host in the current minute. */
struct minute_totals {
    int64_t start;
    int64_t covered;                /* the sum of its intervals */
    double sums[HOST_METRIC_COUNT]; /* weighted by the intervals' lengths */
    double maxima[HOST_METRIC_COUNT];
};

struct store {
    struct sink sink, *next;
    struct database *database;
    char *path;
    int64_t retention;
    const struct engine *engine;
    void (*warn)(const char *message);

    int64_t latest;     /* the time of the latest `pulse` event */
    struct map minutes; /* struct minute_totals, by host */

    strings pending;  /* statements that are not yet committed; SQLite has quoted every string in them */
    uint64_t dropped; /* those that went over PENDING_LIMIT */
    int64_t retry_at; /* by the monotonic clock */
    bool warned;
};

static int commit_pending(struct store *store)
{
    if (database_commit(store->database, &store->pending) == 0) {
        strings_cleanup(&store->pending);
        store->warned = false;
        return 0;
    }

    while (store->pending.count > PENDING_LIMIT) {
        free(store->pending.at[--store->pending.count]);
        store->dropped++;
    }
    return -1;
}

/* The database must not hold up the events, so a failure gets one warning and a later retry. */
static void try_commit(struct store *store)
{
    if (!store->pending.count || host_monotonic() < store->retry_at)
        return;
    if (commit_pending(store) == 0)
        return;

    store->retry_at = host_monotonic() + RETRY_INTERVAL;
    if (store->warned)
        return;

    AUTO_FREE char *message = xprintf("%s; what it lacks is kept until it can be written", error_message());
    store->warn(message);
    store->warned = true;
}

static void save_baseline(void *context, const struct baseline *baseline)
{
    struct store *store = context;

    database_compose(&store->pending, "REPLACE INTO baselines VALUES (%Q, %Q, %Q, %.4f, %Q, %Q)",
                     baseline->host, baseline->name, baseline->subject, baseline->value, baseline->measure,
                     show_date(store->latest).text);
}

static void end_minute(struct store *store, const char *host, struct minute_totals *minute)
{
    for (size_t i = 0; i < HOST_METRIC_COUNT && minute->covered; i++)
        database_compose(&store->pending, "REPLACE INTO history VALUES (%Q, %Q, %Q, %.4f, %.4f)",
                         show_date(minute->start).text, host, host_metrics[i].name,
                         minute->sums[i] / (double)minute->covered, minute->maxima[i]);
    *minute = (struct minute_totals){0};
}

/*
 * Age goes by the time of the events, but never by a time later than ours: a host whose clock has jumped
 * ahead must not make every row expire.
 */
static void delete_expired_rows(struct store *store)
{
    int64_t now = MIN(store->latest, host_now());
    struct shown cutoff = show_date(time_between(store->retention, now));

    database_compose(&store->pending,
                     "DELETE FROM signals WHERE coalesce(cleared, raised) < %Q;"
                     "DELETE FROM history WHERE minute < %Q;"
                     "DELETE FROM baselines WHERE updated < %Q",
                     cutoff.text, cutoff.text, cutoff.text);
    database_compose(&store->pending,
                     "DELETE FROM incidents WHERE began < %Q;"
                     "DELETE FROM actions WHERE taken < %Q AND state NOT IN ('trying', 'kept');"
                     "DELETE FROM adjustments WHERE action NOT IN (SELECT id FROM actions)",
                     cutoff.text, cutoff.text);
}

/* It runs once a minute, and at the end. */
static void checkpoint(struct store *store)
{
    engine_each_baseline(store->engine, save_baseline, store);
    delete_expired_rows(store);
}

/* An earlier run may have ended with signals raised. This run will raise again those that still apply. */
static void clear_stale_signals(struct store *store, const char *host, int64_t time)
{
    struct shown date = show_date(time);

    database_compose(&store->pending,
                     "UPDATE signals SET cleared = %Q WHERE host = %Q AND cleared IS NULL AND raised < %Q",
                     date.text, host, date.text);
}

static void add_interval(struct minute_totals *minute, const struct pulse_fields *pulse)
{
    int64_t interval = MAX(1, MIN(pulse->interval, MINUTE));
    double values[HOST_METRIC_COUNT];

    host_metrics_read(pulse, values);
    minute->covered += interval;
    for (size_t i = 0; i < HOST_METRIC_COUNT; i++) {
        minute->sums[i] += values[i] * (double)interval;
        minute->maxima[i] = MAX(minute->maxima[i], values[i]);
    }
}

static void on_pulse(struct store *store, const struct event *event)
{
    const char *host = event->pulse.host;
    struct minute_totals *minute = map_make(&store->minutes, bytes_of(host), sizeof(*minute));
    int64_t start = event->time - event->time % MINUTE;
    bool first_of_host = !minute->start;

    if (first_of_host)
        clear_stale_signals(store, host, event->time);

    if (start != minute->start)
        end_minute(store, host, minute);
    minute->start = start;
    add_interval(minute, &event->pulse);

    bool new_minute = store->latest && event->time / MINUTE > store->latest / MINUTE;
    store->latest = event->time;
    if (new_minute)
        checkpoint(store);
}

static void on_signal(struct store *store, const struct event *event)
{
    const struct signal_fields *signal = &event->signal;
    AUTO(buf) struct buf json = {0};

    if (signal_state_of(signal->state) == SIGNAL_STATE_CLEARED) {
        database_compose(&store->pending, "UPDATE signals SET cleared = %Q WHERE id = %Q",
                         show_date(event->time).text, signal->id);
        return;
    }

    render_json(&json, event);
    json.size--; /* without its newline */
    database_compose(&store->pending,
                     "REPLACE INTO signals VALUES (%Q, %Q, %Q, %Q, %Q, %Q, NULL, "
                     "nullif(%u, 0), nullif(%Q, ''), nullif(%Q, ''), %Q, %Q)",
                     signal->id, signal->host, signal->name, signal->subject, signal->severity,
                     show_date(event->time).text, event->pid, signal->culprit, signal->cgroup,
                     signal->summary, buf_text(&json));
}

static int take(struct sink *sink, const struct event *event)
{
    struct store *store = CONTAINER_OF(sink, struct store, sink);

    if (event->type == EVENT_PULSE) {
        on_pulse(store, event);
        try_commit(store);
    } else if (event->type == EVENT_SIGNAL) {
        on_signal(store, event);
        try_commit(store);
    }
    return store->next->take(store->next, event);
}

struct store *store_open(const char *path, int64_t retention, struct sink *next,
                         void (*warn)(const char *message))
{
    AUTO(store) struct store *store = NEW(struct store);
    *store = (struct store){
        .sink = {take}, .next = next, .path = xstrdup(path), .retention = retention, .warn = warn};

    store->database = database_open(path, DATABASE_WRITE);
    if (!store->database)
        return NULL;

    database_set_busy_timeout(store->database, BUSY_TIMEOUT_MS);
    return TAKE(store);
}

struct sink *store_sink(struct store *store)
{
    return &store->sink;
}

void store_set_engine(struct store *store, const struct engine *engine)
{
    store->engine = engine;
}

int store_finish(struct store *store)
{
    map_each(entry, &store->minutes)
        end_minute(store, entry->key, entry->value);
    if (store->latest)
        checkpoint(store);

    database_set_busy_timeout(store->database, FINAL_BUSY_TIMEOUT_MS);
    if (commit_pending(store) < 0)
        return -1;
    if (store->dropped)
        return fail("%s: %s rows were dropped while it could not be written", store->path,
                    show_count(store->dropped).text);
    return 0;
}

void store_free(struct store *store)
{
    if (!store)
        return;

    database_free(store->database);
    free(store->path);
    map_cleanup(&store->minutes);
    strings_cleanup(&store->pending);
    free(store);
}
