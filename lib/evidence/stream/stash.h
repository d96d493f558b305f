/* Events set aside in scratch space, for a tool that needs a second pass. */
#pragma once

#include "evidence/stream/event.h"

struct stash;

struct stash *stash_new(void);
struct sink *stash_sink(struct stash *stash);
/* As reader_next(). The first call ends the writing. */
int stash_next(struct stash *stash, const struct event **event);
void stash_free(struct stash *stash);
DEFINE_CLEANUP(stash)
