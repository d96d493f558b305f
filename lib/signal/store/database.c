#include "signal/store/database.h"

#include <fcntl.h>
#include <sqlite3.h>
#include <unistd.h>

#include "base/error.h"
#include "base/file.h"
#include "base/path.h"
#include "base/rights.h"

#define SCHEMA_VERSION 1
#define APPLICATION_ID 0x4b534947 /* "KSIG" */
#define USUAL_PATIENCE_MS 2000

/* clang-format off */
static const char schema[] =
    "CREATE TABLE IF NOT EXISTS signals (id TEXT PRIMARY KEY, host TEXT NOT NULL, name TEXT NOT NULL,"
    " subject TEXT NOT NULL, severity TEXT NOT NULL, raised TEXT NOT NULL, cleared TEXT, pid INTEGER,"
    " culprit TEXT, cgroup TEXT, summary TEXT NOT NULL, event TEXT NOT NULL);"
    "CREATE INDEX IF NOT EXISTS signals_by_time ON signals (raised);"
    "CREATE TABLE IF NOT EXISTS baselines (host TEXT, name TEXT, subject TEXT, value REAL NOT NULL,"
    " measure TEXT NOT NULL, updated TEXT NOT NULL, PRIMARY KEY (host, name, subject));"
    "CREATE TABLE IF NOT EXISTS history (minute TEXT, host TEXT, metric TEXT, mean REAL NOT NULL,"
    " most REAL NOT NULL, PRIMARY KEY (minute, host, metric)) WITHOUT ROWID;"
    "CREATE TABLE IF NOT EXISTS incidents (id TEXT PRIMARY KEY, host TEXT NOT NULL, signal TEXT NOT NULL,"
    " culprit TEXT NOT NULL, began TEXT NOT NULL, outcome TEXT NOT NULL, summary TEXT NOT NULL);"
    "CREATE TABLE IF NOT EXISTS actions (id INTEGER PRIMARY KEY AUTOINCREMENT, incident TEXT NOT NULL,"
    " signal TEXT NOT NULL, action TEXT NOT NULL, culprit TEXT NOT NULL, pid INTEGER NOT NULL,"
    " taken TEXT NOT NULL, state TEXT NOT NULL, outcome TEXT, boot_id TEXT NOT NULL, uptime INTEGER NOT NULL,"
    " agent INTEGER NOT NULL, agent_started INTEGER NOT NULL);"
    "CREATE TABLE IF NOT EXISTS adjustments (action INTEGER NOT NULL, knob TEXT NOT NULL, pid INTEGER NOT NULL,"
    " tid INTEGER NOT NULL, started INTEGER NOT NULL, path TEXT NOT NULL, old TEXT NOT NULL, new TEXT NOT NULL);"
    "CREATE INDEX IF NOT EXISTS adjustments_by_action ON adjustments (action);";
/* clang-format on */

struct database {
    sqlite3 *handle;
    char *path;
    enum database_use use;
    enum rights rights; /* SQLite opens files beside the database at any time */
    struct database *companion;
    bool prepared;
    int code; /* SQLite's, of the last failure */
};

static int refuse(struct database *database)
{
    database->code = sqlite3_errcode(database->handle);
    error_set(0, "%s: %s", database->path, sqlite3_errmsg(database->handle));
    return -1;
}

static int execute(struct database *database, const char *statements)
{
    if (sqlite3_exec(database->handle, statements, NULL, NULL, NULL) == SQLITE_OK)
        return 0;
    refuse(database);
    sqlite3_exec(database->handle, "ROLLBACK", NULL, NULL, NULL);
    return -1;
}

static json_t *read_column(sqlite3_stmt *statement, int column)
{
    switch (sqlite3_column_type(statement, column)) {
    case SQLITE_INTEGER:
        return json_integer(sqlite3_column_int64(statement, column));
    case SQLITE_FLOAT:
        return json_real(sqlite3_column_double(statement, column));
    default:
        return json_text(bytes_of((const char *)sqlite3_column_text(statement, column) ?: ""));
    }
}

static json_t *read_rows(struct database *database, const char *query)
{
    sqlite3_stmt *statement = NULL;
    json_auto_t *rows = json_array();
    int code = sqlite3_prepare_v2(database->handle, query, -1, &statement, NULL);
    while ((code == SQLITE_OK || code == SQLITE_ROW) && (code = sqlite3_step(statement)) == SQLITE_ROW) {
        json_t *row = json_object();
        for (int i = 0; i < sqlite3_column_count(statement); i++)
            json_object_set_new(row, sqlite3_column_name(statement, i), read_column(statement, i));
        json_array_append_new(rows, row);
    }
    if (code != SQLITE_DONE)
        refuse(database);
    sqlite3_finalize(statement);
    return code == SQLITE_DONE ? json_incref(rows) : NULL;
}

