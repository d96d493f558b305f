/*
 * The flow table (content/net/flows.c) takes packets, so each step of a socket is given to it as the packet
 * that would have carried it. The sequence numbers are offsets in the stream.
 *
 * That a send has returned does not mean that the peer has the data. So only these count as acknowledgements:
 * the length of the socket's send queue, which the tracer reads at each stop; a receive by a recorded process
 * at the other end; and, once the socket has been closed or its process has gone, what sock_diag(7) says of
 * it. If it disappears before any of them has shown the last byte acknowledged, its flow says that this is
 * not known.
 */
#include "collect/record/ptrace/connections.h"

#include <netinet/tcp.h>

#include "base/fd.h"
#include "base/host.h"
#include "base/map.h"
#include "base/units.h"
#include "content/net/packet_builder.h"
#include "sys/socket_diag.h"

/* A connection that awaits something is asked about this often, and any other a hundred times less so. */
#define POLL_INTERVAL (5 * MILLISECOND)
#define IDLE_POLL_INTERVAL (100 * POLL_INTERVAL)
/* Polling waits this many times as long as it took, so that many connections do not make it expensive. */
#define POLL_IDLE_FACTOR 10
/* A process may still read what it was sent long after the connection has ended, if it has another
 * descriptor. */
#define CLOSED_LINGER (5 * SECOND)
/* The run waits for a peer while it makes progress, but a peer must not be able to keep it from ending. */
#define PROGRESS_TIMEOUT (2 * SECOND)
#define DRAIN_TIMEOUT (30 * SECOND)
#define SENDER_LIMIT 100000

/* One end of a connection, and the stream that it sends. */
struct connection_end {
    struct address address;
    uint64_t cookie;         /* of its socket; 0 unless it is recorded */
    uint64_t sent, received; /* by that socket */
    bool closed;             /* a descriptor of that socket has been */
    bool gone;               /* the kernel has that socket no more, or only in TIME_WAIT */
    uint64_t passed_on;      /* how much of its stream the flow table has had */
    uint64_t acknowledged;
};

enum {
    CLIENT,
    SERVER,
    END_COUNT
};

struct connection {
    struct connection_end ends[END_COUNT];
    int own_end; /* the one that was seen first */
    uint32_t pid;
    bool established;
    int64_t active_at, polled_at;
};

struct connections {
    struct flows *flows;
    int diag;
    struct map by_addresses; /* a struct connection for each, by the client's and then the server's */
    struct map by_cookie;    /* the same, for a socket that no longer knows its addresses */
    struct map senders;      /* the set of the addresses from which recorded processes have sent datagrams */
    struct buf packet;
    int64_t now, next_poll, draining_since;
};

struct connections *connections_new(const struct flows_options *options, struct sink *sink)
{
    struct connections *connections = NEW(struct connections);
    struct flows_options reconstructed = *options;

    /* These packets were never on any wire, so they are kept only as the containers of payloads. */
    reconstructed.keep_packets = options->keep_payload;
    reconstructed.reconstructed = true;
    connections->flows = flows_new(&reconstructed, sink);
    connections->diag = socket_diag_open();
    return connections;
}

static void add_packet(struct connections *connections, struct packet *packet)
{
    packet->time = connections->now;
    packet_build(packet, &connections->packet);
    flows_add(connections->flows, packet);
}

/* Adds a segment from the end `from`. Each stream begins with its SYN, at the sequence number 0. */
static void add_segment(struct connections *connections, const struct connection *connection, int from,
                        uint8_t flags, struct bytes data, size_t length)
{
    const struct connection_end *sender = &connection->ends[from], *receiver = &connection->ends[!from];
    struct packet packet = {
        .pid = connection->pid,
        .incoming = from != connection->own_end,
        .protocol = IPPROTO_TCP,
        .flags = flags,
        .source = sender->address,
        .destination = receiver->address,
        .sequence = flags & TH_SYN ? 0 : (uint32_t)(sender->passed_on + 1),
        .acknowledgement = (uint32_t)(receiver->acknowledged + 1),
        .payload = data,
        .payload_length = length,
        .unconfirmed = flags & TH_FIN && sender->gone && sender->acknowledged < sender->passed_on,
    };

    add_packet(connections, &packet);
}

static void add_control(struct connections *connections, const struct connection *connection, int from,
                        uint8_t flags)
{
    add_segment(connections, connection, from, flags, (struct bytes){0}, 0);
}

static void establish(struct connections *connections, struct connection *connection)
{
    if (!connection->established)
        add_control(connections, connection, SERVER, TH_SYN | TH_ACK);
    connection->established = true;
}

static void acknowledge(struct connections *connections, struct connection *connection, int side,
                        uint64_t offset)
{
    if (offset <= connection->ends[side].acknowledged)
        return;

    connection->ends[side].acknowledged = offset;
    connection->active_at = connections->now;
    add_control(connections, connection, !side, TH_ACK);
}

