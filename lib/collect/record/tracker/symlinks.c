/*
 * Follows the symbolic links in a path that a call gave as a string.
 *
 * The tracker handles a call some milliseconds after it was made, so a readlink by the tracker may see a
 * later state of the file system than the call did. The cache therefore prefers what the events of the
 * recorded processes say about a name, and calls readlink only for names that no event has described.
 *
 * Such a readlink can still come too late: the name may have been replaced by a call that the tracker has not
 * handled yet. So each entry keeps the time of its readlink, and whether a change was attributed by it. When
 * an event then shows that the name changed before that time, the cache says so, and the caller reports a
 * blind spot.
 */
#include "collect/record/tracker/symlinks.h"

#include <ctype.h>
#include <errno.h>

#include "base/file.h"
#include "base/host.h"
#include "base/path.h"
#include "base/path_trie.h"
#include "base/rights.h"
#include "base/units.h"

#define LINK_LIMIT 40 /* the kernel's MAXSYMLINKS */
#define ENTRY_LIMIT 100000
/* Processes outside the recording change links too, which only another readlink can show. */
#define READLINK_LIFETIME SECOND

/* What the cache knows about one name. */
struct link_state {
    bool known;
    bool relied_on;  /* a change was attributed by it */
    int64_t read_at; /* the time of the readlink; 0 if it is known from an event */
    char *target;    /* NULL if the name is not a link */
};

struct link_entry {
    struct trie_node node;
    struct link_state state;
};

struct symlink_cache {
    struct path_trie entries;
};

static void link_entry_free(void *entry)
{
    free(((struct link_entry *)entry)->state.target);
    free(entry);
}

static void invalidate(struct link_entry *entry)
{
    free(entry->state.target);
    entry->state = (struct link_state){0};
}

struct symlink_cache *symlink_cache_new(void)
{
    struct symlink_cache *cache = NEW(struct symlink_cache);

    cache->entries.node_size = sizeof(struct link_entry);
    return cache;
}

void symlink_cache_free(struct symlink_cache *cache)
{
    if (cache)
        map_clear(&cache->entries.nodes, link_entry_free);
    free(cache);
}

/* Returns what is known about `path`, after a readlink if that is nothing or too old. */
static struct link_state *get_state(struct symlink_cache *cache, const char *path, enum rights rights,
                                    int64_t now)
{
    struct link_entry *entry = path_trie_make(&cache->entries, path);
    struct link_state *state = &entry->state;

    bool expired = state->read_at && now - state->read_at > READLINK_LIFETIME;
    if (state->known && !expired)
        return state;

    invalidate(entry);
    WITH_RIGHTS(rights);
    state->target = file_link_target(path);
    state->known = state->target || errno != EACCES;
    state->read_at = host_now();
    return state;
}

/* A link in /proc, and all that is below /proc/PID, meant something else to the process at the time. */
static bool depends_on_process(const char *path, bool is_link)
{
    return starts_with(path, "/proc/") && (is_link || isdigit((uint8_t)path[strlen("/proc/")]));
}

/* The root directory is "" while a path is built, so that each component can begin with its slash. */
static const char *as_prefix(const char *directory)
{
    return streq(directory, "/") ? "" : directory;
}

bool symlink_cache_resolve(struct symlink_cache *cache, const struct path_walk *walk, struct buf *resolved)
{
    AUTO_FREE char *spliced = NULL;
    const char *rest = walk->text;
    const char *root = as_prefix(walk->root);
    enum rights rights = walk->call_failed ? RIGHTS_INVOKER : RIGHTS_ROOT;
    int64_t now = host_now();
    bool certain = true;
    int links = 0;

    if (cache->entries.nodes.entries.count > ENTRY_LIMIT)
        map_clear(&cache->entries.nodes, link_entry_free);

    resolved->size = 0;
    buf_puts(resolved, *rest == '/' ? root : as_prefix(walk->base));

    for (struct bytes component; path_next(&rest, &component);) {
        size_t parent_size = resolved->size;
        if (bytes_equal(component, bytes_of("..")) && streq(buf_text(resolved), root))
            continue;
        path_append(resolved, component);

        bool descended = resolved->size > parent_size;
        bool last = !rest[strspn(rest, "/")];
        if (!descended || (last && !walk->follow_last) || !certain || links > LINK_LIMIT)
            continue;

        const char *path = buf_text(resolved);
        if (walk->translate)
            path = walk->translate(walk->context, path);

        struct link_state *state = get_state(cache, path, rights, now);
        state->relied_on |= last ? walk->last_relied_on : walk->relied_on;
        certain = !depends_on_process(path, state->target);
        if (!state->target || !certain)
            continue;

        /* Go on with the link's target, followed by what was left of the path. */
        links++;
        replace_string(&spliced, xprintf("%s%s", state->target, rest));
        rest = spliced;
        if (*rest == '/') {
            resolved->size = 0;
            buf_puts(resolved, root);
        } else {
            resolved->size = parent_size;
        }
    }

    if (!resolved->size)
        buf_char(resolved, '/');
    buf_text(resolved);
    return certain;
}

