/*
 * The privilege boundary. Under sudo, a tool has the rights of the invoking user from the moment it has
 * started, so whatever it does with a path, the kernel checks it as it would for that user. Code that needs
 * root says so for one scope:
 *
 *     WITH_RIGHTS(RIGHTS_ROOT);
 *
 * Such a scope is for kernel objects: BPF, cgroups, /proc/PID, signals. The functions of base/file.h that
 * create files switch to the invoker's rights themselves, even when they are called inside such a scope.
 *
 * Rights belong to a thread. A new thread or process starts with those of the thread that made it. Only the
 * effective ids change: the real and saved user id stay 0, which keeps the command from signalling or tracing
 * us. access(2) goes by the real id, so use file_exists() in its place.
 *
 * Without sudo there is no boundary, and a scope changes nothing.
 */
#pragma once

#include <sys/types.h>

#include "base/alloc.h"

enum rights {
    RIGHTS_INVOKER,
    RIGHTS_ROOT,
};

/* Call it once, before there are other threads. It leaves the caller with the invoker's rights. */
int rights_init(void);
/* Whether we run under sudo for a user other than root, so that the two sets of rights differ. */
bool rights_are_split(void);
/* For a forked process that is about to give up both sets of rights. From now on a scope changes nothing. */
void rights_forget_invoker(void);
/* Gives the calling thread these rights and returns its previous ones. It preserves errno. */
enum rights rights_switch(enum rights wanted);

static inline void rights_cleanup(const enum rights *previous)
{
    rights_switch(*previous);
}

#define WITH_RIGHTS(wanted) \
    AUTO(rights) __attribute__((unused)) enum rights previous_rights = rights_switch(wanted)

typedef VEC(gid_t) group_list;

/* Fills the empty list `groups` as getgrouplist(3) does. The caller frees groups->at. */
void rights_find_groups(const char *name, gid_t gid, group_list *groups);
