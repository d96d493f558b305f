/*
 * The files that stand in for an output while a run is being recorded, so that a kill -9 leaves evidence and
 * no stale result. NAME.partial is the stream so far, and an older NAME is renamed to NAME.superseded. Both
 * are removed when the new output is in place. The bundle is not made from NAME.partial, since the command
 * could edit that.
 */
#pragma once

#include "base/buf.h"

#define PARTIAL_SUFFIX ".partial"

struct partial;

/* Creates NAME.partial for the output `path`. */
struct partial *partial_open(const char *path);
/* Renames an older file at the output's path to NAME.superseded. On failure it removes NAME.partial. */
int partial_supersede(struct partial *partial);
/* A chunk_consumer that never fails: after a failed write the stream simply ends. */
int partial_write(void *context, struct bytes chunk);
/* Removes both files. Call it when the new output is in place. */
void partial_commit(struct partial *partial);
/* Removes NAME.partial and gives the older file its name back. Call it if nothing was run. */
void partial_revert(struct partial *partial);
/* It removes no file. */
void partial_free(struct partial *partial);
DEFINE_CLEANUP(partial)
