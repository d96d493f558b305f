/*
 * Finds the pieces of an original in other bytes, at any offset. The original is indexed by short anchors at
 * a fixed stride; a hit is then compared byte by byte in both directions, so nothing rests on a hash.
 */
#pragma once

#include "content/original.h"

struct index;

struct index *index_new(struct original *original);
/* The length from which every piece is found. */
uint64_t index_piece(const struct index *index);
void index_free(struct index *index);

struct span {
    uint64_t start, end;
};

/* The parts of the original that were found. */
typedef VEC(struct span) coverage;

uint64_t coverage_total(coverage *found);

/* Set the first two members and zero the rest. */
struct matcher {
    struct index *index;
    coverage *found;
    struct buf window;
    size_t at;
    uint64_t cursor; /* in the original, just after the last match */
    bool following;
    size_t patience; /* for how many more bytes the match may go on at the cursor, after some framing */
    uint64_t hits;
};

void matcher_add(struct matcher *matcher, struct bytes data);
void matcher_finish(struct matcher *matcher);
