/* Finds the process whose failure made the run fail. */
#pragma once

#include "judge/cause/process_tree.h"

struct failure {
    /* NULL unless the command ended by itself and failed. Its ancestors only passed the failure on. */
    const struct process_node *culprit;
    /* The last of its children to fail, if that happened so late that it may be the reason; or NULL. */
    const struct process_node *suspect;
};

struct failure find_failure(const struct process_tree *tree);
