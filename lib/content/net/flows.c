/*
 * The flow table. A flow is all packets with the same protocol, addresses and ports, and has one `struct
 * direction` for each way. TCP is reassembled. The payload then goes to on_payload(), which feeds the tap and
 * looks for DNS answers, TLS hellos and repeated messages. A flow's event is emitted when it closes: soon
 * after its FINs or RST, when the table is full, or at the end of the capture.
 */
#include "content/net/flows.h"

#include <arpa/nameser.h>
#include <inttypes.h>
#include <netinet/tcp.h>

#include "base/text.h"
#include "base/units.h"
#include "content/net/host_names.h"
#include "content/net/link.h"
#include "content/net/reassembly.h"
#include "content/net/repeats.h"
#include "content/net/websocket.h"

#define FLOW_LIMIT 50000
#define NAME_LIMIT 100000
/* How much of a client's stream is kept. A TLS hello with post-quantum keys spans several segments. */
#define HELLO_LIMIT (4 * KIB)
#define SMALL_WRITE (16 * KIB)
/* Ethernet's padding, with its checksum, is never longer. */
#define PADDING_LIMIT 32
/* How long a finished flow is kept for its last acknowledgements. */
#define LINGER SECOND
/* A connection that has been silent for this long is no longer waited for. */
#define DRAIN_TIMEOUT (2 * SECOND)

/* Which end of a flow sent a packet. */
enum {
    LOCAL,
    REMOTE
};

struct flow_tuple {
    struct address ends[2];
    uint16_t protocol;
};

struct flow_direction {
    struct reassembly stream;
    void *tap_state; /* the tap's own state */
    bool sent_syn, sent_fin;
    bool unconfirmed; /* as in struct packet */
    bool masked;      /* the sender is a WebSocket client */
};

struct flow {
    struct flow_tuple key;
    struct flow_direction directions[2]; /* by sender, like `key.ends` */
    uint32_t pid;
    int64_t began, last;
    uint64_t packets;
    uint64_t turns; /* how often we sent after the peer had */
    bool accepted;  /* the peer sent the first packet */
    bool reset, encrypted, peer_sent_last;
    struct buf client_hello; /* the client's first bytes */
    struct sender_state sender;
    struct websocket websocket;
    bool compressed; /* by an extension of WebSocket */
};

struct flows {
    struct flows_options options;
    struct sink *sink;
    struct map open;  /* by struct flow_tuple */
    struct map names; /* host names from DNS, by IP address */
    struct repeats repeats;
    size_t held; /* the bytes of early segments in all flows */
    struct buf unmasked;
    uint64_t count, skipped[SKIP_COUNT];
    int64_t now, expired_at;
    bool failed; /* the sink has failed */
};

/* The context of on_payload(). */
struct payload_origin {
    struct flows *flows;
    struct flow *flow;
    int side;
};

static void emit(struct flows *flows, struct event *event)
{
    if (!flows->failed && flows->sink)
        flows->failed = sink_emit(flows->sink, event) < 0;
}

static void learn_names(struct flows *flows, const struct flow *flow, struct bytes message)
{
    AUTO(buf) struct buf name = {0};
    AUTO(buf) struct buf addresses = {0};

    /* Over TCP, a DNS message follows its length. */
    struct wire_reader framed = {.rest = message};
    size_t stated = wire_number(&framed, NS_INT16SZ);
    if (flow->key.protocol == IPPROTO_TCP && stated && stated == framed.rest.size)
        message = framed.rest;
    if (!dns_parse_answer(message, &name, &addresses))
        return;

    if (flows->names.entries.count > NAME_LIMIT)
        map_cleanup(&flows->names);
    list_each(address, buf_bytes(&addresses))
        replace_string((char **)&map_put(&flows->names, bytes_of(address))->value, xstrdup(buf_text(&name)));

    emit(flows, &(struct event){.type = EVENT_DNS,
                                .pid = flow->pid,
                                .time = flows->now,
                                .dns = {.name = name.data, .addresses = buf_bytes(&addresses)}});
}

