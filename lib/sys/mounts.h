/* A table of mounts, and the lookup of the mount that a path is on. */
#pragma once

#include "base/alloc.h"

#define MQUEUE_MAGIC 0x19800202 /* <linux/magic.h> lacks it */

struct mount_entry {
    uint64_t id, parent;
    uint64_t device; /* in the kernel's internal encoding, as in events */
    char *root;      /* the directory of the file system that shows at `point` */
    char *point, *type;
    uint32_t magic; /* the type as a number; 0 if that is not known */
    bool shared;    /* mounts and unmounts on it propagate to its peers */
};

typedef VEC(struct mount_entry) mounts;

/* Reads the table of our own mount namespace. */
int mounts_read(mounts *table);
/* Appends the mounts in the text of a mountinfo file, which it overwrites. */
void mounts_parse(char *mountinfo, mounts *table);
/* The number of a type of file system that stores no files of its own on a disk, or 0 for any other. */
uint32_t mount_type_magic(const char *type);
/* The mount that a path without symbolic links is on, or NULL. `ignored`, which may be NULL, is treated as if
 * it were not mounted. */
const struct mount_entry *mounts_find(const mounts *table, const char *path,
                                      const struct mount_entry *ignored);
void mounts_cleanup(mounts *table);
