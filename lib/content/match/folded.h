/*
 * Folds text, so that it is found even if it was put into JSON, a URL or XML, stripped of its newlines or
 * indented.
 *
 * We cannot know which escapes to undo, since the original may contain escapes of its own. So the original
 * and the input are both folded: all escapes are undone, several times over, and white space is dropped. Both
 * then come to the same bytes, which the ordinary matcher finds.
 */
#pragma once

#include "content/decode/stored.h"
#include "content/match/matcher.h"

#define UNESCAPING_DEPTH 4

/* A chain of decoders, each of which undoes one level of escapes. */
struct unescaping {
    struct source *stages[UNESCAPING_DEPTH];
};

/* Borrows `inner`, and returns a source of it without escapes that lasts until the cleanup. */
struct source *unescaping_open(struct unescaping *unescaping, struct source *inner);
void unescaping_cleanup(struct unescaping *unescaping);

/* What fold() remembers between calls. Zero it to begin. */
struct fold_state {
    char last;        /* the last byte that was kept */
    unsigned dropped; /* how many bytes were dropped since then, up to UINT8_MAX */
};

/*
 * Appends the unescaped `text` to `out` without its white space. Unless `gaps` is NULL, it receives one byte
 * for each byte of `out`: the number of bytes that were dropped before that one.
 */
void fold(struct fold_state *state, struct bytes text, struct buf *out, struct buf *gaps);

/* The folded form of an original, which is built on first use. Set `original` and zero the rest. */
struct folded {
    struct original *original;
    struct original *copy, *gaps;
    struct anchor_index *index;
};

/* Returns the index of the folded original. A failure is stored in the original's `problem`. */
struct anchor_index *folded_index(struct folded *folded);
void folded_cleanup(struct folded *folded);
