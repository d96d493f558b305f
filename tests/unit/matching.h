/* What the tests of the matcher share. */
#pragma once

#include "check.h"

#include "content/match/matcher.h"

/* Feeds `data` to a matcher in parts of random sizes, and returns how much of the original it found. */
static inline uint64_t found_in(struct anchor_index *index, struct bytes data)
{
    coverage found = {0};
    struct matcher matcher = {.index = index, .found = &found};
    for (size_t at = 0, size; at < data.size; at += size) {
        size = 1 + draw(MIN(data.size - at, 3000));
        matcher_add(&matcher, (struct bytes){data.data + at, size});
    }
    matcher_finish(&matcher);
    uint64_t total = coverage_total(&found);
    free(found.at);
    return total;
}
