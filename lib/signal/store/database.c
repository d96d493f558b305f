/* Opens the SQLite database, creates its tables, and runs statements with the right user's rights. */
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
#define DEFAULT_BUSY_TIMEOUT_MS 2000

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
    enum rights rights; /* needed for every call, since SQLite may open its side files at any time */
    struct database *companion;
    bool initialized;
    int error_code; /* SQLite's, for the last failure */
};

static int fail_sqlite(struct database *database)
{
    database->error_code = sqlite3_errcode(database->handle);
    return fail("%s: %s", database->path, sqlite3_errmsg(database->handle));
}

static int execute(struct database *database, const char *statements)
{
    if (sqlite3_exec(database->handle, statements, NULL, NULL, NULL) == SQLITE_OK)
        return 0;

    fail_sqlite(database);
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

static json_t *read_row(sqlite3_stmt *statement)
{
    json_t *row = json_object();

    for (int i = 0; i < sqlite3_column_count(statement); i++)
        json_object_set_new(row, sqlite3_column_name(statement, i), read_column(statement, i));
    return row;
}

static json_t *read_rows(struct database *database, const char *query)
{
    sqlite3_stmt *statement = NULL;
    json_auto_t *rows = json_array();

    int code = sqlite3_prepare_v2(database->handle, query, -1, &statement, NULL);
    if (code == SQLITE_OK)
        while ((code = sqlite3_step(statement)) == SQLITE_ROW)
            json_array_append_new(rows, read_row(statement));

    if (code != SQLITE_DONE)
        fail_sqlite(database);
    sqlite3_finalize(statement);
    return code == SQLITE_DONE ? json_incref(rows) : NULL;
}

/* Fails unless the database is ours, or is empty and may be filled. */
static int check_header(struct database *database, bool *empty)
{
    json_auto_t *rows = read_rows(database, "SELECT *, (SELECT count(*) FROM sqlite_master) AS tables "
                                            "FROM pragma_user_version, pragma_application_id");
    if (!rows)
        return -1;

    const json_t *header = json_array_get(rows, 0);
    uint64_t version = member_number(header, "user_version", 0);
    *empty = !member_number(header, "tables", 0);

    /* None of the failures below is transient. */
    database->error_code = SQLITE_MISMATCH;
    if (*empty && database->use == DATABASE_READ)
        return fail("%s is empty; ks-signal --db fills one", database->path);
    if (!*empty && member_number(header, "application_id", 0) != APPLICATION_ID)
        return fail("%s is another program's database", database->path);
    if (version > SCHEMA_VERSION)
        return fail("%s is of a later release (schema %d; this one has %d)", database->path, (int)version,
                    SCHEMA_VERSION);
    return 0;
}

static int set_journal_mode(struct database *database)
{
    if (execute(database, "PRAGMA journal_mode = WAL") < 0)
        return -1;
    if (database->use == DATABASE_DURABLE)
        return execute(database, "PRAGMA synchronous = FULL");
    return execute(database, "PRAGMA synchronous = NORMAL");
}

/* Two tools in one pipeline may both find the database empty, so creating the tables twice is no error. */
static int create_tables(struct database *database)
{
    AUTO_FREE char *statements =
        xprintf("BEGIN IMMEDIATE; %s PRAGMA application_id = %d; PRAGMA user_version = %d; COMMIT", schema,
                APPLICATION_ID, SCHEMA_VERSION);

    return execute(database, statements);
}

/* Each use of the database calls this, because it may have been locked when it was opened. */
static int initialize(struct database *database)
{
    bool empty = false;

    if (database->initialized)
        return 0;
    if (check_header(database, &empty) < 0)
        return -1;
    if (database->use != DATABASE_READ && set_journal_mode(database) < 0)
        return -1;
    if (empty && create_tables(database) < 0)
        return -1;

    database->initialized = true;
    return 0;
}

static bool is_transient(int error_code)
{
    return error_code == SQLITE_BUSY || error_code == SQLITE_FULL || error_code == SQLITE_IOERR;
}

static struct database *open_with_rights(const char *path, enum database_use use, enum rights rights)
{
    WITH_RIGHTS(rights);
    AUTO(database) struct database *database = NEW(struct database);
    *database = (struct database){.path = xstrdup(path), .use = use, .rights = rights};

    int result = use == DATABASE_READ ? faccessat(AT_FDCWD, path, R_OK, AT_EACCESS) : file_ensure(path);
    if (result < 0) {
        error_set(errno, "cannot open %s", path);
        return NULL;
    }

    int flags = use == DATABASE_READ ? SQLITE_OPEN_READONLY : SQLITE_OPEN_READWRITE;
    if (sqlite3_open_v2(path, &database->handle, flags, NULL) != SQLITE_OK) {
        fail_sqlite(database);
        return NULL;
    }

    database_set_busy_timeout(database, use == DATABASE_WRITE ? 0 : DEFAULT_BUSY_TIMEOUT_MS);
    if (initialize(database) < 0 && !is_transient(database->error_code))
        return NULL;
    return TAKE(database);
}

/* Whether no user but root can influence the path. Anyone might have planted a link, so it must have none. */
static bool is_controlled_by_root(const char *path)
{
    WITH_RIGHTS(RIGHTS_ROOT);
    AUTO_FREE char *here = getcwd(NULL, 0);
    AUTO_FREE char *resolved = realpath(path, NULL);
    AUTO_FREE char *literal = path_absolute(here ?: "/", path);

    return resolved && !strstr(path, "..") && streq(resolved, literal) && file_check_private(resolved) == 0;
}

struct database *database_open(const char *path, enum database_use use)
{
    bool is_journal = use == DATABASE_DURABLE || use == DATABASE_AUDIT;
    enum rights rights = RIGHTS_INVOKER;

    if (is_journal && rights_are_split() && is_controlled_by_root(path))
        rights = RIGHTS_ROOT;
    return open_with_rights(path, use == DATABASE_AUDIT ? DATABASE_READ : use, rights);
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

static char *format_sql(const char *format, va_list arguments)
{
    char *sql = sqlite3_vmprintf(format, arguments);
    char *copy = xstrdup(sql ?: "out of memory");

    sqlite3_free(sql);
    return copy;
}

void database_compose(strings *statements, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    vec_push(statements, format_sql(format, arguments));
    va_end(arguments);
}

int database_commit(struct database *database, const strings *statements)
{
    WITH_RIGHTS(database->rights);

    if (initialize(database) < 0 || execute(database, "BEGIN IMMEDIATE") < 0)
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
    AUTO_FREE char *query = format_sql(format, arguments);
    va_end(arguments);

    WITH_RIGHTS(database->rights);
    return initialize(database) < 0 ? NULL : read_rows(database, query);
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
