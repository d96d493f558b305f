/* Finds the protocol and the addresses of a traced thread's socket. */
#pragma once

#include "collect/record/ptrace/state.h"

/* Returns a descriptor of ours for the same open file, or -1. Close it before the thread is resumed: while it
 * is open, the thread's own close would not end a connection. */
int descriptor_borrow(struct tracer *tracer, struct traced_task *task, const struct descriptor_lookup *found);
/* The socket's own address or its peer's, even while it connects or after it has been reset. Returns whether
 * it has one. `fd` is an internet socket of ours. */
bool socket_address(int fd, bool of_peer, struct address *address);
/* An integer option of SOL_SOCKET, or -1. */
int socket_option(int fd, int option);

void socket_describe(struct tracer *tracer, struct traced_task *task, const struct descriptor_lookup *found,
                     struct socket_facts *facts);
/* The socket was inherited, or has been connected to `sockaddr`, so its peer may be outside the recording. */
void socket_note_peer(struct tracer *tracer, const struct descriptor_lookup *found, struct bytes sockaddr);
