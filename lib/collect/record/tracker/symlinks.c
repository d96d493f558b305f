#include "collect/record/tracker/symlinks.h"

#include <ctype.h>
#include <errno.h>

#include "base/file.h"
#include "base/host.h"
#include "base/path.h"
#include "base/path_trie.h"
#include "base/rights.h"
#include "base/units.h"

#define LINK_LIMIT 40 /* the kernel's own */
#define NODE_LIMIT 100000
/* Other processes change links too, and those we only learn of by looking again. */
#define LOOKUP_LIFETIME SECOND

struct knowledge {
    bool known, relied_on;
    int64_t looked_at; /* 0 if it is known from events */
    char *link_target; /* NULL if it is no link */
};

struct node {
    struct trie_node name;
    struct knowledge is;
};

struct resolver {
    struct path_trie names;
};

static void free_node(void *node)
{
    free(((struct node *)node)->is.link_target);
    free(node);
}

static void forget(struct node *node)
{
    free(node->is.link_target);
    node->is = (struct knowledge){0};
}

static const char *link_at(struct resolver *resolver, const char *path, bool relied_on, bool failed,
                           int64_t now)
{
    struct node *node = path_trie_make(&resolver->names, path);
    if (!node->is.known || (node->is.looked_at && now - node->is.looked_at > LOOKUP_LIFETIME)) {
        forget(node);
        WITH_RIGHTS(failed ? RIGHTS_INVOKER : RIGHTS_ROOT);
        node->is.link_target = file_link_target(path);
        node->is.known = node->is.link_target || errno != EACCES;
        node->is.looked_at = host_now();
    }
    node->is.relied_on |= relied_on;
    return node->is.link_target;
}

bool resolver_resolve(struct resolver *resolver, const struct lookup *lookup, struct buf *resolved)
{
    AUTO_FREE char *spliced = NULL;
    const char *rest = lookup->text, *root = streq(lookup->root, "/") ? "" : lookup->root;
    bool certain = true;
    int links = 0;
    int64_t now = host_now();
    if (resolver->names.nodes.entries.count > NODE_LIMIT)
        map_clear(&resolver->names.nodes, free_node);
    resolved->size = 0;
    buf_puts(resolved, *rest == '/' ? root : streq(lookup->base, "/") ? "" : lookup->base);
    for (struct bytes component; path_next(&rest, &component);) {
        size_t parent_size = resolved->size;
        if (bytes_equal(component, bytes_of("..")) && streq(buf_text(resolved), root))
            continue;
        path_append(resolved, component);
        bool last = !rest[strspn(rest, "/")];
        if (resolved->size <= parent_size || (last && !lookup->follow_last) || !certain || links > LINK_LIMIT)
            continue;
        const char *ours =
            lookup->translate ? lookup->translate(lookup->context, buf_text(resolved)) : buf_text(resolved);
        const char *target =
            link_at(resolver, ours, last ? lookup->last_relied_on : lookup->relied_on, lookup->failed, now);
        /* What is below a process's directory was another matter then, and may be gone by now. */
        certain = !starts_with(ours, "/proc/") || (!target && !isdigit((uint8_t)ours[strlen("/proc/")]));
        if (!target || !certain)
            continue;
        links++;
        replace_string(&spliced, xprintf("%s%s", target, rest));
        rest = spliced;
        resolved->size = *rest == '/' ? 0 : parent_size;
        buf_puts(resolved, *rest == '/' ? root : "");
    }
    if (!resolved->size)
        buf_char(resolved, '/');
    buf_text(resolved);
    return certain;
}

bool resolver_saw_made(struct resolver *resolver, const char *path)
{
    const struct node *node = path_trie_find(&resolver->names, path);
    return node && node->is.known && !node->is.looked_at;
}

/* Whether a change was attributed by looking at this name only after it had changed, when a link was
 * involved. */
static bool misled(const struct node *node, int64_t time, bool was_directory)
{
    return node && node->is.relied_on && node->is.looked_at > time &&
           (node->is.link_target || !was_directory);
}

bool resolver_made(struct resolver *resolver, int64_t time, const char *path, const char *link_target)
{
    struct node *node = path_trie_make(&resolver->names, path);
    bool sound = !misled(node, time, true);
    forget(node);
    node->is = (struct knowledge){.known = true, .link_target = link_target ? xstrdup(link_target) : NULL};
    return sound;
}

bool resolver_removed(struct resolver *resolver, int64_t time, const char *path, bool directory)
{
    struct node *node = path_trie_find(&resolver->names, path);
    bool sound = !misled(node, time, directory);
    if (node)
        forget(node);
    return sound;
}

struct carried {
    char *path;
    struct knowledge is;
};

typedef VEC(struct carried) cargo;

/*
 * Takes what is known about the tree at `from` for the place that it has moved to. What events said travels
 * as it is. A look that came after the move saw the wrong thing, so if it was relied on, it is taken again at
 * the new place, where it stays open to doubt from later moves. Returns whether the two looks agree.
 */
static bool lift(struct resolver *resolver, int64_t time, const char *from, const char *to, cargo *carried)
{
    struct trie_node *top = path_trie_find(&resolver->names, from);
    bool sound = true;

    trie_each_below(name, top) {
        struct node *node = (struct node *)name;
        bool too_late = node->is.relied_on && node->is.looked_at > time;
        if (!too_late && (!node->is.known || node->is.looked_at)) {
            forget(node);
            continue;
        }

        struct carried item = {.path = xprintf("%s%s", to, path_below(name->path, from)), .is = node->is};
        if (too_late) {
            item.is.link_target = file_link_target(item.path);
            item.is.looked_at = host_now();
            sound &= streq(item.is.link_target ?: "", node->is.link_target ?: "");
        } else {
            node->is.link_target = NULL;
        }
        vec_push(carried, item);
        forget(node);
    }
    return sound;
}

/* What a rename replaces is of the same type as what it moves, or both are not directories. */
static bool forget_replaced(struct resolver *resolver, int64_t time, const char *path)
{
    struct trie_node *top = path_trie_find(&resolver->names, path);
    struct stat status;
    bool sound = !misled((struct node *)top, time, false) ||
                 !misled((struct node *)top, time, lstat(path, &status) < 0 || S_ISDIR(status.st_mode));

    trie_each_below(name, top)
        forget((struct node *)name);
    return sound;
}

bool resolver_moved(struct resolver *resolver, int64_t time, const char *from, const char *to, bool exchanged)
{
    cargo carried = {0};
    bool sound = lift(resolver, time, from, to, &carried);

    if (exchanged)
        sound &= lift(resolver, time, to, from, &carried);
    else
        sound &= forget_replaced(resolver, time, to);

    vec_each(item, &carried) {
        struct node *node = path_trie_make(&resolver->names, item->path);
        forget(node);
        node->is = item->is;
        free(item->path);
    }
    free(carried.at);
    return sound;
}

struct resolver *resolver_new(void)
{
    struct resolver *resolver = NEW(struct resolver);
    resolver->names.node_size = sizeof(struct node);
    return resolver;
}

void resolver_free(struct resolver *resolver)
{
    if (resolver)
        map_clear(&resolver->names.nodes, free_node);
    free(resolver);
}
