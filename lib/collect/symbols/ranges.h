/* A map from ranges of addresses to pointers, for memory that is reused. */
#pragma once

#include "base/alloc.h"

struct range {
    uint64_t start, end;
    void *value; /* borrowed */
};

/* Empty when zeroed. */
struct ranges {
    void *tree; /* for tsearch(3) */
};

/* Removes every range that the new one overlaps. An empty range is ignored. */
void ranges_put(struct ranges *ranges, struct range range);
/* The range that holds `address`, or NULL. It is valid until the next change. */
const struct range *ranges_find(const struct ranges *ranges, uint64_t address);
void ranges_cleanup(struct ranges *ranges);
