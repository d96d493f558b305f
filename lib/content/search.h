/* Looks for an original in stored bytes by every means: as they are, decoded, embedded, and under XOR. */
#pragma once

#include "content/layers.h"

struct extent {
    uint64_t offset, size;
};

/* Bytes that can be read again and again: a file, or the pieces of a flow in the spool. */
struct stored {
    int fd;
    const struct extent *extents;
    size_t count;
    uint64_t size; /* may be less than the extents hold */
    bool joined;   /* from HTTP chunks, which do not nest */
};

/* Only decodes: `peeling` needs no original. */
void peel_stored(struct peeling *peeling, const struct stored *stored);
/* Adds to `peeling`. Returns the length of the repeating key under which the original was found, or 0. */
uint64_t search_stored(struct peeling *peeling, const struct stored *stored);
