/*
 * Path patterns. `*`, `?` and `[...]` match within one component, dotfiles too; `**` matches any number of
 * components, including none. A pattern without wildcards names a path and everything below it.
 */
#pragma once

#include "base/alloc.h"

struct glob {
    char *root; /* the leading components that have no wildcard, as an absolute path */
    char *rest; /* the other components; "" for a literal pattern */
    bool exclude;
};

typedef VEC(struct glob) globs;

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
void globs_cleanup(globs *set);
