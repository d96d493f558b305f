/* Asks the kernel about a TCP socket of our network namespace, even one that no process has any more. */
#pragma once

#include "base/address.h"

struct tcp_socket_state {
    int state;               /* TCP_ESTABLISHED and the like */
    uint64_t unacknowledged; /* the length of its send queue, in which a FIN counts as one byte */
};

/* Returns a descriptor for the function below, or -1. It needs no privileges. */
int socket_diag_open(void);
/* Finds the socket that has these addresses and this SO_COOKIE. Returns false if there is none. */
bool socket_diag_find_tcp(int diag, const struct address *local, const struct address *peer, uint64_t cookie,
                          struct tcp_socket_state *found);
