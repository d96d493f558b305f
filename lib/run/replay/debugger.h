/* The host's gdb, and its connection to the stub in the sandbox. debugger.c explains it. */
#pragma once

#include <poll.h>

#include "run/replay/plan.h"
#include "run/replay/source_copies.h"

#define DEBUGGER_POLL_COUNT 2

/* Zero it to begin. Each descriptor may be -1. */
struct debugger {
    const struct replay_plan *plan; /* NULL unless it is open */
    int stub, root;
    int listener, address; /* until gdb has connected */
    int gdb;
    struct source_copies sources;
    bool sources_are_stale; /* the process has run since they were copied */
    enum {
        REPLY_OTHER,
        REPLY_BEGUN,
        REPLY_FILE_RESULT,
    } reply; /* where the stub's latest byte was */

    pid_t pid; /* gdb's, while it runs */
    bool has_started;
    int exit_code;
};

/* The path of gdb, which the caller frees. NULL is a failure. */
char *debugger_find(void);

/* `inside` gets the stub's end of the socket. Without a process to debug, it gets -1 and nothing is opened.
 */
int debugger_open(struct debugger *debugger, const struct replay_plan *plan, int *inside);
void debugger_prepare_poll(const struct debugger *debugger, struct pollfd fds[DEBUGGER_POLL_COUNT]);
/* Starts gdb when the stub is ready, and passes their packets on. After a failure the two are disconnected.
 */
int debugger_relay(struct debugger *debugger, const struct pollfd fds[DEBUGGER_POLL_COUNT]);
/* Call it after a SIGCHLD. */
void debugger_reap(struct debugger *debugger);
/* Tells gdb to quit, and the stub that it has. */
void debugger_cancel(struct debugger *debugger);
void debugger_cleanup(struct debugger *debugger);