/* "100 Continue" comes in the middle of a request, so it does not end the client's message. */
static bool is_100_continue(struct bytes answer)
{
    static const char status[] = "HTTP/1.1 100 ";
    return answer.size >= strlen(status) && memcmp(answer.data, status, strlen(status)) == 0;
}

/* Notices an upgrade to WebSocket, and returns `data` unmasked. The bytes are valid until the next call. */
static struct bytes follow_websocket(struct flows *flows, struct flow *flow, int side, struct bytes data)
{
    flows->skipped[SKIP_WEBSOCKET] += flow->compressed;
    if (flow->directions[side].masked && data.size) {
        flows->unmasked.size = 0;
        buf_add(&flows->unmasked, data.data, data.size);
        websocket_unmask(&flow->websocket, flows->unmasked.data, data.size);
        return buf_bytes(&flows->unmasked);
    }

    enum websocket_upgrade upgrade = websocket_upgrade(data);
    flow->directions[!side].masked |= upgrade != WEBSOCKET_NONE;
    flow->compressed |= upgrade == WEBSOCKET_COMPRESSED;
    return data;
}

/*
 * Keeps the start of a client's TLS stream for tls_server_name(). Of any other stream it keeps one byte, so
 * that later data is not taken for the start.
 */
static void keep_client_hello(struct flow *flow, struct bytes data)
{
    struct buf *client_hello = &flow->client_hello;
    if (!client_hello->size)
        buf_add(client_hello, data.data, MIN(data.size, stream_is_encrypted(data) ? HELLO_LIMIT : 1));
    else if (client_hello->size < HELLO_LIMIT && stream_is_encrypted(buf_bytes(client_hello)))
        buf_add(client_hello, data.data, MIN(data.size, HELLO_LIMIT));
}

/* Divides what we send into messages, each of which ends with its datagram or with the peer's answer. */
static void count_repeats(struct flows *flows, struct flow *flow, int side, struct bytes data, size_t length)
{
    if (side == REMOTE) {
        if (!is_100_continue(data))
            repeats_end_message(&flows->repeats, &flow->sender);
        return;
    }

    if (!flow->encrypted)
        repeats_add(&flows->repeats, &flow->sender, data, length);

    if (flow->key.protocol != IPPROTO_TCP)
        repeats_end_message(&flows->repeats, &flow->sender);
    else if (!flow->directions[REMOTE].stream.highest && data.size && data.size == length &&
             length < SMALL_WRITE)
        repeats_add_unanswered(&flows->repeats, &flow->sender, data);
}

static void on_payload(void *context, struct bytes data, size_t length)
{
    const struct payload_origin *origin = context;
    struct flows *flows = origin->flows;
    struct flow *flow = origin->flow;
    int side = origin->side;

    data = follow_websocket(flows, flow, side, data);
    if (flows->options.tap && data.size)
        flows->options.tap->data(flows->options.tap, &flow->directions[side].tap_state, data);
    if (!flows->sink)
        return;

    int client = flow->accepted ? REMOTE : LOCAL;
    if (side == client)
        keep_client_hello(flow, data);

    /* A hello can also come later, after STARTTLS or a proxy's CONNECT. */
    flow->encrypted |= flow->key.protocol == IPPROTO_TCP && stream_is_encrypted(data) &&
                       flow->directions[side].stream.delivered - length < HELLO_LIMIT;
    if (flow->key.ends[side].port == NS_DEFAULTPORT)
        learn_names(flows, flow, data);

    flow->turns += side == LOCAL && flow->peer_sent_last;
    flow->peer_sent_last = side == REMOTE;

    /* A server's answers are not retries. */
    if (client == LOCAL)
        count_repeats(flows, flow, side, data, length);
}

