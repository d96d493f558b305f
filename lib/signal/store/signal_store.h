/* Keeps signals, baselines and a per-minute history of the hosts in SQLite. See ks-signals(5). */
#pragma once

#include "signal/engine/engine.h"

struct store;

/*
 * Events go through its sink and on to `next`. While the database is locked or full, rows wait in memory.
 * Rows that are older than `retention` are deleted.
 */
struct store *store_open(const char *path, int64_t retention, struct sink *next,
                         void (*warn)(const char *message));
struct sink *store_sink(struct store *store);
/* Names the engine whose baselines are saved. It must live until store_finish() has returned. */
void store_set_engine(struct store *store, const struct engine *engine);
/* Fails if some rows could still not be written. */
int store_finish(struct store *store);
void store_free(struct store *store);
DEFINE_CLEANUP(store)
