/*
 * Compares the members of archives with the original's tree.
 *
 * An archive may hold a tree under any prefix: none, ".", the tree's own name, its absolute path or
 * "project-1.0". To find the prefix, each member votes for every prefix under which its name would be one of
 * the original's. The original is then compared, name by name, with what is under the best prefix. For a
 * single file, the prefix is the member's whole name.
 *
 * Equal contents under another name do not show that the original was archived. So a prefix counts only if it
 * has the original's name, or if its archive holds nothing else.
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

struct listed_archive {
    char *top; /* the longest path that every member but the directories is at or below */
};

struct listed_member {
    const struct listed_archive *container;
    struct listed_member *other; /* of the same name, in an earlier archive */
    struct listed_member *inode; /* the member whose fields below apply: this one, unless it is a hard link */
    mode_t type;
    char *target;
    const struct original_file *content;
};

/* A candidate for the prefix, with its votes. */
struct tree_prefix {
    const char *name;
    uint64_t named;       /* how many leaves of the original have a member under it */
    uint64_t equal;       /* how many of those members also have the right type and contents */
    bool alone;           /* an archive holds nothing outside it */
    bool has_source_name; /* it has the original's name */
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

static void learn_decomposed(struct listing *listing, const char *name)
{
    AUTO_FREE char *composed = is_ascii(name) ? NULL : archive_compose(name);
    if (composed && !streq(composed, name))
        map_put(&listing->decomposed_names, bytes_of(composed))->value = (char *)name;
}

/*
 * Returns a copy of `path`, which belongs to `member`. libarchive composes accents (NFC), so a name that the
 * original has decomposed, as on macOS, is given its own form back.
 */
static char *restore_form(struct listing *listing, const struct original *original,
                          const struct archive_member *member, const char *path)
{
    if (!member->composed || is_ascii(path))
        return xstrdup(path);

    if (!listing->has_decomposed_names) {
        listing->has_decomposed_names = true;
        learn_decomposed(listing, path_basename(original->path));
        vec_each(entry, &original->tree.entries)
            learn_decomposed(listing, path_basename(entry->name));
    }

    struct buf restored = {0};
    while (*path) {
        struct bytes part = {path, MAX(strcspn(path, "/"), 1)};
        const char *decomposed = map_get(&listing->decomposed_names, part);
        if (decomposed)
            buf_puts(&restored, decomposed);
        else
            buf_add(&restored, part.data, part.size);
        path += part.size;
    }
    return buf_take(&restored);
}

static bool is_within(const char *name, const char *top)
{
    size_t length = strlen(top);
    return !length || (strncmp(name, top, length) == 0 && (name[length] == '/' || !name[length]));
}

static void widen_top(struct listed_archive *container, const char *name)
{
    if (!container->top)
        container->top = xstrdup(name);
    while (!is_within(name, container->top)) {
        char *end = strrchr(container->top, '/') ?: container->top;
        *end = '\0';
    }
}

struct listed_archive *listing_begin(struct listing *listing)
{
    struct listed_archive *container = NEW(struct listed_archive);
    vec_push(&listing->containers, container);
    return container;
}

void listing_add(struct listing *listing, const struct original *original, struct listed_archive *container,
                 const struct archive_member *member, const struct original_file *content)
{
    AUTO_FREE char *restored = restore_form(listing, original, member, member->name);
    AUTO_FREE char *name = normalize(restored);
    AUTO_FREE char *linked_name = member->hard_link ? normalize(member->hard_link) : NULL;
    struct listed_member *linked = linked_name ? map_get(&listing->names, bytes_of(linked_name)) : NULL;

    struct listed_member *listed = NEW(struct listed_member);
    *listed = (struct listed_member){
        .container = container,
        .inode = linked && linked->container == container ? linked->inode : listed,
        .type = member->type ?: S_IFREG,
        .target = restore_form(listing, original, member, member->target ?: ""),
    };
    /* cpio keeps the data with the last of a file's names. */
    if (member->has_data)
        listed->inode->content = content;
    vec_push(&listing->members, listed);

    struct map_entry *slot = map_put(&listing->names, bytes_of(name));
    struct listed_member *earlier = slot->value;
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
    map_clear(&listing->decomposed_names, NULL);
}

/* Returns `listed` or an earlier member of the same name that equals `entry`, or else NULL. */
static const struct listed_member *find_equal(struct original *original, const struct tree_entry *entry,
                                              const struct listed_member *listed)
{
    for (; listed; listed = listed->other) {
        const struct listed_member *inode = listed->inode;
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

/* Splits the member's name at each slash, and votes for the first part if the rest names one of `leaves`. */
static void vote(struct map *prefixes, struct original *original, const struct map *leaves,
                 const struct map_entry *member)
{
    const char *name = member->key;
    const struct listed_member *latest = member->value;
    if (!latest)
        return;

    for (const char *rest = name;; rest += *rest == '/') {
        const struct tree_entry *leaf = map_get(leaves, bytes_of(rest));
        if (leaf) {
            size_t length = (size_t)(rest - name) - (rest > name && *rest);
            struct map_entry *slot = map_put(prefixes, (struct bytes){name, length});
            if (!slot->value)
                slot->value = NEW(struct tree_prefix);

            struct tree_prefix *prefix = slot->value;
            const struct listed_member *equal = find_equal(original, leaf, latest);
            const struct listed_member *voter = equal ?: latest;

            prefix->name = slot->key;
            prefix->named++;
            prefix->equal += equal != NULL;
            prefix->alone |= !voter->container->top || is_within(voter->container->top, prefix->name);
        }
        if (!*rest)
            return;
        rest = strchrnul(rest, '/');
    }
}

/* Whether `name`, resolved from a directory above the original, is another file that predates the run. */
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

static bool is_source_name(const struct original *original, const char *prefix)
{
    const char *name = path_basename(prefix);
    return (streq(name, path_basename(original->path)) || streq(name, path_basename(original->tree.root))) &&
           !names_another(original, prefix);
}

static bool is_better(const struct tree_prefix *a, const struct tree_prefix *b)
{
    if (!b)
        return true;
    return (COMPARE(a->equal, b->equal) ?: COMPARE(a->has_source_name, b->has_source_name) ?: COMPARE(a->named, b->named)) > 0;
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
                     const struct listed_member *listed)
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
                                         const char *prefix)
{
    AUTO(buf) struct buf first = {0};
    struct tree_comparison comparison = {0};
    uint64_t differences = 0;

    vec_each(entry, &original->tree.entries) {
        AUTO_FREE char *name = xprintf("%s%s%s", prefix, *prefix && *entry->name ? "/" : "", entry->name);
        const struct listed_member *listed = map_get(&listing->names, bytes_of(name));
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
    AUTO(map) struct map prefixes = {0};
    struct map leaves = {0};
    vec_each(entry, &original->tree.entries)
        if (!entry->has_children)
            map_put(&leaves, bytes_of(entry->name))->value = entry;
    map_each(member, &listing->names)
        vote(&prefixes, original, &leaves, member);

    size_t leaf_count = leaves.entries.count;
    map_clear(&leaves, NULL);

    const struct tree_prefix *best = NULL, *misnamed = NULL;
    bool any_has_source_name = false;
    map_each(slot, &prefixes) {
        struct tree_prefix *prefix = slot->value;
        prefix->has_source_name = is_source_name(original, prefix->name);
        any_has_source_name |= prefix->has_source_name;
        if ((prefix->has_source_name || prefix->alone) && is_better(prefix, best))
            best = prefix;
        else if (prefix->equal == leaf_count)
            misnamed = prefix;
    }

    if (misnamed && !any_has_source_name && (!best || best->equal < leaf_count)) {
        struct buf doubt = {0};
        buf_puts(&doubt, "no member has the source's name, although ");
        text_word(&doubt, misnamed->name);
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
