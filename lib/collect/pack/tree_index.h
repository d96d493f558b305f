/* Writes the files of a pack's index, once the run has ended. */
#pragma once

#include "collect/pack/file_tree.h"

/* Emits a pack_file event for each node, and a pack_result event for each path that the run has changed. */
void file_tree_write_index(struct file_tree *tree);