/* Two tools of one pipeline may both find it empty, so making the tables twice is no error. */
static int prepare(struct database *database)
{
    if (database->prepared)
        return 0;
    json_auto_t *rows = read_rows(database, "SELECT *, (SELECT count(*) FROM sqlite_master) AS tables "
                                            "FROM pragma_user_version, pragma_application_id");
    const json_t *facts = json_array_get(rows, 0);
    bool empty = !member_number(facts, "tables", 0);
    if (!rows)
        return -1;
    database->code = SQLITE_MISMATCH;
    if (empty ? database->use == DATABASE_READ : member_number(facts, "application_id", 0) != APPLICATION_ID)
        return fail(empty ? "%s is empty; ks-signal --db fills one" : "%s is another program's database",
                    database->path);
    if (member_number(facts, "user_version", 0) > SCHEMA_VERSION)
        return fail("%s is of a later release (schema %d; this one has %d)", database->path,
                    (int)member_number(facts, "user_version", 0), SCHEMA_VERSION);
    AUTO_FREE char *making =
        xprintf("BEGIN IMMEDIATE; %s PRAGMA application_id = %d; PRAGMA user_version = %d; COMMIT", schema,
                APPLICATION_ID, SCHEMA_VERSION);
    if (database->use != DATABASE_READ &&
        (execute(database, "PRAGMA journal_mode = WAL") < 0 ||
         execute(database, database->use == DATABASE_DURABLE ? "PRAGMA synchronous = FULL"
                                                             : "PRAGMA synchronous = NORMAL") < 0 ||
         (empty && execute(database, making) < 0)))
        return -1;
    database->prepared = true;
    return 0;
}

static struct database *open_with_rights(const char *path, enum database_use use, enum rights rights)
{
    WITH_RIGHTS(rights);
    AUTO(database) struct database *database = NEW(struct database);
    *database = (struct database){.path = xstrdup(path), .use = use, .rights = rights};
    if (use == DATABASE_READ ? faccessat(AT_FDCWD, path, R_OK, AT_EACCESS) < 0 : file_ensure(path) < 0) {
        error_set(errno, "cannot open %s", path);
        return NULL;
    }
    if (sqlite3_open_v2(path, &database->handle,
                        use == DATABASE_READ ? SQLITE_OPEN_READONLY : SQLITE_OPEN_READWRITE,
                        NULL) != SQLITE_OK) {
        refuse(database);
        return NULL;
    }
    database_set_busy_timeout(database, use == DATABASE_WRITE ? 0 : USUAL_PATIENCE_MS);
    return prepare(database) == 0 || database->code == SQLITE_BUSY || database->code == SQLITE_FULL ||
                   database->code == SQLITE_IOERR
               ? TAKE(database)
               : NULL;
}

/* A path that no user but root can influence. Its links would be someone's choice, so it must have none. */
static bool is_roots_own(const char *path)
{
    WITH_RIGHTS(RIGHTS_ROOT);
    AUTO_FREE char *here = getcwd(NULL, 0);
    AUTO_FREE char *resolved = realpath(path, NULL);
    AUTO_FREE char *spelled = path_absolute(here ?: "/", path);
    return resolved && !strstr(path, "..") && streq(resolved, spelled) && file_check_private(resolved) == 0;
}

struct database *database_open(const char *path, enum database_use use)
{
    bool as_root =
        (use == DATABASE_DURABLE || use == DATABASE_AUDIT) && rights_are_split() && is_roots_own(path);
    return open_with_rights(path, use == DATABASE_AUDIT ? DATABASE_READ : use,
                            as_root ? RIGHTS_ROOT : RIGHTS_INVOKER);
}

int database_check_private(struct database *database)
{
    static const char *const suffixes[] = {"", "-wal", "-shm", "-journal"};
    WITH_RIGHTS(database->rights);
    for (size_t i = 0; i < LENGTH(suffixes); i++) {
        AUTO_FREE char *path = xprintf("%s%s", sqlite3_db_filename(database->handle, "main"), suffixes[i]);
        if (file_check_private(path) < 0)
            return -1;
    }
    /* The files that we have open may not be those that have these names now. */
    if (rights_are_split() && database->rights != RIGHTS_ROOT)
        return fail("it was opened with the rights of the user who called sudo");
    return 0;
}

struct database **database_companion(struct database *database)
{
    return &database->companion;
}

void database_set_busy_timeout(struct database *database, int milliseconds)
{
    sqlite3_busy_timeout(database->handle, milliseconds);
}

static char *compose(const char *format, va_list arguments)
{
    char *made = sqlite3_vmprintf(format, arguments), *copy = xstrdup(made ?: "out of memory");
    sqlite3_free(made);
    return copy;
}

void database_compose(strings *statements, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    vec_push(statements, compose(format, arguments));
    va_end(arguments);
}

int database_commit(struct database *database, const strings *statements)
{
    WITH_RIGHTS(database->rights);
    if (prepare(database) < 0 || execute(database, "BEGIN IMMEDIATE") < 0)
        return -1;
    vec_each(statement, statements)
        if (execute(database, *statement) < 0)
            return -1;
    return execute(database, "COMMIT");
}

json_t *database_query(struct database *database, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    AUTO_FREE char *query = compose(format, arguments);
    va_end(arguments);
    WITH_RIGHTS(database->rights);
    return prepare(database) < 0 ? NULL : read_rows(database, query);
}

void database_free(struct database *database)
{
    if (!database)
        return;
    WITH_RIGHTS(database->rights);
    database_free(database->companion);
    sqlite3_close(database->handle);
    free(database->path);
    free(database);
}
