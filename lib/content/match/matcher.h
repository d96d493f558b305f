/*
 * Finds pieces of an original in other bytes, at any offset. A piece is a run of at least index_piece()
 * bytes, usually 64. matcher.c explains the mechanism.
 */
#pragma once

#include "content/match/needles.h"

struct anchor_index;

struct anchor_index *index_new(struct original *original);
/*
 * Indexes a folded original. For each of its bytes, `gaps` has the number of bytes dropped before that one.
 */
struct anchor_index *index_new_folded(struct original *original, struct original *gaps);
/* The length of the shortest input that can match. Folded text and short files make it less than a piece. */
uint64_t index_shortest(const struct anchor_index *index);
/* The length of a piece: every match that is at least this long is found. */
uint64_t index_piece(const struct anchor_index *index);
void index_free(struct anchor_index *index);

struct span {
    uint64_t start, end;
};

/* The parts of the original that were found. */
typedef VEC(struct span) coverage;

/* Returns how many bytes were found. It also sorts and merges the spans. */
uint64_t coverage_total(coverage *found);
/* Returns how many bytes of `span` were found. Call coverage_total() first. */
uint64_t coverage_within(const coverage *found, struct span span);

/* Any string that is shorter than this occurs in random bytes sooner or later. */
#define SHORTEST_UNLIKELY_MATCH 5

/* Searches one stream of input. Set `index` and `found`, and zero the rest. */
struct matcher {
    struct anchor_index *index;
    coverage *found;

    /* The input. */
    struct buf window; /* the latest bytes */
    uint64_t dropped;  /* how many bytes came before the window */
    size_t at;         /* where in the window the search for anchors goes on */
    size_t needles_at; /* where in the window the search for needles goes on */

    /* The current or latest match. */
    bool following;         /* it reached the end of the window, and may go on */
    uint64_t cursor;        /* where it ends in the original */
    uint64_t ended_at;      /* where it ends in the input */
    size_t resume_distance; /* for how many more bytes of input it may resume at `cursor` */
    uint64_t ordered_from;  /* where in the original the latest series of pieces in order began */

    /* The results, besides `found`. */
    uint64_t hits;
    uint64_t followed;               /* how many bytes matched */
    const struct needle *weak_match; /* the longest weak needle that was found; it does not count as a hit */
    bool jumped;         /* two pieces were adjacent in the input that are not adjacent in the original */
    bool whole_in_order; /* the pieces came in order from the start of the original to its end */
};

void matcher_add(struct matcher *matcher, struct bytes data);
void matcher_finish(struct matcher *matcher);
