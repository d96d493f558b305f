/* The SQLite database that ks-signal and ks-agent share. ks-signals(5) has the schema. */
#pragma once

#include "base/json.h"

struct database;

enum database_use {
    DATABASE_READ,
    DATABASE_WRITE,   /* it is created if it is missing */
    DATABASE_DURABLE, /* likewise, and each commit is synced; for the agent's journal of actions */
    DATABASE_AUDIT,   /* reads such a journal */
};

/*
 * Opening succeeds even if the database is locked or the disk is full. It fails for a database of another
 * program or of a later release. Under sudo the file is accessed with the invoker's rights, unless it is an
 * existing journal and only root can change any part of its path.
 */
struct database *database_open(const char *path, enum database_use use);
/* Fails if a user other than root and the real one can edit it. */
int database_check_private(struct database *database);
/* A slot in which the caller may keep a second database, which is then closed together with this one. */
struct database **database_companion(struct database *database);
/* Sets how long to wait for a lock. */
void database_set_busy_timeout(struct database *database, int milliseconds);

/*
 * Appends a statement to a list. The formats here are those of sqlite3_mprintf(), where %Q quotes a string.
 */
void database_compose(strings *statements, const char *format, ...);
/* Runs the statements in one transaction. */
int database_commit(struct database *database, const strings *statements);
/* Runs one statement, and returns its rows as an array of objects, or NULL. */
json_t *database_query(struct database *database, const char *format, ...);
void database_free(struct database *database);
DEFINE_CLEANUP(database)
