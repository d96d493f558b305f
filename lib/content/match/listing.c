/*
 * An archive may hold a tree under any leading directory: none, ".", the tree's own name, its absolute path
 * or "project-1.0". We call that the location. To find it, each member votes for every location under which
 * its name would be one of the original's. The original is then compared, name by name, with what is under
 * the best location. For a single file the location is the member's whole name.
 *
 * Equal contents under another name do not show that the original was archived. So a location counts only if
 * it has the original's name, or if its archive holds nothing else.
 *
 * Members that the original lacks are allowed. Within one archive the last member of a name wins, as it does
 * on extraction. Across archives any will do, since a tree may be split over several or be sent twice.
 */
#include "content/match/listing.h"

#include <ctype.h>
#include <sys/stat.h>

#include "base/file.h"
#include "base/path.h"
#include "base/text.h"

struct container {
    char *top; /* the longest path that every member but the directories is at or below */
};

struct listed {
    const struct container *container;
    struct listed *other; /* of the same name, in an earlier archive */
    struct listed *inode; /* the member that has the following: itself, unless it is a hard link */
    mode_t type;
    char *target;
    const struct original_file *content;
};

struct location {
    const char *name;
    uint64_t equal, named; /* the original's leaves that are here as they should be, and at all */
    bool alone, own;
};

static char *normalize(const char *name)
{
    struct buf normal = {0};
    for (struct bytes component; path_next(&name, &component);) {
        if (normal.size)
            buf_char(&normal, '/');
        buf_add(&normal, component.data, component.size);
    }
    return buf_take(&normal);
}

static bool is_ascii(const char *text)
{
    while (*text && isascii(*text))
        text++;
    return !*text;
}

static void learn_spelling(struct listing *listing, const char *name)
{
    AUTO_FREE char *composed = is_ascii(name) ? NULL : archive_compose(name);
    if (composed && !streq(composed, name))
        map_put(&listing->spellings, bytes_of(composed))->value = (char *)name;
}

/* libarchive composes accents, so a name that has them apart, as on macOS, needs its own spelling back. */
static char *respell(struct listing *listing, const struct original *original, const char *path,
                     bool composed)
{
    if (!composed || is_ascii(path))
        return xstrdup(path);
    if (!listing->has_spellings) {
        listing->has_spellings = true;
        learn_spelling(listing, path_basename(original->path));
        vec_each(entry, &original->tree.entries)
            learn_spelling(listing, path_basename(entry->name));
    }

    struct buf spelled = {0};
    while (*path) {
        struct bytes part = {path, MAX(strcspn(path, "/"), 1)};
        const char *spelling = map_get(&listing->spellings, part);
        if (spelling)
            buf_puts(&spelled, spelling);
        else
            buf_add(&spelled, part.data, part.size);
        path += part.size;
    }
    return buf_take(&spelled);
}

static bool is_within(const char *name, const char *top)
{
    size_t length = strlen(top);
    return !length || (strncmp(name, top, length) == 0 && (name[length] == '/' || !name[length]));
}

static void widen_top(struct container *container, const char *name)
{
    if (!container->top)
        container->top = xstrdup(name);
    while (!is_within(name, container->top))
        *(strrchr(container->top, '/') ?: container->top) = '\0';
}

struct container *listing_begin(struct listing *listing)
{
    struct container *container = NEW(struct container);
    vec_push(&listing->containers, container);
    return container;
}

void listing_add(struct listing *listing, const struct original *original, struct container *container,
                 const struct archive_member *member, const struct original_file *content)
{
    AUTO_FREE char *spelled = respell(listing, original, member->name, member->composed);
    AUTO_FREE char *name = normalize(spelled);
    AUTO_FREE char *linked_name = member->hard_link ? normalize(member->hard_link) : NULL;
    struct listed *linked = linked_name ? map_get(&listing->names, bytes_of(linked_name)) : NULL;
    struct listed *listed = NEW(struct listed);
    *listed = (struct listed){
        .container = container,
        .inode = linked && linked->container == container ? linked->inode : listed,
        .type = member->type ?: S_IFREG,
        .target = respell(listing, original, member->target ?: "", member->composed),
    };
    /* cpio keeps the data with the last of a file's names. */
    if (member->has_data)
        listed->inode->content = content;
    vec_push(&listing->members, listed);

    struct map_entry *slot = map_put(&listing->names, bytes_of(name));
    struct listed *earlier = slot->value;
    listed->other = earlier && earlier->container == container ? earlier->other : earlier;
    slot->value = listed;
    if (!S_ISDIR(member->type))
        widen_top(container, name);
}

void listing_cleanup(struct listing *listing)
{
    vec_each(listed, &listing->members) {
        free((*listed)->target);
        free(*listed);
    }
    vec_each(container, &listing->containers) {
        free((*container)->top);
        free(*container);
    }
    free(listing->members.at);
    free(listing->containers.at);
    map_clear(&listing->names, NULL);
    map_clear(&listing->spellings, NULL);
}

/* The member of this name, in any archive, that is what `entry` is; or NULL. */
static const struct listed *find_equal(struct original *original, const struct tree_entry *entry,
                                       const struct listed *listed)
{
    for (; listed; listed = listed->other) {
        const struct listed *inode = listed->inode;
        if (inode->type != entry->type)
            continue;
        if (S_ISLNK(entry->type) && !streq(inode->target, entry->target))
            continue;
        if (!S_ISREG(entry->type) ||
            inode->content == original_content(original, &original->files.at[entry->file]))
            return listed;
    }
    return NULL;
}

