/* Follows the symbolic links in a path that a call gave as a string; symlinks.c says how. */
#pragma once

#include "base/buf.h"

struct symlink_cache;

struct path_walk {
    const char *root; /* the process's root directory */
    const char *base; /* where a relative `text` starts */
    const char *text;
    bool follow_last;
    bool relied_on;      /* a change is attributed to the directories on the way */
    bool last_relied_on; /* and to whether the last component was a link */
    bool call_failed;    /* so nothing shows that the process's user may see these names */

    /* For a process in another mount namespace, gives the path at which we can look up one of its paths. */
    const char *(*translate)(void *context, const char *path);
    void *context;
};

struct symlink_cache *symlink_cache_new(void);
void symlink_cache_free(struct symlink_cache *cache);

/* Puts the path in `resolved`. Returns false if it led through a link in /proc, which only the process itself
 * could have followed. */
bool symlink_cache_resolve(struct symlink_cache *cache, const struct path_walk *walk, struct buf *resolved);

/* Whether the recorded processes are known to have made what has this name. */
bool symlink_cache_saw_made(struct symlink_cache *cache, const char *path);

/* These three tell the cache of a change. Each returns false if the change shows that an earlier answer may
 * have been wrong. `link_target` is NULL for anything but a symbolic link. */
bool symlink_cache_made(struct symlink_cache *cache, int64_t time, const char *path, const char *link_target);
bool symlink_cache_removed(struct symlink_cache *cache, int64_t time, const char *path, bool directory);
bool symlink_cache_moved(struct symlink_cache *cache, int64_t time, const char *from, const char *to,
                         bool exchanged);
