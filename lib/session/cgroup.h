/* A cgroup (v2) of our own for a command, and the members of someone else's. */
#pragma once

#include "session/processes.h"

struct cgroup {
    char *path;
    int fd;
    bool ours;
};

/* Makes a child of the caller's cgroup, so that its limits still apply. Clears what killed runs left. */
struct cgroup *cgroup_create(void);
struct cgroup *cgroup_open(const char *path);
/* The directory of a process's cgroup (0: our own), which the caller frees. */
char *cgroup_of(pid_t pid);
/* Adds the processes in it and below it. */
void cgroup_members(const struct cgroup *cgroup, pids *members);
int cgroup_add(const struct cgroup *cgroup, pid_t pid);
int cgroup_kill(const struct cgroup *cgroup);
/* One of our own is removed, and whatever still runs in it goes back to its parent. */
void cgroup_free(struct cgroup *cgroup);
DEFINE_CLEANUP(cgroup)
