/* The jail's first process: it builds the jail around itself, starts the command, and ends all with itself.
 */
#pragma once

#include <signal.h>

#include "run/jail/jail.h"

struct inside {
    const struct jail_options *options;
    const struct grants *grants;
    const struct cgroup_limits *cgroups;
    uid_t uid;
    gid_t gid;
    sigset_t handled, original_mask;
    int channel; /* takes the filter, and gives a message for each portal, or for a failure */
};

/* What the channel carries outward. */
struct message {
    enum {
        MESSAGE_PORTAL, /* with its descriptor, in the order of struct portals */
        MESSAGE_FAILURE,
        MESSAGE_EXEC_FAILURE
    } kind;
    int error;
    char text[512];
};

_Noreturn void inside_run(const struct inside *inside);
