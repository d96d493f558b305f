#include "base/path_trie.h"

#include "base/path.h"

void *path_trie_find(const struct path_trie *names, const char *path)
{
    return map_get(&names->nodes, bytes_of(path));
}

static struct trie_node *add_node(struct path_trie *names, struct bytes path, struct trie_node *parent)
{
    struct map_entry *entry = map_put(&names->nodes, path);
    struct trie_node *node = entry->value = xcalloc(1, names->node_size);
    node->path = entry->key;
    node->parent = parent;
    if (parent) {
        *(parent->last_child ? &parent->last_child->sibling : &parent->first_child) = node;
        parent->last_child = node;
    }
    return node;
}

void *path_trie_make(struct path_trie *names, const char *path)
{
    size_t length = strlen(path), known = length;
    struct trie_node *node;
    while (!(node = map_get(&names->nodes, (struct bytes){path, known})) && known > 1)
        while (--known > 1 && path[known] != '/')
            ;
    if (!node)
        node = add_node(names, (struct bytes){path, known}, NULL);
    while (known < length) {
        known = (size_t)(strchrnul(path + known + 1, '/') - path);
        node = add_node(names, (struct bytes){path, known}, node);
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
