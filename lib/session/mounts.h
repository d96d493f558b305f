/* Our own mount table. */
#pragma once

#include "base/alloc.h"

struct mount_entry {
    int id;
    uint64_t device; /* as events have it */
    char *root;      /* the directory of the file system that shows at `point` */
    char *point, *type;
};

typedef VEC(struct mount_entry) mounts;

int mounts_read(mounts *table);
void mounts_cleanup(mounts *table);
