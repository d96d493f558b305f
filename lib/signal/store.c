#include "signal/store.h"

#include <fcntl.h>
#include <sqlite3.h>
#include <unistd.h>

#include "base/error.h"
#include "base/file.h"
#include "base/host.h"
#include "base/units.h"
#include "signal/vitals.h"
#include "stream/render.h"

#define SCHEMA_VERSION 1
#define APPLICATION_ID 0x4b534947 /* "KSIG" */
#define MINUTE (60 * SECOND)
#define WAITING_LIMIT 100000
#define PATIENCE_MS 5000

static const char schema[] = "CREATE TABLE signals (id TEXT PRIMARY KEY, host TEXT NOT NULL, name TEXT NOT "
                             "NULL, subject TEXT NOT NULL, severity TEXT NOT NULL,"
                             " raised TEXT NOT NULL, cleared TEXT, pid INTEGER, culprit TEXT, cgroup TEXT, "
                             "summary TEXT NOT NULL, event TEXT NOT NULL);"
                             "CREATE INDEX signals_by_time ON signals (raised);"
                             "CREATE TABLE baselines (host TEXT, name TEXT, subject TEXT, value REAL NOT "
                             "NULL, measure TEXT NOT NULL, updated TEXT NOT NULL,"
                             " PRIMARY KEY (host, name, subject));"
                             "CREATE TABLE history (minute TEXT, host TEXT, metric TEXT, mean REAL NOT NULL, "
                             "most REAL NOT NULL, PRIMARY KEY (minute, host, metric)) WITHOUT ROWID;";

struct minute {
    int64_t start, covered;
    double sums[VITAL_COUNT], most[VITAL_COUNT];
};

struct store {
    struct sink sink, *next;
    sqlite3 *database;
    char *path;
    int64_t keep, latest, next_try;
    const struct engine *engine;
    struct map minutes; /* by host */
    strings waiting;    /* statements, with every text quoted by SQLite */
    uint64_t dropped;
    bool prepared, warned;
    void (*warn)(const char *message);
};

static void add_statement(struct store *store, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    char *statement = sqlite3_vmprintf(format, arguments);
    va_end(arguments);
    if (statement && store->waiting.count < WAITING_LIMIT)
        strings_add(&store->waiting, statement);
    else
        store->dropped++;
    sqlite3_free(statement);
}

static int execute(const struct store *store, const char *statements)
{
    return sqlite3_exec(store->database, statements, NULL, NULL, NULL) == SQLITE_OK
               ? 0
               : fail("%s: %s", store->path, sqlite3_errmsg(store->database));
}

static int read_number(const struct store *store, const char *query, int *number)
{
    sqlite3_stmt *statement = NULL;
    bool found = sqlite3_prepare_v2(store->database, query, -1, &statement, NULL) == SQLITE_OK &&
                 sqlite3_step(statement) == SQLITE_ROW;
    int result = found ? 0 : fail("%s: %s", store->path, sqlite3_errmsg(store->database));
    *number = found ? sqlite3_column_int(statement, 0) : 0;
    sqlite3_finalize(statement);
    return result;
}

static int prepare(struct store *store)
{
    int version, application, tables;
    if (read_number(store, "PRAGMA user_version", &version) < 0 ||
        read_number(store, "PRAGMA application_id", &application) < 0 ||
        read_number(store, "SELECT count(*) FROM sqlite_master", &tables) < 0)
        return -1;
    if (tables && application != APPLICATION_ID)
        return fail("%s is another program's database", store->path);
    if (version > SCHEMA_VERSION)
        return fail("%s is of a later release (schema %d; this one has %d)", store->path, version,
                    SCHEMA_VERSION);
    CLEANUP(heap)
    char *making = xprintf("BEGIN IMMEDIATE; %s PRAGMA application_id = %d; PRAGMA user_version = %d; COMMIT",
                           schema, APPLICATION_ID, SCHEMA_VERSION);
    if (execute(store, "PRAGMA journal_mode = WAL; PRAGMA synchronous = NORMAL") < 0 ||
        (!tables && execute(store, making) < 0))
        return -1;
    store->prepared = true;
    return 0;
}

static int write_waiting(struct store *store)
{
    int result = !store->prepared && prepare(store) < 0 ? -1 : execute(store, "BEGIN IMMEDIATE");
    for (size_t i = 0; i < store->waiting.count && result == 0; i++)
        result = execute(store, store->waiting.at[i]);
    if (result == 0 && execute(store, "COMMIT") == 0) {
        strings_cleanup(&store->waiting);
        store->warned = false;
        return 0;
    }
    sqlite3_exec(store->database, "ROLLBACK", NULL, NULL, NULL);
    return -1;
}

