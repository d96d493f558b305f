/*
 * Finds pieces of an original in other bytes, at any offset. A piece is a run of at least piece_for()
 * bytes, usually 64. matcher.c explains the mechanism.
 */
#pragma once

#include "content/match/anchors.h"
#include "content/match/coverage.h"
#include "content/match/doubts.h"

/* Searches one stream of input. Set `index` and `found`, and zero the rest. */
struct matcher {
    struct anchor_index *index;
    coverage *found;

    /* The input. */
    struct buf window; /* the latest bytes */
    uint64_t dropped;  /* how many bytes came before the window */
    size_t at;         /* where in the window the search for anchors goes on */
    size_t needles_at; /* where in the window the search for needles goes on */

    /* What the sieve let pass. Offsets count from the start of the input. */
    spans candidates;      /* the offsets at which an anchor may be part of a piece */
    size_t next_candidate; /* those before this one have been dealt with */
    uint64_t sifted_until; /* `candidates` is complete up to here */

    /* The current or latest match. */
    bool following;         /* it reached the end of the window, and may go on */
    uint64_t cursor;        /* where it ends in the original */
    uint64_t ended_at;      /* where it ends in the input */
    size_t resume_distance; /* for how many more bytes of input it may resume at `cursor` */
    uint64_t ordered_from;  /* where in the original the latest series of pieces in order began */

    /* Until a match is `certain`, `doubts` has the pieces of the input that overlap any match. */
    bool certain;
    struct doubts doubts;

    /* The results, besides `found`. */
    uint64_t hits;
    bool found_needle;               /* one of the hits is a short file */
    uint64_t followed;               /* how many bytes matched */
    const struct needle *weak_match; /* the longest weak needle that was found; it does not count as a hit */
    const struct needle *varied_weak_match; /* the latest that is `varied` */
    bool jumped;         /* two pieces were adjacent in the input that are not adjacent in the original */
    bool whole_in_order; /* the pieces came in order from the start of the original to its end */
};

void matcher_add(struct matcher *matcher, struct bytes data);
void matcher_finish(struct matcher *matcher);
/* Takes back the hits of a finished matcher, and empties `found`. */
void matcher_retract(struct matcher *matcher);
