/*
 * Matches paths against patterns, one component at a time. glob.h describes the syntax.
 *
 * A claim may name thousands of paths. So a large set has an index, with an entry for each root and for each
 * directory above one, and a path is tried only against the globs whose roots are its own prefixes.
 */
#include "base/glob.h"

#include <fnmatch.h>

#include "base/path.h"

/* This is longer than the names of any file system. A longer component is compared literally. */
#define COMPONENT_LIMIT 1024
/* A set with fewer globs than this has no index. */
#define INDEXED_COUNT 16

struct glob_root {
    VEC(size_t) members; /* the indexes of the globs that have this root */
    bool includes_below; /* a glob that is no exclusion has its root further down */
    bool excludes_below; /* an exclusion does */
};

bool glob_match_word(const char *pattern, const char *word)
{
    return streq(pattern, word) || fnmatch(pattern, word, 0) == 0;
}

static bool component_matches(struct bytes pattern, struct bytes name)
{
    char pattern_text[COMPONENT_LIMIT], name_text[COMPONENT_LIMIT];
    if (pattern.size >= sizeof(pattern_text) || name.size >= sizeof(name_text))
        return bytes_equal(pattern, name);

    *(char *)mempcpy(pattern_text, pattern.data, pattern.size) = '\0';
    *(char *)mempcpy(name_text, name.data, name.size) = '\0';
    return glob_match_word(pattern_text, name_text);
}

static bool is_any_depth(struct bytes component)
{
    return bytes_equal(component, bytes_of("**"));
}

/*
 * After a mismatch, the most recent `**` consumes one more component of the path and matching resumes behind
 * it. Earlier ones are never retried, which keeps the work quadratic at worst.
 */
static bool components_match(const char *pattern, const char *path)
{
    const char *retry_pattern = NULL, *retry_path = NULL;
    for (;;) {
        struct bytes wanted, name;
        bool more_wanted = path_next(&pattern, &wanted);
        if (more_wanted && is_any_depth(wanted)) {
            retry_pattern = pattern;
            retry_path = path;
            continue;
        }

        if (!path_next(&path, &name))
            return !more_wanted;
        if (more_wanted && component_matches(wanted, name))
            continue;

        if (!retry_pattern)
            return false;
        path_next(&retry_path, &name);
        pattern = retry_pattern;
        path = retry_path;
    }
}

/* The key in the index. That of "/" is empty, so that every key ends where a slash follows in a longer path.
 */
static struct bytes root_key(const char *path)
{
    return bytes_of(streq(path, "/") ? "" : path);
}

static void add_to_index(globs *set, size_t index)
{
    const struct glob *glob = &set->at[index];
    struct bytes key = root_key(glob->root);

    for (size_t length = 0; length <= key.size; length++) {
        if (length && length < key.size && key.data[length] != '/')
            continue;

        struct glob_root *root = map_make(&set->by_root, (struct bytes){key.data, length}, sizeof(*root));
        if (length == key.size)
            vec_push(&root->members, index);
        else if (glob->exclude)
            root->excludes_below = true;
        else
            root->includes_below = true;
    }
}

static void add_glob(globs *set, struct glob glob)
{
    vec_push(set, glob);
    if (set->count < INDEXED_COUNT)
        return;

    for (size_t i = set->count == INDEXED_COUNT ? 0 : set->count - 1; i < set->count; i++)
        add_to_index(set, i);
}

const struct glob *glob_cursor_next(struct glob_cursor *cursor)
{
    const globs *set = cursor->whole;
    const char *path = cursor->wanted;

    if (set->count < INDEXED_COUNT)
        return cursor->done < set->count ? &set->at[cursor->done++] : NULL;

    while (!cursor->root || cursor->done == cursor->root->members.count) {
        if (cursor->root && !path[cursor->length])
            return NULL;
        if (cursor->root)
            cursor->length = (size_t)(strchrnul(path + cursor->length + 1, '/') - path);

        cursor->root = map_get(&set->by_root, (struct bytes){path, cursor->length});
        cursor->done = 0;
        if (!cursor->root)
            return NULL;
    }
    return &set->at[cursor->root->members.at[cursor->done++]];
}

/* Whether an exclusion, or else a glob that is none, has its root below `path`, and not at it. */
static bool has_root_below(const globs *set, const char *path, bool exclude)
{
    if (set->count >= INDEXED_COUNT) {
        const struct glob_root *root = map_get(&set->by_root, root_key(path));
        return root && (exclude ? root->excludes_below : root->includes_below);
    }

    vec_each(glob, set)
        if (glob->exclude == exclude && path_below(glob->root, path) && !streq(glob->root, path))
            return true;
    return false;
}