static const char *outcome_of(const struct flow *flow)
{
    const struct flow_direction *local = &flow->directions[LOCAL], *remote = &flow->directions[REMOTE];
    if (flow->key.protocol != IPPROTO_TCP)
        return "";
    if (local->sent_syn && !remote->stream.started && !local->stream.highest)
        return flow->reset ? "refused" : "unanswered";
    if (flow->reset)
        return "reset";
    return local->sent_fin || remote->sent_fin ? "closed" : "open";
}

static void finish_direction(struct flows *flows, struct flow *flow, int side)
{
    struct flow_direction *direction = &flow->directions[side];
    struct payload_origin origin = {.flows = flows, .flow = flow, .side = side};
    reassembly_finish(&direction->stream,
                      &(struct delivery){.consume = on_payload, .context = &origin, .held = &flows->held});

    struct stream_end end = {
        .peer = flow->key.ends[REMOTE],
        .outgoing = side == LOCAL,
        .incomplete = direction->stream.incomplete,
        .acknowledged = direction->stream.acknowledged,
    };
    if (flows->options.tap && (direction->tap_state || end.incomplete))
        flows->options.tap->end(flows->options.tap, direction->tap_state, &end);
}

static void emit_flow(struct flows *flows, const struct flow *flow)
{
    const struct reassembly *sent = &flow->directions[LOCAL].stream,
                            *received = &flow->directions[REMOTE].stream;
    struct address_text local = show_address(flow->key.ends[LOCAL]);
    struct address_text peer = show_address(flow->key.ends[REMOTE]);
    AUTO(buf) struct buf server_name = {0};
    tls_server_name(buf_bytes(&flow->client_hello), &server_name);

    struct event event = {.type = EVENT_FLOW, .pid = flow->pid, .time = flows->now};
    event.flow = (struct flow_fields){
        .protocol = ip_protocol_name((uint8_t)flow->key.protocol),
        .local = local.text,
        .address = peer.text,
        .sent = sent->highest,
        .received = received->highest,
        .acknowledged = sent->acknowledged,
        .retransmissions = sent->retransmissions + received->retransmissions,
        .packets = flows->options.reconstructed ? 0 : flow->packets,
        .began = flow->began,
        .outcome = outcome_of(flow),
        .name = map_get(&flows->names, bytes_of(show_ip(flow->key.ends[REMOTE]).text)),
        .server_name = buf_text(&server_name),
        .encrypted = flow->encrypted,
        .accepted = flow->accepted,
        .incomplete = sent->incomplete || received->incomplete,
        .turns = flow->turns,
        .unconfirmed = flow->directions[LOCAL].unconfirmed,
    };
    emit(flows, &event);
}

static void close_flow(struct flows *flows, struct flow *flow)
{
    finish_direction(flows, flow, LOCAL);
    finish_direction(flows, flow, REMOTE);
    repeats_end_message(&flows->repeats, &flow->sender);
    emit_flow(flows, flow);
    map_remove(&flows->open, KEY(flow->key));
    buf_cleanup(&flow->client_hello);
    free(flow);
}

static bool is_over(const struct flow *flow)
{
    return flow->reset || (flow->directions[LOCAL].sent_fin && flow->directions[REMOTE].sent_fin);
}

static int by_flow_number(const void *a, const void *b)
{
    return COMPARE((*(struct flow *const *)a)->sender.flow, (*(struct flow *const *)b)->sender.flow);
}

/* Closes the `at_least` oldest flows, and every flow that has been over for LINGER. */
static void expire_flows(struct flows *flows, size_t at_least)
{
    VEC(struct flow *) all = {0};
    map_each(entry, &flows->open)
        vec_push(&all, entry->value);
    vec_sort(&all, by_flow_number);

    for (size_t i = 0; i < all.count; i++)
        if (i < at_least || (is_over(all.at[i]) && time_between(all.at[i]->last, flows->now) > LINGER))
            close_flow(flows, all.at[i]);

    free(all.at);
    flows->expired_at = flows->now;
}

