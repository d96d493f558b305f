/*
 * Changes a table of mounts as the kernel would. A mount's point is its path from the root of the namespace.
 * A change invalidates every pointer into the table. Those that return false have left it as it was.
 */
#pragma once

#include "sys/mounts.h"

/* A file or directory, named as the kernel's struct path does, so that it survives changes to the table. */
struct place {
    uint64_t mount; /* the id of a mount, or 0 for none */
    char *fs_path;  /* from the root of that mount's file system */
};

void place_cleanup(struct place *place);

/* Returns NULL if the table has no such mount. */
const struct mount_entry *mount_table_get(const mounts *table, uint64_t id);
/* Returns the place that a path without links leads to. */
struct place mount_table_locate(const mounts *table, const char *path);
/* Returns the place that `path` names on `mount`, even if it is covered. `mount` may be NULL. */
struct place mount_table_locate_on(const struct mount_entry *mount, const char *path);
/* Returns the path of a place, to be freed, or NULL if it is no longer in the namespace. */
char *mount_table_path(const mounts *table, const struct place *place);
/* Whether the place's path leads to it, and not to a mount that covers it. */
bool mount_table_shows(const mounts *table, const struct place *place);
/* Whether a rename of `fs_path` on that device takes along the root or the point of a mount. */
bool mount_table_depends_on(const mounts *table, uint64_t device, const char *fs_path);

void mount_table_copy(mounts *table, const mounts *from);
/* Stops the propagation of changes from the mount at `target`. */
bool mount_table_make_private(mounts *table, const struct place *target, bool recursive);
/* Mounts a new file system. `last_id` is the greatest id that any mount has had, and is advanced. */
bool mount_table_add(mounts *table, const struct place *target, uint64_t device, uint32_t magic,
                     uint64_t *last_id);
bool mount_table_bind(mounts *table, const struct place *source, const struct place *target, bool recursive,
                      uint64_t *last_id);
bool mount_table_unmount(mounts *table, const struct place *target);
/* The arguments are the caller's root, and those of pivot_root(2). */
bool mount_table_pivot(mounts *table, const struct place *root, const struct place *new_root,
                       const struct place *put_old);
/* Unmounts what is mounted on a file or directory that has been removed from another namespace. */
void mount_table_detach_from(mounts *table, uint64_t device, const char *fs_path);

/* If `path` is at or below `from`, returns the same path below `to`, to be freed. Otherwise NULL. */
char *path_rebase(const char *path, const char *from, const char *to);
