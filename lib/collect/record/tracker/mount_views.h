/* Translates the paths of other mount namespaces into the recorder's own; mount_views.c says how. */
#pragma once

#include "base/buf.h"
#include "sys/mounts.h"

struct mount_views;

/* A file that was reached through other mounts than those that the recorder had at its start. */
struct mounted_file {
    const char *ns_path; /* its path in that mount namespace */
    const char *fs_path; /* its path from the root of its file system */
    uint64_t device;
    uint32_t magic;
    uint32_t mount_namespace; /* 0 is our own, after a mount or unmount in it */
};

struct translation {
    /* The path that events give. For a tmpfs that we have not mounted, it is PRIVATE_MARK and `ns_path`. */
    struct buf path;
    /* An absolute path for lstat and for the symlink cache. It differs from `path` for such a tmpfs, where it
     * is only a unique key, and for a file that is so far only in a lower layer of an overlay. */
    struct buf lookup_path;
    /* In an overlay, the file of a lower layer that this one is or hides. Empty if there is none. */
    struct buf lower;
};

void translation_cleanup(struct translation *translation);

struct mount_views *mount_views_new(void);
void mount_views_free(struct mount_views *views);

/* Returns false if we have no name for where the file is stored. `result->path` is then its `ns_path`. */
bool mount_views_translate(struct mount_views *views, const struct mounted_file *file,
                           struct translation *result);
/* The same for a path without links, in a namespace whose table has been set. */
bool mount_views_translate_path(struct mount_views *views, uint32_t mount_namespace, const char *ns_path,
                                struct translation *result);
/* The mount of our own namespace that a path without links leads to, or NULL. */
const struct mount_entry *mount_views_own_mount(const struct mount_views *views, const char *path);

/* The table of another namespace, for a backend that keeps it up to date itself. It is empty until it is set.
 */
mounts *mount_views_table(struct mount_views *views, uint32_t mount_namespace);
/* Takes over `table`, and leaves it empty. */
void mount_views_set_table(struct mount_views *views, uint32_t mount_namespace, mounts *table);
/* Notes the layers of an overlay that has just been mounted at `point`. All paths are those of the namespace.
 * `upper` may be NULL. */
void mount_views_add_overlay(struct mount_views *views, uint32_t mount_namespace, const char *point,
                             const char *upper, const strings *lowers);
