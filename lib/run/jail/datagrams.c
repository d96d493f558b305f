#include "run/jail/network.h"

#include <sys/epoll.h>
#include <unistd.h>

#include "base/file.h"
#include "base/units.h"

/* Past this, the oldest sender loses its way back. */
#define SENDER_LIMIT 256

/* One socket of the jail talking to one granted peer. */
struct sender {
    int fd; /* of the host, connected to the peer */
    size_t peer;
    struct sockaddr_storage address;
    socklen_t address_size;
};

struct datagrams {
    const struct grants *grants;
    const struct portals *portals;
    int poll; /* its data is an index: of a sender, or SENDER_LIMIT plus that of a peer */
    struct sender senders[SENDER_LIMIT];
    size_t sender_count;
    char payload[64 * KIB];
};

static void watch(const struct datagrams *relay, int fd, size_t index)
{
    epoll_ctl(relay->poll, EPOLL_CTL_ADD, fd, &(struct epoll_event){EPOLLIN, {.u64 = index}});
}

struct datagrams *datagrams_new(const struct grants *grants, const struct portals *portals)
{
    struct datagrams *relay = NEW(struct datagrams);
    relay->grants = grants;
    relay->portals = portals;
    relay->poll = epoll_create1(EPOLL_CLOEXEC);
    for (size_t i = 0; i < portals->datagrams.count; i++)
        watch(relay, portals->datagrams.at[i], SENDER_LIMIT + i);
    return relay;
}

int datagrams_fd(const struct datagrams *relay)
{
    return relay->poll;
}

static struct sender *find_sender(struct datagrams *relay, const struct sender *wanted)
{
    for (struct sender *known = relay->senders;
         known < relay->senders + MIN(relay->sender_count, SENDER_LIMIT); known++)
        if (known->peer == wanted->peer &&
            memcmp(&known->address, &wanted->address, wanted->address_size) == 0)
            return known;
    struct sockaddr_storage peer;
    socklen_t size = address_to_sockaddr(&relay->grants->peers.at[wanted->peer], &peer);
    size_t index = relay->sender_count++ % SENDER_LIMIT;
    struct sender *sender = &relay->senders[index];
    if (relay->sender_count > SENDER_LIMIT)
        fd_cleanup(&sender->fd);
    *sender = *wanted;
    sender->fd = socket(peer.ss_family, SOCK_DGRAM | SOCK_CLOEXEC | SOCK_NONBLOCK, 0);
    if (connect(sender->fd, (struct sockaddr *)&peer, size) == 0)
        watch(relay, sender->fd, index);
    return sender;
}

bool datagrams_relay(struct datagrams *relay)
{
    struct epoll_event ready;
    if (epoll_wait(relay->poll, &ready, 1, 0) < 1)
        return false;
    if (ready.data.u64 < SENDER_LIMIT) {
        const struct sender *sender = &relay->senders[ready.data.u64];
        ssize_t size = recv(sender->fd, relay->payload, sizeof(relay->payload), 0);
        if (size >= 0)
            sendto(relay->portals->datagrams.at[sender->peer], relay->payload, (size_t)size, 0,
                   (const struct sockaddr *)&sender->address, sender->address_size);
        return true;
    }
    struct sender from = {.peer = ready.data.u64 - SENDER_LIMIT, .address_size = sizeof(from.address)};
    ssize_t size = recvfrom(relay->portals->datagrams.at[from.peer], relay->payload, sizeof(relay->payload),
                            0, (struct sockaddr *)&from.address, &from.address_size);
    if (size >= 0)
        send(find_sender(relay, &from)->fd, relay->payload, (size_t)size, 0);
    return true;
}

void datagrams_free(struct datagrams *relay)
{
    if (!relay)
        return;
    for (size_t i = 0; i < MIN(relay->sender_count, SENDER_LIMIT); i++)
        fd_cleanup(&relay->senders[i].fd);
    fd_cleanup(&relay->poll);
    free(relay);
}
