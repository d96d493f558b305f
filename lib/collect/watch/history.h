/* A rolling history: a directory of streams, each of which can be read alone. */
#pragma once

#include "evidence/bundle/output.h"

struct history;

struct history *history_open(const char *directory, int64_t keep);
/* Whether the next event should begin a new stream. */
bool history_is_due(const struct history *history, int64_t now);
/* Begins one, packs those before it, and removes those that are too old. */
int history_turn(struct history *history, int64_t now);
struct output *history_output(struct history *history);
int history_finish(struct history *history);
void history_free(struct history *history);
DEFINE_CLEANUP(history)
