/*
 * Forwards UDP between the jail and its granted peers, as a NAT does.
 *
 * Inside the jail, a socket is bound to each peer's address (loopback.c), so it receives what the command
 * sends to that peer. Each sender in the jail gets a socket of the host that is connected to the peer, and
 * the answers return the same way.
 */
#include "run/jail/network.h"

#include <sys/epoll.h>
#include <unistd.h>

#include "base/file.h"
#include "base/units.h"

/* Beyond this many senders, the oldest is forgotten and gets no more answers. */
#define SENDER_LIMIT 256

/* One socket of the jail talking to one granted peer. */
struct udp_sender {
    int fd; /* of the host, connected to the peer */
    size_t peer;
    struct sockaddr_storage address;
    socklen_t address_size;
};

struct datagrams {
    const struct grants *grants;
    const struct supervisor_fds *shared_fds;
    int epoll_fd; /* an event's data is the index of a sender, or SENDER_LIMIT plus the index of a peer */
    struct udp_sender senders[SENDER_LIMIT];
    size_t sender_count;
    char payload[64 * KIB];
};

static void watch(const struct datagrams *forwarder, int fd, size_t index)
{
    epoll_ctl(forwarder->epoll_fd, EPOLL_CTL_ADD, fd,
              &(struct epoll_event){.events = EPOLLIN, .data.u64 = index});
}

struct datagrams *datagrams_new(const struct grants *grants, const struct supervisor_fds *shared_fds)
{
    struct datagrams *forwarder = NEW(struct datagrams);
    forwarder->grants = grants;
    forwarder->shared_fds = shared_fds;
    forwarder->epoll_fd = epoll_create1(EPOLL_CLOEXEC);
    for (size_t i = 0; i < shared_fds->datagrams.count; i++)
        watch(forwarder, shared_fds->datagrams.at[i], SENDER_LIMIT + i);
    return forwarder;
}

int datagrams_fd(const struct datagrams *forwarder)
{
    return forwarder->epoll_fd;
}

static struct udp_sender *find_sender(struct datagrams *forwarder, const struct udp_sender *wanted)
{
    for (struct udp_sender *known = forwarder->senders;
         known < forwarder->senders + MIN(forwarder->sender_count, SENDER_LIMIT); known++)
        if (known->peer == wanted->peer &&
            memcmp(&known->address, &wanted->address, wanted->address_size) == 0)
            return known;

    struct sockaddr_storage peer;
    socklen_t size = address_to_sockaddr(&forwarder->grants->peers.at[wanted->peer], &peer);
    size_t index = forwarder->sender_count++ % SENDER_LIMIT;
    struct udp_sender *sender = &forwarder->senders[index];
    if (forwarder->sender_count > SENDER_LIMIT)
        fd_cleanup(&sender->fd);

    *sender = *wanted;
    sender->fd = socket(peer.ss_family, SOCK_DGRAM | SOCK_CLOEXEC | SOCK_NONBLOCK, 0);
    if (connect(sender->fd, (struct sockaddr *)&peer, size) == 0)
        watch(forwarder, sender->fd, index);
    return sender;
}

static void forward_to_jail(struct datagrams *forwarder, const struct udp_sender *sender)
{
    ssize_t size = recv(sender->fd, forwarder->payload, sizeof(forwarder->payload), 0);
    if (size >= 0)
        sendto(forwarder->shared_fds->datagrams.at[sender->peer], forwarder->payload, (size_t)size, 0,
               (const struct sockaddr *)&sender->address, sender->address_size);
}

static void forward_to_peer(struct datagrams *forwarder, size_t peer)
{
    struct udp_sender from = {.peer = peer, .address_size = sizeof(from.address)};
    ssize_t size =
        recvfrom(forwarder->shared_fds->datagrams.at[peer], forwarder->payload, sizeof(forwarder->payload), 0,
                 (struct sockaddr *)&from.address, &from.address_size);
    if (size >= 0)
        send(find_sender(forwarder, &from)->fd, forwarder->payload, (size_t)size, 0);
}

bool datagrams_forward(struct datagrams *forwarder)
{
    struct epoll_event ready;
    if (epoll_wait(forwarder->epoll_fd, &ready, 1, 0) < 1)
        return false;

    if (ready.data.u64 < SENDER_LIMIT)
        forward_to_jail(forwarder, &forwarder->senders[ready.data.u64]);
    else
        forward_to_peer(forwarder, ready.data.u64 - SENDER_LIMIT);
    return true;
}

void datagrams_free(struct datagrams *forwarder)
{
    if (!forwarder)
        return;
    for (size_t i = 0; i < MIN(forwarder->sender_count, SENDER_LIMIT); i++)
        fd_cleanup(&forwarder->senders[i].fd);
    fd_cleanup(&forwarder->epoll_fd);
    free(forwarder);
}
