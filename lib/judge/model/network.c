/* Collects a run's peers from its socket calls and from its captured flows. */
#include "judge/model/network.h"

#include <errno.h>

#include "base/address.h"

static struct peer *peer_at(struct network *network, const char *address)
{
    struct map_entry *entry = map_put(&network->peers, bytes_of(address));
    if (!entry->value) {
        struct peer *peer = NEW(struct peer);
        *peer = (struct peer){.address = entry->key,
                              .internet = address_parse(address, &(struct address){.port = 0}),
                              .name = ""};
        entry->value = peer;
    }
    return entry->value;
}

static void keep_first(struct event **slot, const struct event *event)
{
    if (!*slot)
        *slot = event_clone(event);
}

static void on_connect(struct network *network, const struct event *event)
{
    const struct connect_fields *connect = &event->connect;
    enum protocol protocol = protocol_of(connect->protocol);
    bool failed = connect->error && connect->error != EINPROGRESS && connect->error != EINTR;

    if (connect->error == EALREADY || connect->error == EISCONN || streq(connect->address, NETLINK_PEER))
        return;
    if (protocol == PROTOCOL_UNIX && (failed || connect->inside || address_is_name_service(connect->address)))
        return;

    /* Connecting a UDP socket sends nothing. The C library does it to choose among addresses. */
    if (protocol == PROTOCOL_UDP)
        return;

    struct peer *peer = peer_at(network, connect->address);
    keep_first(&peer->contact, event);
    peer->attempts++;
    peer->failures += failed;
    if (failed)
        keep_first(&peer->failure, event);
}

/* With TCP Fast Open a send also connects, and fails as connect does. */
static bool is_connect_error(uint64_t error)
{
    return error == EINPROGRESS || error == ECONNREFUSED || error == ENETUNREACH || error == EHOSTUNREACH ||
           error == ETIMEDOUT || error == EINTR || error == EACCES || error == EPERM;
}

/* A connection needs no connect call: it may be inherited, passed over a socket or opened by the send itself.
 * So a TCP send makes a peer, unless it answers a client. */
static void on_stream_send(struct network *network, struct peer *peer, const struct event *event)
{
    if (peer->client)
        return;

    /* These two errors show that the send itself was connecting. */
    if (network->may_miss_accepts && event->send.error != EINPROGRESS && event->send.error != ECONNREFUSED)
        keep_first(&peer->maybe_contact, event);
    else
        keep_first(&peer->contact, event);
}

static void on_send(struct network *network, const struct event *event)
{
    const struct send_fields *send = &event->send;
    bool local = protocol_of(send->protocol) == PROTOCOL_UNIX;
    bool stream = protocol_of(send->protocol) == PROTOCOL_TCP;

    if (send->error && !(stream && is_connect_error(send->error)))
        return;
    if (streq(send->address, NETLINK_PEER) ||
        (local && (send->inside || !*send->address || address_is_name_service(send->address))))
        return;

    struct peer *peer = peer_at(network, *send->address ? send->address : "a raw socket");
    peer->written += send->bytes;
    if (!stream)
        keep_first(&peer->contact, event);
    else if (*send->address)
        on_stream_send(network, peer, event);
}

static void on_accept(struct network *network, const struct connect_fields *accept)
{
    struct peer *listener = peer_at(network, accept->local);
    listener->own = true;
    if (protocol_of(accept->protocol) != PROTOCOL_TCP)
        return;

    /* The run listens there, so an earlier send to that address came from the end that connected. */
    if (listener->maybe_contact)
        keep_first(&listener->contact, listener->maybe_contact);
    if (*accept->address)
        peer_at(network, accept->address)->client = true;
}

static void on_flow(struct network *network, const struct event *event)
{
    const struct flow_fields *flow = &event->flow;
    struct peer *peer = peer_at(network, flow->address);
    bool failed = flow_outcome_of(flow->outcome) == FLOW_OUTCOME_REFUSED ||
                  flow_outcome_of(flow->outcome) == FLOW_OUTCOME_UNANSWERED;

    map_put(&network->locals, bytes_of(flow->local))->value = network;

    /* Answering a TCP client is no contact, but any datagram that the run sends is one. */
    if (!flow->accepted || (flow->sent && protocol_of(flow->protocol) != PROTOCOL_TCP))
        keep_first(&peer->contact, event);
    if (failed)
        keep_first(&peer->failure, event);
    peer->client |= flow->accepted;

    if (!peer->flow || flow->sent > peer->flow->flow.sent)
        event_keep(&peer->flow, event);
    peer->name = *peer->flow->flow.server_name ? peer->flow->flow.server_name : peer->flow->flow.name;

    peer->flows++;
    peer->failed_flows += failed;
    peer->encrypted_flows += flow->encrypted && !flow->accepted;
    peer->most_turns = MAX(peer->most_turns, flow->encrypted ? flow->turns : 0);
    peer->sent += flow->sent;
    peer->received += flow->received;
    peer->acknowledged += flow->acknowledged;
    peer->retransmissions += flow->retransmissions;
    peer->incomplete |= flow->incomplete;
    peer->unconfirmed |= flow->unconfirmed;
    peer->connectionless |= protocol_of(flow->protocol) != PROTOCOL_TCP;
}

static void on_dns(struct network *network, const struct dns_fields *dns)
{
    map_put(&network->answers, bytes_of(dns->name))->value = network;
    list_each(address, dns->addresses) {
        AUTO_FREE char *key = xprintf("%s %s", dns->name, address);
        map_put(&network->answers, bytes_of(key))->value = network;
    }
}

void network_observe(struct network *network, const struct event *event)
{
    switch (event->type) {
    case EVENT_RUN:
        network->may_miss_accepts |= event->run.attached;
        break;
    case EVENT_BIND:
        network->may_miss_accepts |= protocol_of(event->bind.protocol) == PROTOCOL_TCP;
        break;
    case EVENT_CONNECT:
        on_connect(network, event);
        break;
    case EVENT_ACCEPT:
        on_accept(network, &event->accept);
        break;
    case EVENT_SEND:
        on_send(network, event);
        break;
    case EVENT_FLOW:
        on_flow(network, event);
        break;
    case EVENT_DNS:
        on_dns(network, &event->dns);
        break;
    case EVENT_REPEATS:
        event_keep(&peer_at(network, event->repeats.address)->repeats, event);
        break;
    default:
        break;
    }
}

bool network_resolved(const struct network *network, const char *name, const char *ip)
{
    AUTO_FREE char *key = ip ? xprintf("%s %s", name, ip) : xstrdup(name);
    return map_get(&network->answers, bytes_of(key));
}

const struct peer *network_uncaptured(const struct network *network)
{
    map_each(entry, &network->peers) {
        const struct peer *peer = entry->value;
        if (peer->written && !peer->flows && !starts_with(peer->address, UNIX_PREFIX) &&
            !map_get(&network->locals, bytes_of(peer->address)))
            return peer;
    }
    return NULL;
}

static void free_peer(void *value)
{
    struct peer *peer = value;
    free(peer->contact);
    free(peer->maybe_contact);
    free(peer->failure);
    free(peer->flow);
    free(peer->repeats);
    free(peer);
}

void network_cleanup(struct network *network)
{
    map_clear(&network->peers, free_peer);
    map_clear(&network->answers, NULL);
    map_clear(&network->locals, NULL);
}
