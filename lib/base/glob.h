/*
 * Path patterns. `*`, `?` and `[...]` match within one component, dotfiles too; `**` matches any number of
 * components, including none. A pattern without wildcards names a path and everything below it.
 */
#pragma once

#include "base/map.h"

struct glob {
    char *root; /* the leading components that have no wildcard, as an absolute path */
    char *rest; /* the other components; "" for a literal pattern */
    bool exclude;
};

/* Empty when zeroed. It can be read like a VEC, but only the functions below may change it. */
typedef struct {
    struct glob *at;
    size_t count, room;
    struct map by_root; /* the index of a large set; see glob.c */
} globs;

/* Loops, in no particular order, over some globs of the set that include all that could match `path`. */
#define globs_each_near(glob, set, path) \
    for (struct glob_cursor cursor_ = {.whole = (set), .wanted = (path)}; cursor_.whole; \
         cursor_.whole = NULL) \
        for (const struct glob *glob = glob_cursor_next(&cursor_); (glob); \
             (glob) = glob_cursor_next(&cursor_))

struct glob_cursor {
    const globs *whole;
    const char *wanted;
    const struct glob_root *root; /* that of the latest prefix of `wanted`, or NULL before the first */
    size_t length;                /* of that prefix */
    size_t done;                  /* how many globs of that root, or of a small set, have been returned */
};

const struct glob *glob_cursor_next(struct glob_cursor *cursor);

/* Matches one word or component. A pattern also matches itself literally, such as "[id].tsx". */
bool glob_match_word(const char *pattern, const char *word);

/* Adds `pattern`, which starts at `base` unless it is absolute. A leading `!` makes it an exclusion. */
void globs_add(globs *set, const char *base, const char *pattern);
/* Adds patterns that were given as options. One without a slash also matches in any directory. */
void globs_add_typed(globs *set, const char *base, const strings *patterns);
/* Adds a path that is to be taken literally. */
void globs_add_path(globs *set, const char *path);
/* Adds a copy of `glob` that starts at another root. */
void globs_add_moved(globs *set, const struct glob *glob, const char *root);
/* Adds a copy of `glob` as an exclusion. */
void globs_add_excluding(globs *set, const struct glob *glob);

bool glob_match(const struct glob *glob, const char *path);
/* Whether something below the directory `path` could match. */
bool glob_reaches_below(const struct glob *glob, const char *path);

/* Whether a pattern of the set matches and no exclusion does. */
bool globs_match(const globs *set, const char *path);
/* Whether an exclusion of the set matches. */
bool globs_exclude(const globs *set, const char *path);
/* Whether everything below the directory `path` matches, whatever it is called. */
bool globs_cover_below(const globs *set, const char *path);
/* Whether something below the directory `path` could match the set. */
bool globs_reach_below(const globs *set, const char *path);
/* Whether a pattern that is no exclusion has its root at or below `path`. */
bool globs_start_below(const globs *set, const char *path);
void globs_cleanup(globs *set);
