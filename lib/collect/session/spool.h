/*
 * A queue of bytes between the thread that drains the kernel and the one that writes the output, so that a
 * slow reader loses nothing. It overflows from memory into an unlinked file.
 */
#pragma once

#include "evidence/stream/source.h"

struct spool;

struct spool *spool_new(size_t limit, const struct idle_hook *idle);
/* A chunk_consumer whose context is the spool. It neither waits nor drops data, so the producer must watch
 * spool_is_full(). */
int spool_push(void *context, struct bytes data);
bool spool_is_full(struct spool *spool);
/* Tells the reader that nothing more will be pushed. */
void spool_close(struct spool *spool);
/* The reading end, which belongs to the spool. */
struct source *spool_source(struct spool *spool);
void spool_free(struct spool *spool);
DEFINE_CLEANUP(spool)
