#include "base/path_trie.h"

#include "base/path.h"

void *names_find(const struct names *names, const char *path)
{
    return map_get(&names->nodes, bytes_of(path));
}

static struct name *add_node(struct names *names, struct bytes path, struct name *parent)
{
    struct map_entry *entry = map_put(&names->nodes, path);
    struct name *node = entry->value = xcalloc(1, names->node_size);
    node->path = entry->key;
    node->parent = parent;
    if (parent) {
        *(parent->last_child ? &parent->last_child->sibling : &parent->first_child) = node;
        parent->last_child = node;
    }
    return node;
}

void *names_make(struct names *names, const char *path)
{
    size_t length = strlen(path), known = length;
    struct name *node;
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

char *name_moved_path(const struct name *node, const struct name *from, const struct name *to)
{
    const char *rest = path_below(node->path, from->path);
    return path_absolute(to->path, rest && *rest ? rest + 1 : "");
}

struct name *name_next(const struct name *node, const struct name *top)
{
    if (node->first_child)
        return node->first_child;
    while (node != top && !node->sibling)
        node = node->parent;
    return node == top ? NULL : node->sibling;
}
