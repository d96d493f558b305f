/*
 * Finds text that was escaped or reflowed on its way: put into JSON, a URL or XML, stripped of its newlines,
 * indented, or several of these.
 *
 * We cannot know which escapes to undo, since the original may have some of its own. So the original and the
 * data are both folded: all escapes are undone, several times over, and white space is dropped. Whatever was
 * done to a piece, both sides then come to the same bytes, which the ordinary matcher finds.
 */
#pragma once

#include "content/decode/stored.h"
#include "content/match/matcher.h"

#define UNESCAPING_DEPTH 4

struct unescaping {
    struct source *stages[UNESCAPING_DEPTH];
};

/* Borrows `inner`, and returns a source of it without escapes that lasts until the cleanup. */
struct source *unescaping_open(struct unescaping *unescaping, struct source *inner);
void unescaping_cleanup(struct unescaping *unescaping);

/* Empty when zeroed. */
struct folder {
    char last;
    unsigned dropped; /* since `last` */
};

/* Appends what is kept of unescaped text. `gaps`, unless NULL, gets for each byte how many were dropped
 * before it. */
void fold(struct folder *folder, struct bytes text, struct buf *out, struct buf *gaps);

/* Set `original` and zero the rest. */
struct folded {
    struct original *original;
    struct original *copy, *gaps;
    struct index *index;
};

/* Folds the original on first use. A failure becomes the original's problem. */
struct index *folded_index(struct folded *folded);
void folded_cleanup(struct folded *folded);
