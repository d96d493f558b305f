/* A rolling history: a directory of streams, each of which can be read alone. */
#pragma once

#include "evidence/bundle/output.h"

struct history;

/* Locks the directory. Files that are older than `keep` will be removed. */
struct history *history_open(const char *directory, int64_t keep);
bool history_needs_rotation(const struct history *history, int64_t now);
/* Does history_finish(), and begins a new file. */
int history_rotate(struct history *history, int64_t now);
/* The current file; NULL before the first rotation. */
struct output *history_output(struct history *history);
/* Ends the current file, compresses the files that are not compressed yet, and removes the expired ones. */
int history_finish(struct history *history);
void history_free(struct history *history);
DEFINE_CLEANUP(history)
