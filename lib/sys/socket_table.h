/* The TCP, UDP and unix sockets of the host, by inode, with the socket at the other end of each. */
#pragma once

#include <sys/types.h>

#include "base/map.h"

struct listed_socket {
    uint64_t inode; /* 0 for a connection that has not been accepted, or that no process has any more */
    char *local;    /* addresses as events give them; "" if there is none */
    char *remote;
    bool listening, connecting;
    uint64_t unread; /* bytes that wait to be read; for a listener, connections to be accepted */

    /* The other end if it is on this host, and the listener that has yet to accept it. Either may be NULL. */
    const struct listed_socket *peer, *unaccepted_by;
};

/* Empty when zeroed. A protocol's sockets are listed when one of them is first asked for. */
struct socket_table {
    VEC(struct listed_socket *) all;
    struct map by_inode;
    struct map unix_listeners; /* by address */
    struct map listed;         /* the set of network namespaces and protocols that have been listed */
};

/* The socket that is descriptor `fd` of a thread, or NULL. Unix sockets are found only in our own network
 * namespace. */
const struct listed_socket *socket_table_find(struct socket_table *table, pid_t tid, int fd, uint64_t inode);
/* The listener that was bound to this unix: address, or NULL. */
const struct listed_socket *socket_table_unix_listener(struct socket_table *table, const char *address);
void socket_table_cleanup(struct socket_table *table);

/* The unix: address for the `size` bytes of a sun_path. The caller frees it. */
char *socket_unix_address(const char *name, size_t size);
