/* A temporary store of events in a scratch file, for a tool that needs a second pass over its input. */
#pragma once

#include "evidence/stream/event.h"

struct stash;

struct stash *stash_new(void);
struct sink *stash_sink(struct stash *stash);
/* Reads the events back, as reader_next() does. Nothing may be added after the first call. */
int stash_next(struct stash *stash, const struct event **event);
void stash_free(struct stash *stash);
DEFINE_CLEANUP(stash)
