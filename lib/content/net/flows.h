/* Groups packets into flows, reassembles them, and reports what they add up to. */
#pragma once

#include "content/net/packet.h"
#include "evidence/stream/event.h"

/* Describes one direction of a flow to the tap, when the flow closes. */
struct stream_end {
    struct address peer; /* the remote end, for either direction */
    bool outgoing, incomplete;
    uint64_t acknowledged;
};

/*
 * Receives the payloads of each direction in order. The datagrams of a flow are treated as one stream.
 * `*stream` is NULL at first, and the tap may keep its own state for the direction there.
 */
struct flow_tap {
    void (*data)(struct flow_tap *tap, void **stream, struct bytes data);
    void (*end)(struct flow_tap *tap, void *stream, const struct stream_end *end);
};

struct flows_options {
    bool keep_packets, keep_payload;
    bool reconstructed;   /* the packets are made from system calls, so their number means nothing */
    struct flow_tap *tap; /* may be NULL */
};

/* Why a frame, or a part of it, was not examined. */
enum skip {
    SKIP_MALFORMED,
    SKIP_UNKNOWN,
    SKIP_CUT,
    SKIP_FRAGMENT,
    SKIP_TUNNEL,
    SKIP_TRAILER,
    SKIP_WEBSOCKET,
    SKIP_COUNT
};

struct flows;

/* `sink` may be NULL if only the tap is wanted. */
struct flows *flows_new(const struct flows_options *options, struct sink *sink);
int flows_add(struct flows *flows, struct packet *packet);
/* Counts a frame towards the blind spots that flows_finish() reports. */
void flows_skip(struct flows *flows, enum skip why, int64_t time);
/* Whether one of our connections may still have something to send. */
bool flows_are_draining(const struct flows *flows, int64_t now);
/* Reports the flows that are still open, and the totals. */
int flows_finish(struct flows *flows);
void flows_free(struct flows *flows);
DEFINE_CLEANUP(flows)
