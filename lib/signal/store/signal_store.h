/* Signals, baselines and a history by the minute, in SQLite. ks-signals(5) has the schema. */
#pragma once

#include "signal/engine/engine.h"

struct store;

/* Events go through its sink and on to `next`. While the database is locked or full, rows wait in memory. */
struct store *store_open(const char *path, int64_t keep, struct sink *next,
                         void (*warn)(const char *message));
struct sink *store_sink(struct store *store);
/* The engine whose baselines are kept. It must outlive the store's use. */
void store_follow(struct store *store, const struct engine *engine);
/* Fails if some rows could still not be written. */
int store_finish(struct store *store);
void store_free(struct store *store);
DEFINE_CLEANUP(store)
