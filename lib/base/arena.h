/* Memory for many small objects that are all freed together. It has none of the overhead of malloc(). */
#pragma once

#include "base/alloc.h"

/* Empty when zeroed. */
struct arena {
    VEC(char *) blocks;
    char *next; /* the unused part of the latest block */
    size_t left;
};

/* Returns zeroed memory that is aligned for a pointer or a 64-bit number. */
void *arena_alloc(struct arena *arena, size_t size) __attribute__((returns_nonnull));
void arena_cleanup(struct arena *arena);
