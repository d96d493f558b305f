/* Gets one file out of a pack, for ks-cat --file. */
#pragma once

#include "evidence/bundle/output.h"
#include "evidence/pack/pack.h"

/* The path that stands for the command's standard input. */
#define PACK_INPUT_PATH "/dev/stdin"

/*
 * Finds the contents that `path` had in that phase. PACK_EITHER means before the run if the path was there
 * then, and otherwise after it; in that case `note` may get a remark on the other version. On failure, the
 * message says why the pack has no contents.
 */
const struct pack_blob *pack_choose_version(const struct pack *pack, const char *path, enum pack_phase phase,
                                            struct buf *note);
/* Checks a blob against its digest, so that none of it need be written before it is known to be good. */
int pack_verify_blob(const struct pack *pack, const struct pack_blob *blob);

/* These write the exact bytes, except to a terminal, which gets text. */
int pack_write_blob(const struct pack *pack, const struct pack_blob *blob, struct output *output);
int pack_write_input(const struct pack *pack, struct output *output);
