/* Mount tables. */
#pragma once

#include "base/alloc.h"

struct mount_entry {
    uint64_t id, parent;
    uint64_t device; /* as events have it */
    char *root;      /* the directory of the file system that shows at `point` */
    char *point, *type;
    uint32_t magic; /* the type as a number, where the table came from the kernel's own structures */
};

typedef VEC(struct mount_entry) mounts;

/* Reads our own. */
int mounts_read(mounts *table);
/* The mount that a path without links leads to, or NULL. `ignored` (may be NULL) is taken to be absent. */
const struct mount_entry *mounts_find(const mounts *table, const char *path,
                                      const struct mount_entry *ignored);
void mounts_cleanup(mounts *table);
