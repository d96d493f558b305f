/*
 * Looks for an original in stored bytes by every means: as they are, decoded, embedded, escaped and under
 * XOR.
 *
 * The bytes are first peeled as one whole. Unless that accounts for the original, they are searched for what
 * they carry (embedded.h) and as folded text (folded.h). Whatever all of this decodes is collected and
 * searched in the same way in the next round, which is how gzip in base64 in JSON in gzip is found.
 */
#pragma once

#include "content/match/layers.h"

/* Only decodes: `peeling` needs no original. */
void peel_stored(struct peeling *peeling, const struct stored *stored);
/* Adds to `peeling`. Returns the length of the repeating key under which the original was found, or 0. */
uint64_t search_stored(struct peeling *peeling, const struct stored *stored);
/* Searches the payload of a protocol that was met during a search. */
void search_carried(struct peeling *peeling, const struct stored *stored);
