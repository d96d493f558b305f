#include "record/resolver.h"

#include <ctype.h>

#include "base/file.h"
#include "base/host.h"
#include "base/names.h"
#include "base/path.h"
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
    struct name name;
    struct knowledge is;
};

struct resolver {
    struct names names;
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

static const char *link_at(struct resolver *resolver, const char *path, bool relied_on, int64_t now)
{
    struct node *node = names_make(&resolver->names, path);
    if (!node->is.known || (node->is.looked_at && now - node->is.looked_at > LOOKUP_LIFETIME)) {
        forget(node);
        node->is = (struct knowledge){true, .link_target = file_link_target(path)};
        node->is.looked_at = host_now();
    }
    node->is.relied_on |= relied_on;
    return node->is.link_target;
}

bool resolver_resolve(struct resolver *resolver, const struct lookup *lookup, struct buf *resolved)
{
    CLEANUP(heap) char *spliced = NULL;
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
        const char *target = link_at(resolver, ours, lookup->relied_on && !last, now);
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
    const struct node *node = names_find(&resolver->names, path);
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
    struct node *node = names_make(&resolver->names, path);
    bool sound = !misled(node, time, true);
    forget(node);
    node->is = (struct knowledge){true, .link_target = link_target ? xstrdup(link_target) : NULL};
    return sound;
}

bool resolver_removed(struct resolver *resolver, int64_t time, const char *path, bool directory)
{
    struct node *node = names_find(&resolver->names, path);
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

/* What was seen by looking may already have been the state after the move, so only events' knowledge travels.
 */
static void lift(struct resolver *resolver, const char *from, const char *to, cargo *carried)
{
    struct name *top = names_find(&resolver->names, from);
    name_each_below(name, top) {
        struct node *node = (struct node *)name;
        if (carried && node->is.known && !node->is.looked_at) {
            vec_push(carried, (struct carried){xprintf("%s%s", to, path_below(name->path, from)), node->is});
            node->is.link_target = NULL;
        }
        forget(node);
    }
}

static bool move_misled(struct resolver *resolver, int64_t time, const char *from, const char *to)
{
    const struct node *source = names_find(&resolver->names, from),
                      *target = names_find(&resolver->names, to);
    if (!misled(source, time, false) && !misled(target, time, false))
        return false;
    CLEANUP(heap) char *link = file_link_target(to);
    return misled(source, time, !link) || misled(target, time, !link);
}

bool resolver_moved(struct resolver *resolver, int64_t time, const char *from, const char *to, bool exchanged)
{
    bool sound = !move_misled(resolver, time, from, to);
    cargo carried = {0};
    lift(resolver, from, to, &carried);
    lift(resolver, to, from, exchanged ? &carried : NULL);
    vec_each(item, &carried) {
        struct node *node = names_make(&resolver->names, item->path);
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