static void acknowledge_all_but(struct connections *connections, struct connection *connection, int side,
                                uint64_t unacknowledged)
{
    uint64_t sent = connection->ends[side].sent;

    acknowledge(connections, connection, side, sent - MIN(unacknowledged, sent));
}

static void end_connection(struct connections *connections, struct connection *connection)
{
    struct address key[] = {connection->ends[CLIENT].address, connection->ends[SERVER].address};
    const struct connection_end *own = &connection->ends[connection->own_end];

    if (!connection->established && own->closed)
        add_control(connections, connection, SERVER, TH_RST | TH_ACK);
    if (!connection->established && !own->closed && own->gone)
        establish(connections, connection); /* it cannot be counted as a failure */

    for (int side = 0; side < END_COUNT; side++) {
        if (connection->established && (own->closed || own->gone))
            add_control(connections, connection, side, TH_FIN | TH_ACK);
        map_remove(&connections->by_cookie, KEY(connection->ends[side].cookie));
    }
    free(map_remove(&connections->by_addresses, KEY(key)));
}

/* Finds the socket's connection or begins one, and stores which of its ends the socket is. */
static struct connection *find_connection(struct connections *connections,
                                          const struct trace_message *message, int *side)
{
    const struct traffic *traffic = &message->traffic;
    struct connection *connection = map_get(&connections->by_cookie, KEY(traffic->cookie));

    /* A socket can be connected again. */
    if (connection) {
        *side = connection->ends[SERVER].cookie == traffic->cookie ? SERVER : CLIENT;
        bool same = bytes_equal(KEY(connection->ends[*side].address), KEY(traffic->local)) &&
                    bytes_equal(KEY(connection->ends[!*side].address), KEY(traffic->peer));
        if (same || !traffic->peer.port)
            return connection;
        end_connection(connections, connection);
    }
    if (!traffic->peer.port || traffic->step == TRAFFIC_CLOSING)
        return NULL;

    /* A socket whose beginning was not seen is taken for a client, unless its client is recorded. */
    struct address as_server[] = {traffic->peer, traffic->local},
                   as_client[] = {traffic->local, traffic->peer};
    bool has_client =
        traffic->step != TRAFFIC_CONNECTING && map_get(&connections->by_addresses, KEY(as_server));
    *side = traffic->step == TRAFFIC_ACCEPTED || has_client ? SERVER : CLIENT;
    struct bytes key = *side == SERVER ? KEY(as_server) : KEY(as_client);

    connection = map_get(&connections->by_addresses, key);
    if (connection && connection->ends[*side].cookie) {
        connection->ends[connection->own_end].gone = true;
        end_connection(connections, TAKE(connection));
    }
    if (!connection) {
        connection = map_make(&connections->by_addresses, key, sizeof(*connection));
        connection->ends[*side].address = traffic->local;
        connection->ends[!*side].address = traffic->peer;
        connection->own_end = *side;
        connection->pid = message->pid;
        add_control(connections, connection, CLIENT, TH_SYN);
    }

    connection->ends[*side].cookie = traffic->cookie;
    map_put(&connections->by_cookie, KEY(traffic->cookie))->value = connection;
    return connection;
}

/* Takes the `length` bytes that end at `end` in the stream of `side`. If both ends are recorded, each byte is
 * seen twice, and either time can be the first. */
static void add_stream_data(struct connections *connections, struct connection *connection, int side,
                            uint64_t end, struct bytes data, uint64_t length)
{
    struct connection_end *sender = &connection->ends[side];
    if (end <= sender->passed_on)
        return;

    uint64_t fresh = MIN(end - sender->passed_on, length);
    size_t skipped = MIN(length - fresh, data.size);
    add_segment(connections, connection, side, TH_PUSH | TH_ACK,
                (struct bytes){data.data + skipped, data.size - skipped}, fresh);
    sender->passed_on = end;
}

static void take_stream_step(struct connections *connections, const struct trace_message *message,
                             struct bytes data)
{
    const struct traffic *traffic = &message->traffic;
    int side;
    struct connection *connection = find_connection(connections, message, &side);
    if (!connection)
        return;

    struct connection_end *own = &connection->ends[side];
    connection->active_at = connections->now;
    if (traffic->established || traffic->length || traffic->step == TRAFFIC_ACCEPTED)
        establish(connections, connection);

    if (traffic->step == TRAFFIC_SENT) {
        own->sent += traffic->length;
        add_stream_data(connections, connection, side, own->sent, data, traffic->length);
    } else if (traffic->step == TRAFFIC_RECEIVED) {
        own->received += traffic->length;
        add_stream_data(connections, connection, !side, own->received, data, traffic->length);
        acknowledge(connections, connection, !side, own->received);
    } else if (traffic->step == TRAFFIC_UNREAD && traffic->consumed <= own->received + 1) {
        /* If more has been consumed, another thread is still reading, and its call has yet to return. */
        add_stream_data(connections, connection, !side,
                        own->received + traffic->queue_offset + traffic->length, data, traffic->length);
    }
    own->closed |= traffic->step == TRAFFIC_CLOSING;
    acknowledge_all_but(connections, connection, side, traffic->unacknowledged);
}