/* Finds or creates the packet's flow, and stores which of its ends sent the packet in `*side`. */
static struct flow *find_flow(struct flows *flows, const struct packet *packet, int *side)
{
    struct flow_tuple keys[] = {
        [LOCAL] = {.ends = {packet->source, packet->destination}, .protocol = packet->protocol},
        [REMOTE] = {.ends = {packet->destination, packet->source}, .protocol = packet->protocol},
    };
    bool opens = (packet->flags & (TH_SYN | TH_ACK)) == TH_SYN;

    for (*side = LOCAL; *side < (int)LENGTH(keys); ++*side) {
        struct flow *flow = map_get(&flows->open, KEY(keys[*side]));
        if (!flow)
            continue;

        /* A SYN that is not a retransmission starts a new connection on the same ports. */
        bool reuses_ports =
            opens && (is_over(flow) || flow->directions[*side].stream.first_sequence != packet->sequence + 1);
        if (!reuses_ports)
            return flow;
        close_flow(flows, flow);
    }

    *side = packet->incoming ? REMOTE : LOCAL;
    struct flow *flow = map_make(&flows->open, KEY(keys[*side]), sizeof(*flow));
    *flow = (struct flow){.key = keys[*side], .began = packet->time, .accepted = packet->incoming};
    flow->sender = (struct sender_state){.peer = flow->key.ends[REMOTE], .flow = ++flows->count};
    return flow;
}

static void emit_packet(struct flows *flows, const struct packet *packet)
{
    /* These are tcpdump's letters for TH_FIN, TH_SYN, TH_RST, TH_PUSH and TH_ACK, the five lowest bits. */
    static const char letters[] = "FSRP.";
    char flags[sizeof(letters)] = "", *end = flags;
    for (int bit = 0; letters[bit]; bit++)
        if (packet->flags & 1 << bit)
            *end++ = letters[bit];

    struct address_text source = show_address(packet->source);
    struct address_text destination = show_address(packet->destination);
    struct bytes kept = {packet->data.data,
                         flows->options.keep_payload ? packet->data.size : packet->header_size};
    emit(flows, &(struct event){.type = EVENT_PACKET,
                                .pid = packet->pid,
                                .time = packet->time,
                                .packet = {.protocol = ip_protocol_name(packet->protocol),
                                           .source = source.text,
                                           .destination = destination.text,
                                           .bytes = packet->payload_length,
                                           .flags = flags,
                                           .length = packet->length,
                                           .data = kept,
                                           .incoming = packet->incoming,
                                           .command = packet->command}});
}

void flows_skip(struct flows *flows, enum skip why, int64_t time)
{
    flows->now = MAX(flows->now, time);
    flows->skipped[why]++;
}

static void add_segment(struct payload_origin *origin, const struct packet *packet)
{
    struct flow *flow = origin->flow;
    struct flow_direction *direction = &flow->directions[origin->side];

    if (packet->flags & TH_ACK)
        reassembly_acknowledge(&flow->directions[!origin->side].stream, packet->acknowledgement);
    reassembly_add(
        &direction->stream, packet,
        &(struct delivery){.consume = on_payload, .context = origin, .held = &origin->flows->held});

    direction->sent_syn |= packet->flags & TH_SYN;
    direction->sent_fin |= packet->flags & TH_FIN;
    direction->unconfirmed |= packet->unconfirmed;
    flow->reset |= packet->flags & TH_RST;
}

static void add_datagram(struct payload_origin *origin, const struct packet *packet)
{
    struct reassembly *stream = &origin->flow->directions[origin->side].stream;

    stream->incomplete |= packet->payload.size < packet->payload_length || packet->fragment;
    stream->highest += packet->payload_length;
    stream->delivered = stream->highest;
    on_payload(origin, packet->payload, packet->payload_length);
}

