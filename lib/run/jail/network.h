/*
 * The jail has a network namespace of its own, with only a loopback device.
 *
 * The supervisor makes the command's connect() calls for it, on its own copy of the address. For a granted
 * TCP peer it connects a socket of the host, which then replaces the command's socket. UDP is forwarded
 * datagram by datagram, since the command could send from a host's UDP socket to any address.
 */
#pragma once

#include "run/jail/grants.h"

/* The descriptors that init opens inside the jail and the supervisor uses outside. */
struct supervisor_fds {
    int seccomp_listener; /* the seccomp listener */
    int sock_diag;        /* a NETLINK_SOCK_DIAG socket, which lists the jail's unix sockets */
    VEC(int) datagrams;   /* for each granted peer, a UDP socket that is bound to its address */
};

/* loopback.c: runs inside the jail, and fills in every field but `seccomp_listener`. */
int network_prepare(const struct grants *grants, struct supervisor_fds *shared_fds);
void supervisor_fds_cleanup(struct supervisor_fds *shared_fds);

/* gateway.c: answers one seccomp notification. A thread may finish it, so both arguments must stay valid. */
void gateway_answer(const struct grants *grants, const struct supervisor_fds *shared_fds);

/* datagrams.c */
struct datagrams;

struct datagrams *datagrams_new(const struct grants *grants, const struct supervisor_fds *shared_fds);
/* Becomes readable when datagrams_forward() has something to do. */
int datagrams_fd(const struct datagrams *forwarder);
/* Forwards one datagram. Returns false if none was waiting. */
bool datagrams_forward(struct datagrams *forwarder);
void datagrams_free(struct datagrams *forwarder);
DEFINE_CLEANUP(datagrams)
