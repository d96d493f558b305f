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
#include "content/decode/unescaping.h"
#include "content/match/matcher.h"

/* What fold() remembers between calls. Zero it to begin. */
struct fold_state {
    char last; /* the last byte that was kept */
    unsigned
        dropped; /* how many bytes were dropped since then, up to UINT8_MAX; only right if `gaps` is given */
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
    unsigned scans; /* how often the search has tried to do without it; see folded_scan.h */
};

/* Returns the index of the folded original. A failure is stored in the original's `problem`. */
struct anchor_index *folded_index(struct folded *folded);
void folded_cleanup(struct folded *folded);
