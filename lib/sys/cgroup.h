/* A cgroup of our own for a command, and the members of someone else's. */
#pragma once

#include "sys/processes.h"

#define CGROUP_PREFIX "kernelsight-"

struct cgroup {
    char *path;
    int fd;
    bool ours;
};

/* Makes a child of the caller's cgroup, so that its limits still apply. Clears what killed runs left. */
struct cgroup *cgroup_create(void);
/* The same below `parent`, of either version. What is left in a `fatal` one is killed, not let go. */
struct cgroup *cgroup_create_in(const char *parent, bool fatal);
struct cgroup *cgroup_open(const char *path);
/* The directory of a process's cgroup (0: our own), which the caller frees. */
char *cgroup_of(pid_t pid);
/* The same for our own in the version 1 hierarchy of a controller; NULL if it has none. */
char *cgroup_of_version_1(const char *controller);
/* The directory that holds a controller's settings for a process, in whichever version has it. */
char *cgroup_of_controller(pid_t pid, const char *controller);
/* Adds the processes in it and below it. */
void cgroup_members(const struct cgroup *cgroup, pids *members);
/* A descriptor that has POLLPRI once the cgroup has filled or emptied, however briefly. The root has none. */
int cgroup_watch(const struct cgroup *cgroup);
int cgroup_add(const struct cgroup *cgroup, pid_t pid);
int cgroup_kill(const struct cgroup *cgroup);
/* Kills its members and removes it. */
void cgroup_destroy(const struct cgroup *cgroup);
int cgroup_freeze(const struct cgroup *cgroup, bool frozen);
/* One of our own is removed, and whatever still runs in it goes back to its parent. */
void cgroup_free(struct cgroup *cgroup);
DEFINE_CLEANUP(cgroup)
