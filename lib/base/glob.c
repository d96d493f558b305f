/* Matches paths against patterns, one component at a time. glob.h describes the syntax. */
#include "base/glob.h"

#include <fnmatch.h>

#include "base/path.h"

/* This is longer than the names of any file system. A longer component is compared literally. */
#define COMPONENT_LIMIT 1024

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
    vec_push(set,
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
    vec_push(set, (struct glob){.root = xstrdup(path), .rest = xstrdup(""), .exclude = false});
}

void globs_add_moved(globs *set, const struct glob *glob, const char *root)
{
    /* Copy first: `glob` may be an element of `set`, which vec_push() can move. */
    struct glob moved = {.root = xstrdup(root), .rest = xstrdup(glob->rest), .exclude = glob->exclude};
    vec_push(set, moved);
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
    vec_each(glob, set) {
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
    vec_each(glob, set)
        if (glob->exclude && glob_match(glob, path))
            return true;
    return false;
}

bool globs_cover_below(const globs *set, const char *path)
{
    bool covered = false;
    vec_each(glob, set) {
        if (glob->exclude && glob_reaches_below(glob, path))
            return false;
        covered |= !glob->exclude && is_recursive(glob) && glob_match(glob, path);
    }
    return covered;
}

bool globs_reach_below(const globs *set, const char *path)
{
    bool reached = false;
    vec_each(glob, set) {
        if (!glob->exclude)
            reached = reached || glob_reaches_below(glob, path);
        else if (is_recursive(glob) && glob_match(glob, path))
            return false;
    }
    return reached;
}

void globs_cleanup(globs *set)
{
    vec_each(glob, set) {
        free(glob->root);
        free(glob->rest);
    }
    free(set->at);
    *set = (globs){0};
}
