/* Forks a command and holds it before exec, so that collectors can attach before it runs. */
#pragma once

#include <signal.h>

#include "base/rights.h"
#include "sys/cgroup.h"
#include "sys/leader.h"
#include "sys/pid_steering.h"

/* Who a command runs as. */
struct credentials {
    bool switches_user; /* the uid differs from our own */
    uid_t uid;
    gid_t gid;
    char *name; /* NULL unless we switch to a user who has an account */
    char *home;
    group_list groups;
};

/* `user` is a name or a number; NULL means the invoking user, who under sudo is the one who called sudo. */
int credentials_find(const char *user, struct credentials *credentials);
bool credentials_is_invoker(const struct credentials *credentials);
void credentials_cleanup(struct credentials *credentials);
/* Appends the environment that a child with these credentials gets, and a NULL. */
void credentials_environment(const struct credentials *credentials, strings *environment);

struct child_setup {
    const strings *argv;
    const struct credentials *credentials;
    const struct cgroup *cgroup; /* may be NULL */
    int output_fds[2];           /* become its stdout and stderr */
    const sigset_t *signal_mask;

    /* In place of ours, with a NULL at its end. Its PATH is the one that is searched. May be NULL. */
    char *const *environment;
    /* If `steering` is not NULL, the child gets `wanted_pid` where that is possible. */
    struct pid_steering *steering;
    pid_t wanted_pid;

    /* Runs in the child before it switches user. On failure it returns -1 with errno set. May be NULL. */
    int (*prepare)(const void *context);
    const void *context;

    bool traceable;    /* collectors will attach to it */
    bool dies_with_us; /* it gets SIGKILL when we exit */

    /* If terminal_fds is set, the command runs in a new session whose controlling terminal is `terminal`, and
     * each descriptor in terminal_fds is replaced by that terminal. */
    const pids *terminal_fds;
    int terminal;
};

struct child {
    pid_t pid;            /* 0 once it has been reaped */
    int channel;          /* a socket to the child, open until it is released */
    struct leader leader; /* of its session, if it has a terminal of its own */
    pid_t group;          /* its process group in that session */
};

int child_start(const struct child_setup *setup, struct child *child);
/* Makes the held child install a seccomp filter, which is an array of struct sock_filter. */
int child_install_filter(const struct child *child, struct bytes program);
/* Lets the child exec. Returns 0, or the errno with which that failed. */
int child_release(struct child *child);
/* Ends a child that was never released, and the leader of its session. */
void child_cleanup(struct child *child);
/* Converts a wait status to the exit code that a shell would report. */
int child_exit_code(int wait_status);