static void take_datagram(struct connections *connections, const struct trace_message *message,
                          struct bytes data)
{
    const struct traffic *traffic = &message->traffic;
    struct address local = traffic->local;
    bool sent = traffic->step == TRAFFIC_SENT;

    /* On loopback, this is the address that the other end sees. */
    if (address_is_unspecified(&local) && address_is_loopback(&traffic->peer))
        memcpy(local.ip, traffic->peer.ip, sizeof(local.ip));

    if (connections->senders.entries.count > SENDER_LIMIT)
        map_cleanup(&connections->senders);
    if (sent)
        map_make(&connections->senders, KEY(local), 1);
    else if (map_get(&connections->senders, KEY(traffic->peer)))
        return;

    struct packet packet = {
        .pid = message->pid,
        .incoming = !sent,
        .protocol = IPPROTO_UDP,
        .source = sent ? local : traffic->peer,
        .destination = sent ? traffic->peer : local,
        .payload = data,
        .payload_length = traffic->length,
    };
    add_packet(connections, &packet);
}

void connections_take(struct connections *connections, const struct trace_message *message)
{
    const struct trace_item *payload = message_next_item(message, NULL);
    struct bytes data = payload ? item_data(payload) : bytes_of("");

    connections->now = MAX(connections->now, message->time);
    if (message->traffic.protocol == IPPROTO_TCP)
        take_stream_step(connections, message, data);
    else
        take_datagram(connections, message, data);
}

/* Whether a socket that still exists may yet get an answer or an acknowledgement. */
static bool is_waiting(const struct connection *connection)
{
    for (int side = 0; side < END_COUNT; side++) {
        const struct connection_end *end = &connection->ends[side];
        if (end->cookie && !end->gone && (!connection->established || end->acknowledged < end->sent))
            return true;
    }
    return false;
}

static void poll_end(struct connections *connections, struct connection *connection, int side)
{
    struct connection_end *end = &connection->ends[side];
    struct tcp_socket_state state;
    if (!end->cookie || end->gone)
        return;

    if (!socket_diag_find_tcp(connections->diag, &end->address, &connection->ends[!side].address, end->cookie,
                              &state)) {
        end->gone = true;
        return;
    }
    if (state.state == TCP_SYN_SENT)
        return;

    /* In these states even the FIN has been acknowledged. */
    bool all_acknowledged = state.state == TCP_FIN_WAIT2 || state.state == TCP_TIME_WAIT;
    establish(connections, connection);
    acknowledge_all_but(connections, connection, side, all_acknowledged ? 0 : state.unacknowledged);
    end->gone = state.state == TCP_TIME_WAIT;
}

static bool is_over(const struct connections *connections, const struct connection *connection)
{
    for (int side = 0; side < END_COUNT; side++) {
        const struct connection_end *end = &connection->ends[side];
        if (end->cookie && !(end->gone && end->closed))
            return false;
    }
    return connections->now - connection->active_at > CLOSED_LINGER;
}

static void poll_all(struct connections *connections, bool finishing)
{
    VEC(struct connection *) all = {0};

    connections->now = host_now();
    map_each(entry, &connections->by_addresses)
        vec_push(&all, entry->value);

    vec_each(each, &all) {
        struct connection *connection = *each;
        if (finishing || is_waiting(connection) ||
            connections->now - connection->polled_at > IDLE_POLL_INTERVAL) {
            connection->polled_at = connections->now;
            for (int side = 0; side < END_COUNT; side++)
                poll_end(connections, connection, side);
        }
        if (finishing || is_over(connections, connection))
            end_connection(connections, connection);
    }
    free(all.at);
}

void connections_poll(struct connections *connections)
{
    int64_t start = host_now();
    if (start < connections->next_poll)
        return;

    poll_all(connections, false);
    int64_t end = host_now();
    connections->next_poll = end + MAX(POLL_INTERVAL, (end - start) * POLL_IDLE_FACTOR);
}

bool connections_are_draining(struct connections *connections)
{
    int64_t now = host_now();

    if (!connections->draining_since)
        connections->draining_since = now;
    map_each(entry, &connections->by_addresses) {
        const struct connection *connection = entry->value;
        if (connection->established && is_waiting(connection) &&
            now - connection->active_at < PROGRESS_TIMEOUT)
            return now - connections->draining_since < DRAIN_TIMEOUT;
    }
    return false;
}

void connections_finish(struct connections *connections)
{
    poll_all(connections, true);
    flows_finish(connections->flows);
}

void connections_free(struct connections *connections)
{
    if (!connections)
        return;

    flows_free(connections->flows);
    fd_cleanup(&connections->diag);
    map_cleanup(&connections->by_addresses);
    map_clear(&connections->by_cookie, NULL);
    map_cleanup(&connections->senders);
    buf_cleanup(&connections->packet);
    free(connections);
}
