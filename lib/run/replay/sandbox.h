/* The processes of a replay that are inside its namespaces. attempt.c has the picture. */
#pragma once

#include <signal.h>

#include "run/replay/streams.h"

/* What they have of the supervisor's. Each descriptor but `channel` may be -1. */
struct sandbox {
    const struct replay_plan *plan;
    struct stream_layout layout;
    int streams[3];          /* pipes for descriptors 0 to 2 */
    int channel;             /* a socket to the supervisor */
    int debugger;            /* a socket for the tracer's gdb stub */
    int events;              /* a scratch file for the evidence */
    struct pack_setup setup; /* with the scratch files for the new pack */
    bool leaves_groups;      /* it is started by root, and is to have none of root's groups */
    sigset_t forwarded;      /* these are blocked, and passed on from each process to the next */

    /* Compiled seccomp filters. */
    struct buf recorder_filter, command_filter, no_loading_filter;
};

/* A message to the supervisor. */
struct sandbox_message {
    enum {
        SANDBOX_NOTHING,
        SANDBOX_UNSHARED, /* the supervisor is to map the user, and to answer with a byte */
        SANDBOX_TERMINAL, /* it carries the master side */
        SANDBOX_BUILT,    /* the root is ready, and the command is about to start */
        SANDBOX_WARNING,
        SANDBOX_FAILURE,
        SANDBOX_RECORDED, /* the evidence is complete */
    } kind;
    char text[512];
};

void sandbox_tell(const struct sandbox *sandbox, int kind, const char *text);
/* Tells the supervisor the current error. */
_Noreturn void sandbox_fail(const struct sandbox *sandbox);