int flows_add(struct flows *flows, struct packet *packet)
{
    size_t framed_length = packet->length;
    flows->now = MAX(flows->now, packet->time);
    if (!packet_parse(packet)) {
        flows->skipped[SKIP_MALFORMED]++;
        return 0;
    }

    flows->skipped[SKIP_FRAGMENT] += packet->fragment;
    flows->skipped[SKIP_TUNNEL] += !packet->fragment && packet_is_tunnel(packet);
    flows->skipped[SKIP_TRAILER] += framed_length - packet->length > PADDING_LIMIT;
    if (flows->options.keep_packets)
        emit_packet(flows, packet);

    if (flows->open.entries.count >= FLOW_LIMIT)
        expire_flows(flows, FLOW_LIMIT / 4);
    else if (time_between(flows->expired_at, flows->now) > LINGER)
        expire_flows(flows, 0);

    int side;
    struct flow *flow = find_flow(flows, packet, &side);
    flow->pid = flow->pid ?: packet->pid;
    flow->last = packet->time;
    flow->packets++;

    struct payload_origin origin = {.flows = flows, .flow = flow, .side = side};
    if (packet->protocol == IPPROTO_TCP && !packet->fragment)
        add_segment(&origin, packet);
    else
        add_datagram(&origin, packet);
    return flows->failed ? -1 : 0;
}

bool flows_are_draining(const struct flows *flows, int64_t now)
{
    map_each(entry, &flows->open) {
        const struct flow *flow = entry->value;
        const struct flow_direction *local = &flow->directions[LOCAL];
        bool done = flow->reset || !flow->directions[REMOTE].stream.started ||
                    (local->sent_fin && local->stream.acknowledged >= local->stream.highest);
        if (flow->key.protocol == IPPROTO_TCP && !done && now - flow->last < DRAIN_TIMEOUT)
            return true;
    }
    return false;
}

static void report_skipped(struct flows *flows, enum skip why)
{
    static const struct {
        const char *state, *remedy;
    } wording[SKIP_COUNT] = {
        [SKIP_MALFORMED] = {"malformed or cut short"},
        [SKIP_UNKNOWN] = {"not IP, or framed in a way that is not decoded",
                          "capture on an endpoint's own interface"},
        [SKIP_CUT] = {"cut short by the snapshot length", "capture whole packets, as tcpdump -s 0 does"},
        [SKIP_FRAGMENT] = {"fragmented, and not reassembled"},
        [SKIP_TUNNEL] = {"part of a tunnel or protocol that is not decoded", "capture inside the tunnel"},
        [SKIP_TRAILER] = {"followed by bytes that are not examined"},
        [SKIP_WEBSOCKET] = {"part of a compressed WebSocket, which is not decoded",
                            "turn permessage-deflate off"},
    };
    uint64_t count = flows->skipped[why];
    if (!count || flows->failed)
        return;

    AUTO_FREE char *reason =
        xprintf("%" PRIu64 " packet%s %s", count, count == 1 ? " was" : "s were", wording[why].state);
    flows->failed = sink_blind(flows->sink, (struct blind_spot){.time = flows->now,
                                                                .affects = ASPECT_PACKETS,
                                                                .reason = reason,
                                                                .remedy = wording[why].remedy}) < 0;
}

int flows_finish(struct flows *flows)
{
    expire_flows(flows, SIZE_MAX);
    if (!flows->sink)
        return flows->failed ? -1 : 0;

    for (enum skip why = 0; why < SKIP_COUNT; why++)
        report_skipped(flows, why);
    return flows->failed ? -1 : repeats_report(&flows->repeats, flows->now, flows->sink);
}

struct flows *flows_new(const struct flows_options *options, struct sink *sink)
{
    struct flows *flows = NEW(struct flows);
    *flows = (struct flows){.options = *options, .sink = sink};
    return flows;
}

void flows_free(struct flows *flows)
{
    if (!flows)
        return;

    flows->sink = NULL;
    expire_flows(flows, SIZE_MAX);
    map_cleanup(&flows->open);
    map_cleanup(&flows->names);
    repeats_cleanup(&flows->repeats);
    buf_cleanup(&flows->unmasked);
    free(flows);
}
