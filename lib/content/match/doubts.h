/* Settles whether some pieces of the input are in the original, where the index cannot tell. */
#pragma once

#include "content/match/anchors.h"

/* Zero it to begin. */
struct doubts {
    struct map pieces; /* only the keys are used */
};

/* Adds each piece that lies wholly in `input`. Returns false if there is no room for one. */
bool doubts_add(struct doubts *doubts, struct bytes input);
/* Returns true only if the whole original has been read, and has none of the pieces. */
bool doubts_refute(const struct doubts *doubts, struct anchor_index *index);
void doubts_cleanup(struct doubts *doubts);
