/* Creates a cgroup for a command, finds the cgroups of processes, and lists their members. */
#pragma once

#include "sys/processes.h"

/* The name of every cgroup that we create begins with this. */
#define CGROUP_PREFIX "kernelsight-"

struct cgroup {
    char *path;
    int fd;       /* of the directory */
    bool created; /* by us, so cgroup_free() removes it */
};

/* What happens to the processes that are still in one of our cgroups when it is removed. */
enum cgroup_leftovers {
    CGROUP_LEFTOVERS_MOVE_TO_PARENT,
    CGROUP_LEFTOVERS_KILL,
};

/* Creates a child of the caller's cgroup, so that the caller's limits still apply. Its leftovers move back to
 * that parent. It also removes the cgroups that killed runs have left there. */
struct cgroup *cgroup_create(void);
/* The same below `parent`, which may be in a v1 or a v2 hierarchy. */
struct cgroup *cgroup_create_in(const char *parent, enum cgroup_leftovers leftovers);
/* Opens an existing v2 cgroup. */
struct cgroup *cgroup_open(const char *path);

/* The directory of a process's v2 cgroup, or of our own for pid 0. The caller frees it. */
char *cgroup_of(pid_t pid);
/* The directory of our own cgroup in a controller's v1 hierarchy, or NULL if there is no such hierarchy. */
char *cgroup_of_self_v1(const char *controller);
/* The directory that holds a controller's settings for a process, in whichever version has the controller. */
char *cgroup_of_controller(pid_t pid, const char *controller);

/* Appends the processes in the cgroup and in its descendants. */
void cgroup_members(const struct cgroup *cgroup, pids *members);
/* Returns a descriptor that has POLLPRI once the cgroup has filled or emptied, however briefly. It fails for
 * the root cgroup. */
int cgroup_watch(const struct cgroup *cgroup);
int cgroup_add(const struct cgroup *cgroup, pid_t pid);
int cgroup_kill(const struct cgroup *cgroup);
/* Kills its members and removes it. */
void cgroup_destroy(const struct cgroup *cgroup);
int cgroup_freeze(const struct cgroup *cgroup, bool frozen);
/* If we created the cgroup, this also removes it. */
void cgroup_free(struct cgroup *cgroup);
DEFINE_CLEANUP(cgroup)
