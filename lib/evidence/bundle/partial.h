/*
 * What stands in for an output while a run is being recorded, so that a kill -9 leaves evidence and no stale
 * result. NAME.partial is the stream so far, and an older NAME waits as NAME.superseded. Both go when the new
 * output is in place. The bundle is not made from NAME.partial, since the command could edit that.
 */
#pragma once

#include "base/buf.h"

#define PARTIAL_SUFFIX ".partial"

struct partial;

/* With `supersede`, an older file of that name is set aside. */
struct partial *partial_open(const char *path, bool supersede);
/* A chunk_consumer that never fails: after a failed write the stream simply ends. */
int partial_write(void *context, struct bytes chunk);
/* The new output is in place. */
void partial_commit(struct partial *partial);
/* Nothing was run, so the older file gets its name back. */
void partial_revert(struct partial *partial);
/* Without one of those two, the files stay. */
void partial_free(struct partial *partial);
DEFINE_CLEANUP(partial)
