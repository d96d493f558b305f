/* A tree of path names, with a hash table from each full path to its node. */
#include "base/path_trie.h"

#include "base/path.h"

void *path_trie_find(const struct path_trie *trie, const char *path)
{
    return map_get(&trie->nodes, bytes_of(path));
}

static struct trie_node *add_node(struct path_trie *trie, struct bytes path, struct trie_node *parent)
{
    size_t size = trie->node_size + path.size + 1;
    struct trie_node *node = trie->arena ? arena_alloc(trie->arena, size) : xcalloc(1, size);

    node->path = memcpy((char *)node + trie->node_size, path.data, path.size);
    node->parent = parent;
    node->index = (uint32_t)trie->nodes.entries.count;
    map_add_borrowed(&trie->nodes, (struct bytes){node->path, path.size}, node);
    if (!parent)
        return node;

    if (parent->first_child)
        ((struct trie_node *)trie->nodes.entries.at[parent->last_child].value)->sibling = node;
    else
        parent->first_child = node;
    parent->last_child = node->index;
    return node;
}

/* Given the length of a prefix of `path`, the length of that prefix's parent. The root has length 1. */
static size_t parent_length(const char *path, size_t length)
{
    do
        length--;
    while (length > 1 && path[length] != '/');
    return length;
}

void *path_trie_nearest(const struct path_trie *trie, const char *path)
{
    struct bytes prefix = bytes_of(path);
    struct trie_node *node = map_get(&trie->nodes, prefix);

    while (!node && prefix.size > 1) {
        prefix.size = parent_length(path, prefix.size);
        node = map_get(&trie->nodes, prefix);
    }
    return node;
}

void *path_trie_make(struct path_trie *trie, const char *path)
{
    struct trie_node *node = path_trie_nearest(trie, path) ?: add_node(trie, bytes_of("/"), NULL);
    struct bytes prefix = {path, strlen(node->path)};
    size_t length = strlen(path);

    while (prefix.size < length) {
        prefix.size = (size_t)(strchrnul(path + prefix.size + 1, '/') - path);
        node = add_node(trie, prefix, node);
    }
    return node;
}

char *trie_node_moved_path(const struct trie_node *node, const struct trie_node *from,
                           const struct trie_node *to)
{
    const char *rest = path_below(node->path, from->path);
    return path_absolute(to->path, rest && *rest ? rest + 1 : "");
}

struct trie_node *trie_node_next(const struct trie_node *node, const struct trie_node *top)
{
    if (node->first_child)
        return node->first_child;
    while (node != top && !node->sibling)
        node = node->parent;
    return node == top ? NULL : node->sibling;
}
