/* A command that is started held, so that collectors can attach before it runs. */
#pragma once

#include <signal.h>

#include "base/rights.h"
#include "sys/cgroup.h"
#include "sys/leader.h"

/* Who a command runs as. */
struct credentials {
    bool changes; /* it is not who we are */
    uid_t uid;
    gid_t gid;
    char *name, *home;
    group_list groups;
};

/* `user` is a name or a number; NULL means the invoking user, seen through sudo. */
int credentials_find(const char *user, struct credentials *credentials);
bool credentials_is_invoker(const struct credentials *credentials);
void credentials_cleanup(struct credentials *credentials);

struct child_setup {
    const strings *argv;
    const struct credentials *credentials;
    const struct cgroup *cgroup; /* may be NULL */
    int output_fds[2];           /* become its stdout and stderr */
    const sigset_t *signal_mask;
    /* Runs in the child while it is still who we are, and returns -1 with errno set. May be NULL. */
    int (*prepare)(const void *context);
    const void *context;
    bool traceable; /* collectors will attach to it */
    bool dies_with_us;
    /* With these set, it runs in a new session on `terminal`, which also takes the place of those
     * descriptors. */
    const pids *terminal_fds;
    int terminal;
};

struct child {
    pid_t pid; /* 0 once it has been reaped */
    int channel;
    struct leader leader; /* of its session, if it has a terminal of its own */
    pid_t group;          /* its process group in that session */
};

int child_start(const struct child_setup *setup, struct child *child);
/* Lets it exec. Returns 0, or the errno with which that failed. */
int child_release(struct child *child);
/* Ends a child that was never released, and the leader of its session. */
void child_cleanup(struct child *child);
/* As a shell reports a wait status. */
int child_exit_code(int wait_status);
