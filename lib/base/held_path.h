/*
 * The path of an output file, split into a directory that is held open and a name within it. Whatever a
 * recorded command renames or links afterwards, the output goes to the directory that the path led to when it
 * was opened.
 */
#pragma once

#include "base/alloc.h"

struct held_path {
    int directory; /* opened with O_PATH */
    char *name;    /* the last component, relative to `directory` */
    char *given;   /* the path as the user gave it, for messages */
    char *parent;  /* the resolved path that `directory` had when it was opened */
};

/* Returns NULL with errno set. */
struct held_path *held_path_open(const char *path);
/*
 * If the directory has been removed, as by `make clean`, opens `parent` again and creates any missing
 * components. No symbolic link is followed: if one is in the way, the last directory before it is held
 * instead. Returns -1 with errno set.
 */
int held_path_revive(struct held_path *held);
/* Whether `name` in the held directory still refers to the open file `fd`. */
bool held_path_is(const struct held_path *held, int fd);
/* The absolute path of `name` now, even if the directory has been moved. The caller frees it. */
char *held_path_locate(const struct held_path *held);
void held_path_free(struct held_path *held);
DEFINE_CLEANUP(held_path)
