/* Whom a run talked to. */
#pragma once

#include "judge/model/commands.h"

/* The other end of some traffic. Each pointer to an event may be NULL. */
struct peer {
    const char *address;
    const char *name; /* from DNS or TLS, or "" */
    bool internet;    /* the address is an IP address */
    bool own;         /* the run itself listens there */
    bool client;      /* the run accepted a connection from there */

    struct event *contact;       /* the first connect, datagram or flow by which the run reached out to it */
    struct event *maybe_contact; /* a TCP send that is either a contact or an answer after an unseen accept */
    struct event *failure;       /* the first connect or flow that failed */

    /* What the system calls show. */
    uint64_t attempts, failures; /* of connect */
    uint64_t written;            /* bytes */

    /* What the captured packets show. */
    struct event *flow; /* the flow that sent it the most */
    struct event *repeats;
    uint64_t flows, failed_flows;
    uint64_t encrypted_flows;              /* of those that the run began */
    uint64_t most_turns;                   /* of any encrypted flow; see `turns` in the flow event */
    uint64_t sent, received, acknowledged; /* bytes */
    uint64_t retransmissions;
    bool incomplete;     /* some payload was not captured */
    bool unconfirmed;    /* it may have acknowledged more than `acknowledged` */
    bool connectionless; /* some flow was not TCP */
};

struct network {
    struct map peers;   /* by address */
    struct map answers; /* a set of "NAME" and "NAME ADDRESS" for each DNS answer */
    struct map locals;  /* a set of the run's own addresses in its flows */
    /* The run may be a server whose accepts are not recorded: those of io_uring, or from before attaching. */
    bool may_miss_accepts;
};

void network_observe(struct network *network, const struct event *event);
/* Whether a recorded DNS answer gave that IP address for the name. If `ip` is NULL, any answer counts. */
bool network_resolved(const struct network *network, const char *name, const char *ip);
/* A peer that the recorder saw data go to, and of which there are no packets; or NULL. */
const struct peer *network_uncaptured(const struct network *network);
void network_cleanup(struct network *network);
