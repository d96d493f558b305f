/*
 * The name of an output, in a directory that is held by descriptor. Whatever a recorded command does to the
 * path afterwards, the output goes to the directory that the path led to when it was opened.
 */
#pragma once

#include "base/alloc.h"

struct held_path {
    int directory; /* opened with O_PATH */
    char *name;    /* within it */
    char *given;
    char *parent; /* where the directory was, without links */
};

/* Returns NULL with errno set. */
struct held_path *held_path_open(const char *path);
/*
 * If the directory has been removed, as `make clean` does, holds the one that now has its name, and makes it
 * if need be. No link is followed: where one is in the way, the last directory before it is held. Returns -1
 * with errno set.
 */
int held_path_revive(struct held_path *held);
/* Whether the name in the held directory is the open file `fd`. */
bool held_path_is(const struct held_path *held, int fd);
/* Where the name is now. The caller frees it. */
char *held_path_locate(const struct held_path *held);
void held_path_free(struct held_path *held);
DEFINE_CLEANUP(held_path)
