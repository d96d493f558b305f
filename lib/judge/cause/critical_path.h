/* The critical path of a run: for each moment, the one process for which the end of the run was waiting. */
#pragma once

#include "judge/cause/process_tree.h"

struct path_step {
    const struct process_node *node;
    int64_t from, to;
};

typedef VEC(struct path_step) path_steps;

/* The steps are in the order of time, and do not overlap. The caller frees `at`. */
path_steps critical_path(const struct process_tree *tree);
