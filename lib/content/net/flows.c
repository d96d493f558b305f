#include "content/net/flows.h"

#include <inttypes.h>

#include "base/text.h"
#include "base/units.h"
#include "content/net/link.h"
#include "content/net/names.h"
#include "content/net/reassembly.h"
#include "content/net/repeats.h"
#include "content/net/websocket.h"

#define DNS_PORT 53
#define FLOW_LIMIT 50000
#define NAME_LIMIT 100000
/* A hello with post-quantum keys spans several segments. */
#define OPENING_SIZE (4 * KIB)
#define SMALL_WRITE (16 * KIB)
/* Ethernet's padding, with its checksum, is never longer. */
#define PADDING_LIMIT 32
/* How long a closed flow waits for its last acknowledgements, and an open one for anything at all. */
#define LINGER SECOND
#define DRAIN_PATIENCE (2 * SECOND)

enum {
    OURS,
    THEIRS
};

struct flow_key {
    struct address ends[2];
    uint16_t protocol;
};

struct flow {
    struct flow_key key;
    struct half {
        struct reassembly stream;
        void *tapped;
        bool finished, synchronised;
        bool masked; /* it is a WebSocket client's */
    } halves[2];
    uint32_t pid;
    int64_t began, last;
    uint64_t packets, turns;
    bool accepted, reset, encrypted, peer_spoke_last;
    struct buf opening;
    struct sending sending;
    struct websocket websocket;
    bool compressed; /* by an extension of WebSocket */
};

struct flows {
    struct flows_options options;
    struct sink *sink;
    struct map open;
    struct map names; /* by IP address */
    struct repeats repeats;
    size_t held;
    struct buf unmasked;
    uint64_t count, skipped[SKIP_COUNT];
    int64_t now, swept;
    bool failed;
};

struct arrival {
    struct flows *flows;
    struct flow *flow;
    int side;
};

static void emit(struct flows *flows, struct event *event)
{
    flows->failed = flows->failed || (flows->sink && sink_emit(flows->sink, event) < 0);
}

