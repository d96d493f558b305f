/* Looking up paths, and directories in transit. The top of transit.c explains those. Users of the model need
 * only files.h. */
#pragma once

#include "judge/model/files.h"

/* So many files may be moved one by one before a transit begins, and so many more for each file in the model.
 */
#define EAGER_CREDIT_AT_START 10000
#define EAGER_CREDIT_PER_FILE 6

/* A path that the directory has had during the transit. */
struct transit_stop {
    struct transit *transit;
    struct path_node *top;
    /* The first and the latest rename to here, and the latest from here. Each is NULL if the transit has had
     * none. */
    const struct event *first_arrival, *arrival, *departure;
    bool implied; /* the nodes of sleeping passengers below it are made only on demand */
    size_t rank;  /* if so, its index in `implied` */
};

/* A path relative to the directory. */
struct passenger {
    const char *rest;                    /* it begins with a slash */
    struct passenger *parent;            /* NULL directly below the directory */
    struct file_node *file;              /* what was there when the transit began, or NULL */
    int64_t named_at, synced_when_moved; /* as in its node then */
    bool opened_readable;                /* as in its file then */
    bool asleep;
    size_t sleeping_children;

    /* It has an implied path at each of the first `slept` implied stops. */
    size_t slept;
    uint64_t without_node;       /* how many of those paths have no node */
    size_t first_rank, end_rank; /* all of those are at the stops in this range */
    struct path_node *stand_in;  /* the node that counts them, or NULL */
};

struct transit {
    struct transit_stop *current;             /* where the directory is; NULL once the transit has ended */
    VEC(struct transit_stop *) real, implied; /* the stops; these own them */
    struct map passengers;                    /* by `rest`, parents first */
    VEC(struct passenger *) awake;            /* parents first */
    size_t effort;                            /* how many passengers have been moved one by one */
    bool has_stand_ins;
};

/* Finds the node for `path`, or adds it. */
struct path_node *path_node_at(struct files *files, const char *path);
/* As files_find(), but only this node and those above it are brought up to date. */
struct path_node *path_node_find(struct files *files, const char *path);
/* Brings the names of a file up to date that was found by its handle or inode. `file` may be NULL. */
void transit_wake_file(struct files *files, const struct file_node *file);

/* Carries out the rename, if it takes a directory in transit to its next stop. Returns whether it did. */
bool transit_carry(struct files *files, struct path_node *from, struct path_node *to,
                   const struct event *rename);
/* Makes sure that every file at or below the path is bound to its node. */
void transit_clear_source(struct files *files, struct path_node *node);
/* The same, and that no path there is merely implied. */
void transit_clear_path(struct files *files, struct path_node *node);
/* Begins a transit if moving this many files one by one to `top` has used up `eager_credit`. */
void transit_consider(struct files *files, struct path_node *top, size_t moved);
void transit_end_all(struct files *files);
void transit_free_all(struct files *files);

/* These are for a transit that has ended. The first returns the node of an implied path, or NULL if it had
 * one already. */
struct path_node *transit_make_node(struct files *files, struct transit_stop *stop,
                                    const struct passenger *passenger);
/* Makes the nodes of all the implied paths at a stop. */
void transit_expand_stop(struct files *files, struct transit_stop *stop);
