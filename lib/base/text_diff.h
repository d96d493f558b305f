/* The lines in which two texts differ, by libgit2. */
#pragma once

#include "base/buf.h"

/* Ranges of lines, counted from 0, that an edit has put in each other's place. */
struct hunk {
    size_t old_start, old_end, new_start, new_end;
};

typedef VEC(struct hunk) hunk_list;

/* Adds the hunks to `found`. White space at the end of a line is no difference. */
int text_diff_hunks(struct bytes before, struct bytes after, hunk_list *found);

/* Empty when zeroed. */
struct unified_diff {
    struct buf text;       /* the hunks as diff -u prints them, without the two lines that name the files */
    size_t lines, omitted; /* those that are in `text`, and those that are past the limit */
    size_t added, removed; /* in all */
    bool shortened;        /* only a part of some long line is given */
};

int text_diff_unified(struct bytes before, struct bytes after, size_t line_limit, struct unified_diff *diff);
void unified_diff_cleanup(struct unified_diff *diff);