static void vote(struct map *locations, struct original *original, const struct map *leaves,
                 const struct map_entry *member)
{
    const char *name = member->key;
    const struct listed *latest = member->value;
    if (!latest)
        return;

    for (const char *rest = name;; rest += *rest == '/') {
        const struct tree_entry *leaf = map_get(leaves, bytes_of(rest));
        if (leaf) {
            size_t length = (size_t)(rest - name) - (rest > name && *rest);
            struct map_entry *slot = map_put(locations, (struct bytes){name, length});
            struct location *location = slot->value = slot->value ?: NEW(struct location);
            const struct listed *equal = find_equal(original, leaf, latest);
            const struct listed *voter = equal ?: latest;

            location->name = slot->key;
            location->named++;
            location->equal += equal != NULL;
            location->alone |= !voter->container->top || is_within(voter->container->top, location->name);
        }
        if (!*rest)
            return;
        rest = strchrnul(rest, '/');
    }
}

/* Whether the name, taken from a directory above the original, is that of something else from before the run.
 */
static bool names_another(const struct original *original, const char *name)
{
    AUTO_FREE char *ending = xprintf("/%s", name);
    AUTO_FREE char *directory = xstrdup(original->tree.root);
    if (ends_with(original->path, ending) || ends_with(original->tree.root, ending))
        return false;

    for (char *slash; (slash = strrchr(directory, '/'));) {
        struct stat status;
        *slash = '\0';
        AUTO_FREE char *path = xprintf("%s%s", directory, ending);
        AUTO_FREE char *resolved = realpath(path, NULL);
        if (resolved && stat(resolved, &status) == 0)
            return !streq(resolved, original->tree.root) && file_time(status.st_ctim) < original->taken;
    }
    return false;
}

static bool has_own_name(const struct original *original, const char *location)
{
    const char *name = path_basename(location);
    return (streq(name, path_basename(original->path)) || streq(name, path_basename(original->tree.root))) &&
           !names_another(original, location);
}

static bool is_better(const struct location *a, const struct location *b)
{
    if (!b)
        return true;
    return (COMPARE(a->equal, b->equal) ?: COMPARE(a->own, b->own) ?: COMPARE(a->named, b->named)) > 0;
}

static const char *type_name(mode_t type)
{
    switch (type) {
    case S_IFREG:
        return "a regular file";
    case S_IFDIR:
        return "a directory";
    case S_IFLNK:
        return "a symbolic link";
    case S_IFIFO:
        return "a named pipe";
    default:
        return "a device";
    }
}

static void describe(struct buf *out, const char *name, const struct tree_entry *entry,
                     const struct listed *listed)
{
    buf_puts(out, "the member ");
    text_word(out, name);
    if (!listed) {
        buf_puts(out, " is missing");
    } else if (listed->inode->type != entry->type) {
        buf_printf(out, " is %s, not %s", type_name(listed->inode->type), type_name(entry->type));
    } else if (S_ISLNK(entry->type)) {
        buf_puts(out, " points to ");
        text_word(out, listed->inode->target);
        buf_puts(out, ", not to ");
        text_word(out, entry->target);
    } else {
        buf_puts(out, " has other contents");
    }
}

static struct tree_comparison compare_at(const struct listing *listing, struct original *original,
                                         const char *location)
{
    AUTO(buf) struct buf first = {0};
    struct tree_comparison comparison = {0};
    uint64_t differences = 0;

    vec_each(entry, &original->tree.entries) {
        AUTO_FREE char *name = xprintf("%s%s%s", location, *location && *entry->name ? "/" : "", entry->name);
        const struct listed *listed = map_get(&listing->names, bytes_of(name));
        /* Many archives leave out the directories that their other members imply. */
        if ((!listed && entry->has_children) || find_equal(original, entry, listed))
            comparison.names++;
        else if (!differences++)
            describe(&first, name, entry, listed);
    }

    if (differences > 1)
        buf_printf(&first, " (and %s more difference%s)", show_count(differences - 1).text,
                   plural(differences - 1));
    if (differences)
        comparison.difference = buf_take(&first);
    return comparison;
}

struct tree_comparison listing_compare(const struct listing *listing, struct original *original)
{
    AUTO(map) struct map locations = {0};
    struct map leaves = {0};
    vec_each(entry, &original->tree.entries)
        if (!entry->has_children)
            map_put(&leaves, bytes_of(entry->name))->value = entry;
    map_each(member, &listing->names)
        vote(&locations, original, &leaves, member);
    size_t leaf_count = leaves.entries.count;
    map_clear(&leaves, NULL);

    const struct location *best = NULL, *stranger = NULL;
    bool any_own = false;
    map_each(slot, &locations) {
        struct location *location = slot->value;
        location->own = has_own_name(original, location->name);
        any_own |= location->own;
        if ((location->own || location->alone) && is_better(location, best))
            best = location;
        else if (location->equal == leaf_count)
            stranger = location;
    }

    if (stranger && !any_own && (!best || best->equal < leaf_count)) {
        struct buf doubt = {0};
        buf_puts(&doubt, "no member has the source's name, although ");
        text_word(&doubt, stranger->name);
        buf_puts(&doubt, " has the same contents");
        return (struct tree_comparison){.doubt = buf_take(&doubt)};
    }
    return compare_at(listing, original, best ? best->name : path_basename(original->path));
}

void tree_comparison_cleanup(struct tree_comparison *comparison)
{
    free(comparison->difference);
    free(comparison->doubt);
}