bool globs_start_below(const globs *set, const char *path)
{
    globs_each_near(glob, set, path)
        if (!glob->exclude && streq(glob->root, path))
            return true;
    return has_root_below(set, path, false);
}

void globs_add(globs *set, const char *base, const char *pattern)
{
    bool exclude = *pattern == '!';
    if (exclude)
        pattern++;

    /* `rest` begins at the first component that has a wildcard or a backslash. */
    const char *rest = pattern + strcspn(pattern, "*?[\\");
    while (*rest && rest > pattern && rest[-1] != '/')
        rest--;

    AUTO_FREE char *literal = xmemdup(pattern, (size_t)(rest - pattern));
    add_glob(set,
             (struct glob){.root = path_absolute(base, literal), .rest = xstrdup(rest), .exclude = exclude});
}

void globs_add_typed(globs *set, const char *base, const strings *patterns)
{
    vec_each(pattern, patterns) {
        globs_add(set, base, *pattern);
        if (strchr(*pattern, '/'))
            continue;

        bool exclude = **pattern == '!';
        AUTO_FREE char *anywhere = exclude ? xprintf("!/**/%s", *pattern + 1) : xprintf("/**/%s", *pattern);
        globs_add(set, "/", anywhere);
    }
}

void globs_add_path(globs *set, const char *path)
{
    add_glob(set, (struct glob){.root = xstrdup(path), .rest = xstrdup(""), .exclude = false});
}

void globs_add_moved(globs *set, const struct glob *glob, const char *root)
{
    add_glob(set,
             (struct glob){.root = xstrdup(root), .rest = xstrdup(glob->rest), .exclude = glob->exclude});
}

void globs_add_excluding(globs *set, const struct glob *glob)
{
    add_glob(set, (struct glob){.root = xstrdup(glob->root), .rest = xstrdup(glob->rest), .exclude = true});
}

bool glob_match(const struct glob *glob, const char *path)
{
    const char *below = path_below(path, glob->root);
    return below && (!*glob->rest || components_match(glob->rest, below));
}

bool glob_reaches_below(const struct glob *glob, const char *path)
{
    const char *below = path_below(path, glob->root), *pattern = glob->rest;
    if (!below)
        return path_below(glob->root, path) != NULL;
    if (!*pattern)
        return true;

    for (struct bytes wanted, name; path_next(&pattern, &wanted);) {
        if (is_any_depth(wanted) || !path_next(&below, &name))
            return true;
        if (!component_matches(wanted, name))
            return false;
    }
    return false;
}

bool globs_match(const globs *set, const char *path)
{
    bool matched = false;
    globs_each_near(glob, set, path) {
        if (glob->exclude && glob_match(glob, path))
            return false;
        if (!glob->exclude && !matched)
            matched = glob_match(glob, path);
    }
    return matched;
}

/* Whether a glob that matches a directory also matches everything below it. */
static bool is_recursive(const struct glob *glob)
{
    return !*glob->rest || streq(path_basename(glob->rest), "**");
}

bool globs_exclude(const globs *set, const char *path)
{
    globs_each_near(glob, set, path)
        if (glob->exclude && glob_match(glob, path))
            return true;
    return false;
}

bool globs_cover_below(const globs *set, const char *path)
{
    bool covered = false;
    globs_each_near(glob, set, path) {
        if (glob->exclude && glob_reaches_below(glob, path))
            return false;
        covered |= !glob->exclude && is_recursive(glob) && glob_match(glob, path);
    }
    return covered && !has_root_below(set, path, true);
}

bool globs_reach_below(const globs *set, const char *path)
{
    bool reached = has_root_below(set, path, false);
    globs_each_near(glob, set, path) {
        if (!glob->exclude)
            reached = reached || glob_reaches_below(glob, path);
        else if (is_recursive(glob) && glob_match(glob, path))
            return false;
    }
    return reached;
}

static void free_root(void *value)
{
    struct glob_root *root = value;

    free(root->members.at);
    free(root);
}

void globs_cleanup(globs *set)
{
    map_clear(&set->by_root, free_root);
    vec_each(glob, set) {
        free(glob->root);
        free(glob->rest);
    }
    free(set->at);
    *set = (globs){0};
}
