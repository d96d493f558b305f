/* The SQLite database that ks-signal and ks-agent share. ks-signals(5) has the schema. */
#pragma once

#include "base/json.h"

struct database;

enum database_use {
    DATABASE_READ,
    DATABASE_WRITE,   /* made if it is missing */
    DATABASE_DURABLE, /* likewise, and each commit is synced */
    DATABASE_AUDIT,   /* a journal is only read */
};

/*
 * One that is locked or full opens all the same; another program's or a later release's does not. Under sudo
 * it has the invoker's rights, except for an existing journal whose whole path is root's alone.
 */
struct database *database_open(const char *path, enum database_use use);
/* Fails if a user other than root and the real one can edit it. */
int database_check_private(struct database *database);
/* A place for a second database, which is closed with this one. */
struct database **database_companion(struct database *database);
/* How long to wait for a lock. */
void database_set_busy_timeout(struct database *database, int milliseconds);

/* The formats are sqlite3_mprintf()'s, in which %Q quotes a text. */
void database_compose(strings *statements, const char *format, ...);
/* Runs all of them or none. */
int database_commit(struct database *database, const strings *statements);
/* Runs one statement, and returns its rows as an array of objects, or NULL. */
json_t *database_query(struct database *database, const char *format, ...);
void database_free(struct database *database);
DEFINE_CLEANUP(database)
