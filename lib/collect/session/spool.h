/*
 * A queue of bytes between the thread that drains the kernel and the one that writes the output, so that a
 * slow reader loses nothing. It overflows from memory into a file without a name.
 */
#pragma once

#include "evidence/stream/source.h"

struct spool;

struct spool *spool_new(size_t limit, const struct idle_hook *idle);
/* Never waits and never drops; the producer watches spool_is_full() instead. A chunk_consumer. */
int spool_push(void *context, struct bytes chunk);
bool spool_is_full(struct spool *spool);
/* Nothing more will be pushed. */
void spool_close(struct spool *spool);
/* The reading end, which belongs to the spool. */
struct source *spool_source(struct spool *spool);
void spool_free(struct spool *spool);
DEFINE_CLEANUP(spool)
