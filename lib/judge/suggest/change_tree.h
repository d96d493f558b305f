/* The paths that any of the runs changed, and a short list of globs that covers them. */
#pragma once

#include "judge/model/files.h"

struct change_tree;

struct change_tree *change_tree_new(void);
/* Adds a change of run number `run`, counted from 1. All changes of a run come before those of the next. */
void change_tree_add(struct change_tree *tree, const char *portable, const struct path_node *node,
                     size_t run);
/* Notes a file that a run read and must not change, once all changes are added. Globs keep away from it where
 * they can. Returns false, and notes nothing, if another run changed it. */
bool change_tree_add_input(struct change_tree *tree, const char *portable);
/* Whether a changed file has this extension. */
bool change_tree_has_extension(const struct change_tree *tree, const char *extension);
void change_tree_globs(struct change_tree *tree, strings *patterns);
void change_tree_free(struct change_tree *tree);
DEFINE_CLEANUP(change_tree)
