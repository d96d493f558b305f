/*
 * Finds the pieces of an original in other bytes, at any offset. The original is indexed by short anchors at
 * a fixed stride; a hit is then compared byte by byte in both directions, so nothing rests on a hash.
 */
#pragma once

#include "content/match/needles.h"

struct index;

struct index *index_new(struct original *original);
/* For a folded original. `gaps` has a byte for each of its bytes: how many were dropped before that one. */
struct index *index_new_folded(struct original *original, struct original *gaps);
/* The fewest bytes that could be worth a look, which is less than a piece for folded text and short files. */
uint64_t index_shortest(const struct index *index);
/* The length from which every piece is found. */
uint64_t index_piece(const struct index *index);
void index_free(struct index *index);

struct span {
    uint64_t start, end;
};

/* The parts of the original that were found. */
typedef VEC(struct span) coverage;

/* It also sorts and merges the spans. */
uint64_t coverage_total(coverage *found);
/* After coverage_total(): how much of the span was found. */
uint64_t coverage_within(const coverage *found, struct span span);

/* Random bytes and garbage hold every shorter string sooner or later. */
#define SHORTEST_UNLIKELY_SCRAP 5

/* Set the first two members and zero the rest. */
struct matcher {
    struct index *index;
    coverage *found;
    struct buf window;
    size_t at;
    uint64_t cursor; /* in the original, just after the last match */
    bool following;
    uint64_t followed; /* how many bytes were matched, in all */
    size_t patience;   /* for how many more bytes the match may go on at the cursor, after some framing */
    uint64_t hits;
    size_t needles_at;
    const struct needle *scrap; /* the longest weak needle that was found; it is no hit */
    uint64_t dropped;           /* how many bytes have left the window */
    uint64_t ended_at;          /* in the searched bytes, just after the last match */
    uint64_t ordered_from;      /* in the original, where the pieces that came in order began */
    bool jumped; /* one piece directly followed another that it does not follow in the original */
    bool whole_in_order;
};

void matcher_add(struct matcher *matcher, struct bytes data);
void matcher_finish(struct matcher *matcher);
