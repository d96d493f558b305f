/* Whom a run talked to. */
#pragma once

#include "judge/model/commands.h"

struct peer {
    const char *address;
    struct event *contact; /* the first attempt, datagram or connection that makes it a peer; may be NULL */
    struct event *unexplained; /* a TCP send that may be a contact, or an answer after an unseen accept */
    struct event *failure, *flow, *repeats;
    uint64_t attempts, failures; /* of connect, as the recorder saw them */
    uint64_t flows, failed_flows, encrypted_flows, most_turns;
    uint64_t written;                      /* as the recorder saw it */
    uint64_t sent, received, acknowledged; /* as the packets show it */
    uint64_t retransmissions;
    bool incomplete, connectionless, internet;
    bool own;         /* the run itself listens there */
    bool client;      /* the run accepted a connection from there */
    const char *name; /* from DNS or TLS, or "" */
};

struct network {
    struct map peers;   /* by address */
    struct map answers; /* present for each "NAME ADDRESS" that DNS gave, and for each "NAME" */
    struct map locals;  /* present for our own end of each flow */
    /* The run may be a server whose accepts are not recorded: those of io_uring, or from before attaching. */
    bool may_miss_accepts;
};

void network_observe(struct network *network, const struct event *event);
/* Whether a recorded DNS answer gave that IP address for the name, or with NULL any at all. */
bool network_resolved(const struct network *network, const char *name, const char *ip);
/* A peer that the recorder saw data go to, and of which there are no packets; or NULL. */
const struct peer *network_uncaptured(const struct network *network);
void network_cleanup(struct network *network);
