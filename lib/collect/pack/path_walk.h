/* Follows a path as a call of the command is about to, and adds to the tree what that call depends on. */
#pragma once

#include "collect/pack/file_tree.h"

enum packed_use {
    USE_LOOK,  /* it depends only on what is there */
    USE_STAT,  /* the same, and it learns the time of the last change */
    USE_ENTER, /* it makes a directory the working one */
    USE_READ,
    USE_RUN,
    USE_MODIFY,    /* it may change or create the file, whose contents still matter */
    USE_OVERWRITE, /* it empties or creates the file */
    USE_CREATE,    /* it fails if the name exists */
    USE_REMOVE,    /* it removes the name, or puts another file there */
    USE_MOVE,
};

struct path_request {
    pid_t pid, tid;
    int directory; /* the thread's descriptor at which a relative path starts, or AT_FDCWD */
    const char *path;
    bool follows; /* a symbolic link at the end */
    enum packed_use use;
};

/* Where the path has led. Zero it to begin; it can be used for many walks. */
struct path_outcome {
    struct buf live; /* a path by which the tracer can reach it, without links but for one in /proc */
    bool is_new;     /* the call learns its mtime, which the run may have set */
    int64_t mtime;
};

void path_walk(struct file_tree *tree, const struct path_request *request, struct path_outcome *outcome);
/* The thread is about to list the directory that it has open as `fd`. */
void path_walk_listing(struct file_tree *tree, pid_t tid, int fd);
