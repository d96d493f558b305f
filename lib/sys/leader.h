/*
 * The leader of the session in which a command has a terminal of its own.
 *
 * The command cannot lead that session itself. Its exit would hang up whatever it left in the background, and
 * its process group would be orphaned, so the kernel would ignore Ctrl-Z there. A helper of ours leads it
 * instead. The command must stay our own child, so the leader starts it with CLONE_PARENT, and keeps a
 * second, idle child in the command's process group: a group is not orphaned while a member has its parent
 * elsewhere in the session.
 */
#pragma once

#include <sys/types.h>

struct leader {
    pid_t pid;   /* 0 if there is none */
    int channel; /* the leader exits when this socket is written to or closed */
};

/*
 * Starts a leader on the terminal `fd`. The leader calls `start` to start the command, which must then join
 * `group`. If we are killed, the command is hung up.
 */
int leader_start(struct leader *leader, int fd, void (*start)(void *context, pid_t group), void *context);
/* Ends the session without hanging up the processes that are left in it. */
void leader_cleanup(struct leader *leader);
