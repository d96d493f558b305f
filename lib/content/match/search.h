/*
 * Searches stored bytes for an original in every form that we know: plain, encoded, embedded in other data,
 * escaped, and XORed with a repeating key.
 *
 * The bytes are first unwrapped as one whole (layers.h). Unless that accounts for the original, they are
 * searched for embedded streams (embedded.h), for runs of digits (digits.h) and as folded text (folded.h).
 * All that these steps decode is collected, and searched in the same way in the next round. That is how gzip
 * in base64 in JSON in gzip is found. These three steps read only what a survey (survey.h) has marked for
 * them.
 */
#pragma once

#include "content/match/layers.h"

/* Decodes without searching, so `unwrapper` needs no original. The result is in `largest` and `broken`. */
void unwrap_stored(struct unwrapper *unwrapper, const struct stored *stored);
/* Whether the bytes begin like a compressed stream, or like an archive that compresses. */
bool stored_is_compressed(const struct stored *stored);
/*
 * Decodes a compressed stream or archive and recognises whole files in it, so `unwrapper` needs no index.
 * Returns false if the bytes are anything else, or have more after it.
 */
bool search_whole_files(struct unwrapper *unwrapper, const struct stored *stored);
/* Adds its results to `unwrapper`. Returns the length of the XOR key that hid the original, or 0. */
uint64_t search_stored(struct unwrapper *unwrapper, const struct stored *stored);
