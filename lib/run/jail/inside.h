/*
 * The jail's init process. It builds the jail around itself and starts the command. When it exits, the kernel
 * kills all that is left in its PID namespace.
 */
#pragma once

#include <signal.h>

#include "run/jail/jail.h"

struct init_config {
    const struct jail_options *options;
    const struct grants *grants;
    const struct cgroup_limits *cgroups;
    uid_t uid;
    gid_t gid;
    sigset_t handled, original_mask;
    int channel; /* a socket on which the supervisor sends the seccomp filter and receives messages */
};

/* A message from init to the supervisor. */
struct init_message {
    enum {
        MESSAGE_DESCRIPTOR, /* carries one descriptor; they come in the order of struct supervisor_fds */
        MESSAGE_FAILURE,
        MESSAGE_EXEC_FAILURE
    } kind;
    int error;
    char text[512];
};

_Noreturn void init_run(const struct init_config *config);
