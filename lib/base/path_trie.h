/* A tree of path names. Users embed `struct name` at the start of their own node type. */
#pragma once

#include "base/map.h"

struct name {
    struct name *parent, *first_child, *last_child, *sibling; /* children in the order of first mention */
    const char *path;                                         /* absolute */
};

struct names {
    struct map nodes; /* by path */
    size_t node_size;
};

#define name_each_child(child, node) \
    for (struct name *child = (node)->first_child; (child); (child) = (child)->sibling)
/* Visits `top` and everything below it, parents first. */
#define name_each_below(node, top) for (struct name *node = (top); (node); (node) = name_next(node, top))

/* Paths must be absolute and normal. */
void *names_find(const struct names *names, const char *path);
/* Finds a node, or adds it and the missing ones above it, zeroed. */
void *names_make(struct names *names, const char *path);
/* The path that has the place below `to` that `node` has below `from`. The caller frees it. */
char *name_moved_path(const struct name *node, const struct name *from, const struct name *to);
struct name *name_next(const struct name *node, const struct name *top);
