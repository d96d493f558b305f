/* The processes of a run as a tree, with times that are consistent whatever the evidence says. */
#pragma once

#include "judge/model/model.h"

struct process_node {
    const struct process *process; /* NULL for the top of the tree */
    const struct process_activity *activity;
    const struct process_streams *streams;

    struct process_node *parent;
    VEC(struct process_node *) children; /* in the order in which they began */
    size_t position;                     /* in its parent's `children` */
    size_t depth;

    /* Both lie between those of the top. If the run was stopped, neither is later than that moment. */
    int64_t began, ended;
    bool cut_short; /* it was still running when the run was stopped, or when the evidence ends */
};

struct process_tree {
    const struct model *model;
    struct process_node top;    /* stands for the whole run; its children have no recorded parent */
    struct process_node *nodes; /* by the process's index, so a parent comes before its children */
    size_t count;
    bool stopped; /* the run did not end by itself: it timed out, was interrupted or broke a claim */
    bool timed;   /* the times are measured, which those of some imported logs are not */
};

/* The tree must not be moved afterwards. */
void process_tree_init(struct process_tree *tree, const struct model *model);
void process_tree_cleanup(struct process_tree *tree);

/* The process of the recorded command, or NULL if the recording attached to running processes. */
const struct process_node *process_tree_command(const struct process_tree *tree);
/* Walks `root` and its descendants in preorder. Returns NULL after the last. */
const struct process_node *process_node_next(const struct process_node *node,
                                             const struct process_node *root);
/* The sibling that writes to its standard input, or that reads its standard output; or NULL. */
const struct process_node *process_node_upstream(const struct process_node *node);
const struct process_node *process_node_downstream(const struct process_node *node);
/* The last component of the name by which its program was started, or "" if that is not known. */
const char *process_program(const struct process *process);
