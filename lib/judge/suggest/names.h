/* Writes the paths and names of one run so that they also fit the next. */
#pragma once

#include "judge/model/model.h"

/* The directories that are elsewhere in another checkout, or for another user. */
struct landmarks {
    const char *directory, *home;
    const char *top; /* that of the project, if it is above `directory`; or NULL */
    size_t top_levels;
};

struct landmarks landmarks_of(const struct model *model);
/* Returns a portable path, which is one that begins with ".", "~", or ".." for each level up to the project's
 * top, and is otherwise absolute. The caller frees it. */
char *portable_path(const struct landmarks *landmarks, const char *path);

/* Appends a glob that matches the text, and that is safe to print. */
void glob_of_text(struct buf *out, struct bytes text);
/* A GLOB for a portable path, followed by `more`, which is "" or a glob that begins with a slash. The caller
 * frees it. */
char *glob_of_path(const char *portable, const char *more);

/* The extension of a file's name, with its dot, or "". */
const char *name_extension(const char *name);
/* Whether the name seems to hold a date, a pid or a hash. */
bool name_has_serial(const char *name);
/* Whether the run seems to have made the file with mkstemp(3) or the like. */
bool path_node_looks_temporary(const struct path_node *node);
/* A glob for the names that this one may be one of: its first word and its extension, with * between them.
 * The caller frees it. */
char *name_family(const char *name);

/* Adds the word unless `seen` shows that it has been added. */
void strings_add_once(strings *list, struct map *seen, const char *word);