static bool is_from_event(const struct link_state *state)
{
    return state->known && !state->read_at;
}

bool symlink_cache_saw_made(struct symlink_cache *cache, const char *path)
{
    const struct link_entry *entry = path_trie_find(&cache->entries, path);
    return entry && is_from_event(&entry->state);
}

/* Whether a change was attributed by a readlink that came after the name was changed at `time`. */
static bool was_read_too_late(const struct link_entry *entry, int64_t time)
{
    return entry && entry->state.relied_on && entry->state.read_at > time;
}

/* A late readlink did no harm if it found no link, and the name was no link before the change either. */
static bool gave_wrong_answer(const struct link_entry *entry, int64_t time, bool was_no_link)
{
    return was_read_too_late(entry, time) && (entry->state.target || !was_no_link);
}

bool symlink_cache_made(struct symlink_cache *cache, int64_t time, const char *path, const char *link_target)
{
    struct link_entry *entry = path_trie_make(&cache->entries, path);
    bool sound = !gave_wrong_answer(entry, time, true);

    invalidate(entry);
    entry->state = (struct link_state){.known = true, .target = link_target ? xstrdup(link_target) : NULL};
    return sound;
}

bool symlink_cache_removed(struct symlink_cache *cache, int64_t time, const char *path, bool directory)
{
    struct link_entry *entry = path_trie_find(&cache->entries, path);
    bool sound = !gave_wrong_answer(entry, time, directory);

    if (entry)
        invalidate(entry);
    return sound;
}

/* An entry on its way to the path that a rename has given it. */
struct moved_link {
    char *path;
    struct link_state state;
};

typedef VEC(struct moved_link) moved_links;

/*
 * Takes the entries at and below `from` out of the cache, and lists them under their paths below `to`.
 *
 * What an event said moves as it is, and the result of a readlink is dropped. But a readlink that came after
 * the rename saw the wrong file. If it was relied on, it is repeated at the new path, where later renames can
 * put it in doubt again. Returns whether every repeated readlink gave the same answer.
 */
static bool take_subtree(struct symlink_cache *cache, int64_t time, const char *from, const char *to,
                         moved_links *moved)
{
    struct trie_node *top = path_trie_find(&cache->entries, from);
    bool sound = true;

    trie_each_below(node, top) {
        struct link_entry *entry = (struct link_entry *)node;
        bool too_late = was_read_too_late(entry, time);
        if (!too_late && !is_from_event(&entry->state)) {
            invalidate(entry);
            continue;
        }

        struct moved_link link = {
            .path = xprintf("%s%s", to, path_below(node->path, from)),
            .state = entry->state,
        };
        if (too_late) {
            link.state.target = file_link_target(link.path);
            link.state.read_at = host_now();
            sound &= streq(link.state.target ?: "", entry->state.target ?: "");
        } else {
            entry->state.target = NULL; /* `link` owns it now */
        }
        vec_push(moved, link);
        invalidate(entry);
    }
    return sound;
}

/* Drops the entries at and below `path`, which a rename has replaced. */
static bool invalidate_replaced(struct symlink_cache *cache, int64_t time, const char *path)
{
    struct trie_node *top = path_trie_find(&cache->entries, path);
    const struct link_entry *entry = (struct link_entry *)top;
    bool sound = true;

    /* A directory can only replace a directory, so if one is there now, what it replaced was no link. */
    if (was_read_too_late(entry, time)) {
        struct stat status;
        bool was_no_link = lstat(path, &status) < 0 || S_ISDIR(status.st_mode);
        sound = !gave_wrong_answer(entry, time, was_no_link);
    }

    trie_each_below(node, top)
        invalidate((struct link_entry *)node);
    return sound;
}

bool symlink_cache_moved(struct symlink_cache *cache, int64_t time, const char *from, const char *to,
                         bool exchanged)
{
    moved_links moved = {0};
    bool sound = take_subtree(cache, time, from, to, &moved);

    if (exchanged)
        sound &= take_subtree(cache, time, to, from, &moved);
    else
        sound &= invalidate_replaced(cache, time, to);

    vec_each(link, &moved) {
        struct link_entry *entry = path_trie_make(&cache->entries, link->path);
        invalidate(entry);
        entry->state = link->state;
        free(link->path);
    }
    free(moved.at);
    return sound;
}
