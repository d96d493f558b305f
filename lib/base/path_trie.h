/* A tree of path names. Users embed `struct trie_node` at the start of their own node type. */
#pragma once

#include "base/arena.h"
#include "base/map.h"

struct trie_node {
    struct trie_node *parent;
    struct trie_node *first_child; /* the children are in the order in which they were added */
    struct trie_node *sibling;     /* the parent's next child */
    const char *path;              /* absolute; it is stored behind the user's node */
    uint32_t index;                /* in nodes.entries, which is the order in which the nodes were added */
    uint32_t last_child;           /* the index of that child, if there is one */
};

struct path_trie {
    struct map nodes;    /* by path */
    size_t node_size;    /* the size of the user's node type */
    struct arena *arena; /* where the nodes come from; if it is NULL, the user frees each */
};

#define trie_each_child(child, node) \
    for (struct trie_node *child = (node)->first_child; (child); (child) = (child)->sibling)
/* Visits `top` and everything below it, parents first. */
#define trie_each_below(node, top) \
    for (struct trie_node *node = (top); (node); (node) = trie_node_next(node, top))

/* The node of `path`, or NULL. Every path must be in the form that path_absolute() returns. */
void *path_trie_find(const struct path_trie *trie, const char *path);
/* The node of `path` or else that of its nearest ancestor, or NULL if the trie is empty. */
void *path_trie_nearest(const struct path_trie *trie, const char *path);
/* Finds a node, or adds it and the missing ones above it, zeroed. */
void *path_trie_make(struct path_trie *trie, const char *path);
/* The path that `node` would have if its ancestor `from` were renamed to `to`. The caller frees it. */
char *trie_node_moved_path(const struct trie_node *node, const struct trie_node *from,
                           const struct trie_node *to);
/* The node after `node` in a preorder walk of the tree at `top`, or NULL. */
struct trie_node *trie_node_next(const struct trie_node *node, const struct trie_node *top);