static void learn_names(struct flows *flows, const struct flow *flow, struct bytes message)
{
    AUTO(buf) struct buf name = {0};
    AUTO(buf) struct buf addresses = {0};
    if (flow->key.protocol == IPPROTO_TCP && message.size > 2 &&
        (size_t)((uint8_t)message.data[0] << 8 | (uint8_t)message.data[1]) == message.size - 2)
        message = (struct bytes){message.data + 2, message.size - 2};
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

/* This answer comes in the middle of a request. */
static bool invites_body(struct bytes answer)
{
    static const char status[] = "HTTP/1.1 100 ";
    return answer.size >= strlen(status) && memcmp(answer.data, status, strlen(status)) == 0;
}

/* Returns the bytes to examine, which are valid until the next call. */
static struct bytes follow_websocket(struct flows *flows, struct flow *flow, int side, struct bytes data)
{
    flows->skipped[SKIP_WEBSOCKET] += flow->compressed;
    if (flow->halves[side].masked && data.size) {
        flows->unmasked.size = 0;
        buf_add(&flows->unmasked, data.data, data.size);
        websocket_unmask(&flow->websocket, flows->unmasked.data, data.size);
        return buf_bytes(&flows->unmasked);
    }

    enum websocket_upgrade upgrade = websocket_upgrade(data);
    flow->halves[!side].masked |= upgrade != WEBSOCKET_NONE;
    flow->compressed |= upgrade == WEBSOCKET_COMPRESSED;
    return data;
}

static void on_payload(void *context, struct bytes data, size_t length)
{
    const struct arrival *arrival = context;
    struct flows *flows = arrival->flows;
    struct flow *flow = arrival->flow;
    bool from_client = (arrival->side == OURS) != flow->accepted;
    data = follow_websocket(flows, flow, arrival->side, data);
    if (flows->options.tap && data.size)
        flows->options.tap->data(flows->options.tap, &flow->halves[arrival->side].tapped, data);
    if (!flows->sink)
        return;
    if (from_client && flow->opening.size < OPENING_SIZE &&
        (!flow->opening.size || stream_is_encrypted(buf_bytes(&flow->opening))))
        buf_add(&flow->opening, data.data,
                MIN(data.size, stream_is_encrypted(data) || flow->opening.size ? OPENING_SIZE : 1));
    /* A hello can also come later, after STARTTLS or a proxy's CONNECT. */
    flow->encrypted |= flow->key.protocol == IPPROTO_TCP && stream_is_encrypted(data) &&
                       flow->halves[arrival->side].stream.delivered - length < OPENING_SIZE;
    if (flow->key.ends[arrival->side].port == DNS_PORT)
        learn_names(flows, flow, data);
    flow->turns += arrival->side == OURS && flow->peer_spoke_last;
    flow->peer_spoke_last = arrival->side == THEIRS;
    if (flow->accepted) /* a server's answers are not retries */
        return;
    if (arrival->side == OURS && !flow->encrypted)
        repeats_add(&flows->repeats, &flow->sending, data, length);
    if (arrival->side == THEIRS && invites_body(data))
        return;
    if (arrival->side == THEIRS || flow->key.protocol != IPPROTO_TCP)
        repeats_end_message(&flows->repeats, &flow->sending);
    else if (!flow->halves[THEIRS].stream.highest && data.size && data.size == length && length < SMALL_WRITE)
        repeats_add_unanswered(&flows->repeats, &flow->sending, data);
}

static const char *outcome_of(const struct flow *flow)
{
    const struct half *ours = &flow->halves[OURS], *theirs = &flow->halves[THEIRS];
    if (flow->key.protocol != IPPROTO_TCP)
        return "";
    if (ours->synchronised && !theirs->stream.started && !ours->stream.highest)
        return flow->reset ? "refused" : "unanswered";
    return flow->reset ? "reset" : ours->finished || theirs->finished ? "closed" : "open";
}

static void close_flow(struct flows *flows, struct flow *flow)
{
    AUTO(buf) struct buf server_name = {0};
    const struct reassembly *sent = &flow->halves[OURS].stream, *received = &flow->halves[THEIRS].stream;
    for (int side = OURS; side <= THEIRS; side++) {
        struct half *half = &flow->halves[side];
        reassembly_finish(
            &half->stream,
            &(struct delivery){.consume = on_payload,
                               .context = &(struct arrival){.flows = flows, .flow = flow, .side = side},
                               .held = &flows->held});
        if (flows->options.tap && (half->tapped || half->stream.incomplete))
            flows->options.tap->end(flows->options.tap, half->tapped,
                                    &(struct stream_end){.peer = flow->key.ends[THEIRS],
                                                         .outgoing = side == OURS,
                                                         .incomplete = half->stream.incomplete,
                                                         .acknowledged = half->stream.acknowledged});
    }
    repeats_end_message(&flows->repeats, &flow->sending);
    tls_server_name(buf_bytes(&flow->opening), &server_name);
    struct address_text local = show_address(flow->key.ends[OURS]),
                        peer = show_address(flow->key.ends[THEIRS]);
    struct event event = {.type = EVENT_FLOW, .pid = flow->pid, .time = flows->now};
    event.flow =
        (struct flow_fields){.protocol = ip_protocol_name((uint8_t)flow->key.protocol),
                             .local = local.text,
                             .address = peer.text,
                             .sent = sent->highest,
                             .received = received->highest,
                             .acknowledged = sent->acknowledged,
                             .retransmissions = sent->retransmissions + received->retransmissions,
                             .packets = flow->packets,
                             .began = flow->began,
                             .outcome = outcome_of(flow),
                             .name = map_get(&flows->names, bytes_of(show_ip(flow->key.ends[THEIRS]).text)),
                             .server_name = buf_text(&server_name),
                             .encrypted = flow->encrypted,
                             .accepted = flow->accepted,
                             .incomplete = sent->incomplete || received->incomplete,
                             .turns = flow->turns};
    emit(flows, &event);
    map_remove(&flows->open, KEY(flow->key));
    buf_cleanup(&flow->opening);
    free(flow);
}

static bool is_over(const struct flow *flow)
{
    return flow->reset || (flow->halves[OURS].finished && flow->halves[THEIRS].finished);
}

static int by_start(const void *a, const void *b)
{
    return COMPARE((*(struct flow *const *)a)->sending.flow, (*(struct flow *const *)b)->sending.flow);
}

/* Closes the flows that are over, and at least `at_least` others, oldest first. */
static void sweep(struct flows *flows, size_t at_least)
{
    VEC(struct flow *) all = {0};
    map_each(entry, &flows->open)
        vec_push(&all, entry->value);
    vec_sort(&all, by_start);
    for (size_t i = 0; i < all.count; i++)
        if (i < at_least || (is_over(all.at[i]) && time_between(all.at[i]->last, flows->now) > LINGER))
            close_flow(flows, all.at[i]);
    free(all.at);
    flows->swept = flows->now;
}

static struct flow *find_flow(struct flows *flows, const struct packet *packet, int *side)
{
    struct flow_key keys[2] = {{{packet->source, packet->destination}, packet->protocol},
                               {{packet->destination, packet->source}, packet->protocol}};
    bool opens = (packet->flags & (TCP_SYN | TCP_ACK)) == TCP_SYN;
    for (*side = OURS; *side <= THEIRS; ++*side) {
        struct flow *flow = map_get(&flows->open, KEY(keys[*side]));
        if (flow &&
            !(opens && (is_over(flow) || flow->halves[*side].stream.first_sequence != packet->sequence + 1)))
            return flow;
        if (flow) /* the same ports are used again */
            close_flow(flows, flow);
    }
    *side = packet->incoming ? THEIRS : OURS;
    struct flow *flow = map_make(&flows->open, KEY(keys[*side]), sizeof(*flow));
    *flow = (struct flow){.key = keys[*side], .began = packet->time, .accepted = packet->incoming};
    flow->sending = (struct sending){.peer = flow->key.ends[THEIRS], .flow = ++flows->count};
    return flow;
}

static void emit_packet(struct flows *flows, const struct packet *packet)
{
    char flags[6] = "", *end = flags;
    for (int bit = 0; bit < 5; bit++)
        if (packet->flags & 1 << bit)
            *end++ = "FSRP."[bit];
    struct address_text source = show_address(packet->source),
                        destination = show_address(packet->destination);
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

int flows_add(struct flows *flows, struct packet *packet)
{
    int side;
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
    if (flows->open.entries.count >= FLOW_LIMIT || time_between(flows->swept, flows->now) > LINGER)
        sweep(flows, flows->open.entries.count >= FLOW_LIMIT ? FLOW_LIMIT / 4 : 0);
    struct flow *flow = find_flow(flows, packet, &side);
    struct half *half = &flow->halves[side];
    struct arrival arrival = {.flows = flows, .flow = flow, .side = side};
    flow->pid = flow->pid ?: packet->pid;
    flow->last = packet->time;
    flow->packets++;
    if (packet->protocol == IPPROTO_TCP && !packet->fragment) {
        if (packet->flags & TCP_ACK)
            reassembly_acknowledge(&flow->halves[!side].stream, packet->acknowledgement);
        reassembly_add(&half->stream, packet,
                       &(struct delivery){.consume = on_payload, .context = &arrival, .held = &flows->held});
        half->synchronised |= packet->flags & TCP_SYN;
        half->finished |= packet->flags & TCP_FIN;
        flow->reset |= packet->flags & TCP_RST;
    } else {
        half->stream.incomplete |= packet->payload.size < packet->payload_length || packet->fragment;
        half->stream.delivered = half->stream.highest += packet->payload_length;
        on_payload(&arrival, packet->payload, packet->payload_length);
    }
    return flows->failed ? -1 : 0;
}

bool flows_are_draining(const struct flows *flows, int64_t now)
{
    map_each(entry, &flows->open) {
        const struct flow *flow = entry->value;
        const struct half *ours = &flow->halves[OURS];
        bool done = flow->reset || !flow->halves[THEIRS].stream.started ||
                    (ours->finished && ours->stream.acknowledged >= ours->stream.highest);
        if (flow->key.protocol == IPPROTO_TCP && !done && now - flow->last < DRAIN_PATIENCE)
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
    sweep(flows, SIZE_MAX);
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
    sweep(flows, SIZE_MAX);
    map_cleanup(&flows->open);
    map_cleanup(&flows->names);
    repeats_cleanup(&flows->repeats);
    buf_cleanup(&flows->unmasked);
    free(flows);
}
