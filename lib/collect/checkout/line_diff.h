/* The lines in which two versions of a file differ. */
#pragma once

#include "base/map.h"
#include "base/text_diff.h"
#include "collect/checkout/test_text.h"

struct line_diff {
    code_lines old, new;
    hunk_list hunks;
    struct map old_tests, new_tests, old_words; /* sets */
};

/* The lines borrow from the two texts. */
void line_diff_init(struct line_diff *diff, struct bytes before, struct bytes after);
void line_diff_cleanup(struct line_diff *diff);

/* Takes the next identifier off `*rest`. It is empty if there is none. */
struct bytes next_identifier(struct bytes *rest);
/* Adds the identifiers of the lines from `start` up to `end` to the set. */
void add_identifiers(struct map *set, const code_lines *lines, size_t start, size_t end);
