/*
 * Follows the symbolic links in a path that a call gave as a string. The file system is looked at a moment
 * after the call, so what the recorded processes did meanwhile is taken from their events instead.
 */
#pragma once

#include "base/buf.h"

struct resolver;

struct lookup {
    const char *root, *base, *text;
    bool follow_last;
    bool relied_on; /* a change is attributed to the result */
    /* For a process with other mounts: where to look for one of its paths. */
    const char *(*translate)(void *context, const char *path);
    void *context;
    bool failed;         /* the call did, so it is no sign that its user may see these names */
    bool last_relied_on; /* the same holds for whether its last component was a link */
};

struct resolver *resolver_new(void);
/* Puts the path in `resolved`. False if it led through a link of /proc, which only that process can follow.
 */
bool resolver_resolve(struct resolver *resolver, const struct lookup *lookup, struct buf *resolved);

/* Whether the recorded processes are known to have made what has this name. */
bool resolver_saw_made(struct resolver *resolver, const char *path);

/* These tell it of changes. They return false if the change shows that an earlier answer may have been wrong.
 */
bool resolver_made(struct resolver *resolver, int64_t time, const char *path, const char *link_target);
bool resolver_removed(struct resolver *resolver, int64_t time, const char *path, bool directory);
bool resolver_moved(struct resolver *resolver, int64_t time, const char *from, const char *to,
                    bool exchanged);

void resolver_free(struct resolver *resolver);
