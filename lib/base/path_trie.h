/* A tree of path names. Users embed `struct trie_node` at the start of their own node type. */
#pragma once

#include "base/map.h"

struct trie_node {
    struct trie_node *parent, *first_child, *last_child,
        *sibling;     /* children in the order of first mention */
    const char *path; /* absolute */
};

struct path_trie {
    struct map nodes; /* by path */
    size_t node_size;
};

#define trie_each_child(child, node) \
    for (struct trie_node *child = (node)->first_child; (child); (child) = (child)->sibling)
/* Visits `top` and everything below it, parents first. */
#define trie_each_below(node, top) \
    for (struct trie_node *node = (top); (node); (node) = trie_node_next(node, top))

/* Paths must be absolute and normal. */
void *path_trie_find(const struct path_trie *names, const char *path);
/* Finds a node, or adds it and the missing ones above it, zeroed. */
void *path_trie_make(struct path_trie *names, const char *path);
/* The path that has the place below `to` that `node` has below `from`. The caller frees it. */
char *trie_node_moved_path(const struct trie_node *node, const struct trie_node *from,
                           const struct trie_node *to);
struct trie_node *trie_node_next(const struct trie_node *node, const struct trie_node *top);
