/*
 * The jail has a network of its own, with nothing but loopback. Its connect calls are made by us, from
 * outside, with our own copy of the address: for a granted TCP peer on a socket of the host that then takes
 * the place of the command's. Datagrams are relayed, since a UDP socket of the host could be sent anywhere.
 */
#pragma once

#include "run/jail/grants.h"

/* What is opened inside and used outside. */
struct portals {
    int calls;          /* seccomp's listener */
    int sockets;        /* asks which unix sockets the jail has bound */
    VEC(int) datagrams; /* bound to each granted peer's address */
};

/* loopback.c: run inside. It fills in all but `calls`. */
int network_prepare(const struct grants *grants, struct portals *portals);
void portals_cleanup(struct portals *portals);

/* gateway.c: answers one call. Both arguments must last as long as the process, since a thread may finish it.
 */
void gateway_answer(const struct grants *grants, const struct portals *portals);

/* datagrams.c */
struct datagrams;

struct datagrams *datagrams_new(const struct grants *grants, const struct portals *portals);
/* Readable when datagrams_relay() has something to do. */
int datagrams_fd(const struct datagrams *relay);
/* Returns whether it had. */
bool datagrams_relay(struct datagrams *relay);
void datagrams_free(struct datagrams *relay);
DEFINE_CLEANUP(datagrams)
