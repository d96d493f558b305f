/*
 * Makes a new root directory in a mount namespace of our own, in three steps.
 *
 * 1. While the host is visible, a detached mount is made for the root, /proc and all else that is to be seen.
 * 2. pivot_root() switches to the first of them and the host is unmounted, so no link can lead back to it.
 * 3. The other mounts are attached, outermost first.
 */
#pragma once

#include <sys/mount.h>

#include "run/jail/grants.h"

#define NOSUID_NODEV (MOUNT_ATTR_NOSUID | MOUNT_ATTR_NODEV)

/* A mount that is created in step 1 and attached in step 3. */
struct jail_mount {
    const char *path;
    int fd;
    bool directory;
    bool skeleton; /* a tmpfs that only holds mount points, and becomes read-only at the end */
    size_t order;  /* keeps the sort stable */
};

typedef VEC(struct jail_mount) mount_list;

void mount_list_cleanup(mount_list *mounts);

/* Step 1. */
int mounts_begin(void);
/* `settings` are pairs of a name and a value, which is "" for a flag, and end with NULL. */
int mounts_add_file_system(mount_list *mounts, const char *path, const char *type, unsigned attributes,
                           const char *const *settings);
int mounts_add_granted(mount_list *mounts, const struct path_grant *grant);
/* Adds a read-only /proc and a /dev/pts, both of our own. */
int mounts_add_kernel(mount_list *mounts);

/* Step 2. */
int mounts_enter_root(mount_list *mounts);

/* Step 3. */
int mounts_attach(const mount_list *mounts);
/* Makes the usual symbolic links in /dev, unless it has them. */
void mounts_link_devices(void);
void mounts_make_parents(const char *path);
