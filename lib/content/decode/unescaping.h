/* Undoes all kinds of escapes, several times over. */
#pragma once

#include "content/decode/step.h"
#include "evidence/stream/source.h"

#define UNESCAPING_DEPTH 4
/* An escape and those that it gives rise to on later levels involve no byte that is this far from its start.
 */
#define UNESCAPING_REACH ((size_t)UNESCAPING_DEPTH * DECODER_LOOKAHEAD)

/* Borrows `inner`. The result is what UNESCAPING_DEPTH decoders of "escapes" in a row would give. */
struct source *unescaping_open(struct source *inner);
