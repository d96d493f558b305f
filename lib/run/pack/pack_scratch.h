/* The scratch files that the tracer writes a pack to, and the way from those into a bundle. */
#pragma once

#include "collect/pack/setup.h"
#include "evidence/bundle/output.h"

#define PACK_SETUP_UNOPENED ((struct pack_setup){.index = -1, .blobs = -1})

/* Fills in `index`, `blobs` and `status`. */
int pack_setup_open(struct pack_setup *setup);
void pack_setup_cleanup(struct pack_setup *setup);

/*
 * Call it once the tracer has finished. It completes the index with the event `start` and, unless that is
 * NULL, with a gap. Returns the pack as a reader will find it, without its contents.
 */
struct pack *pack_setup_complete(const struct pack_setup *setup, struct event *start, const char *gap);
/* `input` is a scratch file with standard input, or -1. This frees the space of the blobs. */
int pack_setup_attach(struct pack_setup *setup, int input, bool hurried, struct output *bundle);

/* For struct command_start: runs in the command before its exec. */
int pack_fix_addresses(const void *unused);