/* The database never holds up the pipe: a failure is said once, and tried again later. */
static void try_writing(struct store *store)
{
    if (!store->waiting.count || host_monotonic() < store->next_try || write_waiting(store) == 0)
        return;
    store->next_try = host_monotonic() + SECOND;
    CLEANUP(heap)
    char *message = xprintf("%s; what it lacks is kept until it can be written", error_message());
    if (!store->warned)
        store->warn(message);
    store->warned = true;
}

static void add_baseline(void *context, const struct baseline *baseline)
{
    struct store *store = context;
    add_statement(store, "REPLACE INTO baselines VALUES (%Q, %Q, %Q, %.4f, %Q, %Q)", baseline->host,
                  baseline->name, baseline->subject, baseline->value, baseline->measure,
                  show_date(store->latest).text);
}

static void end_minute(struct store *store, const char *host, struct minute *minute)
{
    for (size_t i = 0; i < VITAL_COUNT && minute->covered; i++)
        add_statement(store, "REPLACE INTO history VALUES (%Q, %Q, %Q, %.4f, %.4f)",
                      show_date(minute->start).text, host, vitals[i].name,
                      minute->sums[i] / (double)minute->covered, minute->most[i]);
    *minute = (struct minute){0};
}

/* By the events' time, but a clock that has jumped ahead of ours must not wipe everything out. */
static void tidy(struct store *store)
{
    struct shown limit = show_date(time_between(store->keep, MIN(store->latest, host_now())));
    engine_each_baseline(store->engine, add_baseline, store);
    add_statement(store,
                  "DELETE FROM signals WHERE coalesce(cleared, raised) < %Q; DELETE FROM history WHERE "
                  "minute < %Q; DELETE FROM baselines WHERE updated < %Q",
                  limit.text, limit.text, limit.text);
}

static void take_pulse(struct store *store, const struct event *event)
{
    struct minute *minute = map_make(&store->minutes, bytes_of(event->pulse.host), sizeof(*minute));
    int64_t start = event->time - event->time % MINUTE, interval = MAX(1, MIN(event->pulse.interval, MINUTE));
    bool turns = store->latest && event->time / MINUTE > store->latest / MINUTE;
    double values[VITAL_COUNT];
    /* A watcher that ended left its signals open, and this one will raise again those that still hold. */
    if (!minute->start)
        add_statement(store,
                      "UPDATE signals SET cleared = %Q WHERE host = %Q AND cleared IS NULL AND raised < %Q",
                      show_date(event->time).text, event->pulse.host, show_date(event->time).text);
    if (start != minute->start)
        end_minute(store, event->pulse.host, minute);
    minute->start = start;
    minute->covered += interval;
    vitals_read(&event->pulse, values);
    for (size_t i = 0; i < VITAL_COUNT; i++) {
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
    CLEANUP(buf) struct buf json = {0};
    render_json(&json, event);
    json.size--;
    if (streq(signal->state, "cleared"))
        add_statement(store, "UPDATE signals SET cleared = %Q WHERE id = %Q", show_date(event->time).text,
                      signal->id);
    else
        add_statement(store,
                      "REPLACE INTO signals VALUES (%Q, %Q, %Q, %Q, %Q, %Q, NULL, nullif(%u, 0), nullif(%Q, "
                      "''), nullif(%Q, ''), %Q, %Q)",
                      signal->id, signal->host, signal->name, signal->subject, signal->severity,
                      show_date(event->time).text, event->pid, signal->culprit, signal->cgroup,
                      signal->summary, buf_text(&json));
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
    CLEANUP(store) struct store *store = NEW(struct store);
    *store = (struct store){{take}, next, .path = xstrdup(path), keep, .warn = warn};
    CLEANUP(fd) int made = access(path, F_OK) < 0 ? file_create(path) : -1;
    fd_cleanup(&made);
    if (sqlite3_open_v2(path, &store->database, SQLITE_OPEN_READWRITE, NULL) != SQLITE_OK) {
        error_set(0, "%s: %s", path, sqlite3_errmsg(store->database));
        return NULL;
    }
    sqlite3_busy_timeout(store->database, 20);
    int code = prepare(store) < 0 ? sqlite3_errcode(store->database) : -1;
    sqlite3_exec(store->database, "ROLLBACK", NULL, NULL, NULL);
    return code == -1 || code == SQLITE_BUSY || code == SQLITE_FULL || code == SQLITE_IOERR ? TAKE(store)
                                                                                            : NULL;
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
    sqlite3_busy_timeout(store->database, PATIENCE_MS);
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
    sqlite3_close(store->database);
    free(store->path);
    map_cleanup(&store->minutes);
    strings_cleanup(&store->waiting);
    free(store);
}
