/*
 * Counts how often each peer is sent the same payload, in bounded memory.
 *
 * A small message is recognised as a whole, by its fingerprints. A large one is cut into content-defined
 * chunks, so that a changing header does not hide it. The head of an HTTP request is not cut into chunks,
 * since different requests have most of it in common.
 */
#pragma once

#include "base/address.h"
#include "base/map.h"
#include "evidence/stream/event.h"

/* Empty when zeroed. */
struct repeats {
    struct map peers;  /* the totals, by address */
    struct map seen;   /* a counter for each message and chunk */
    unsigned sampling; /* only one chunk in 2^sampling is counted */
};

/* The state of what one flow sends. Set `peer` and `flow`, and zero the rest. */
struct sender_state {
    struct address peer;
    uint64_t flow; /* its number, from 1 */
    bool http2;

    /* The message under way. Its body is all that follows an HTTP/1 head, or else all of it. */
    struct buf text; /* its first bytes */
    size_t head_size;
    bool in_head;
    bool partial;          /* some of it was not captured */
    uint64_t rolling_hash; /* a hash of the last 64 bytes of the body */
    uint64_t chunk_size;   /* the bytes since the last chunk boundary */
    uint64_t body_size;
    uint32_t body_crc;
};

/* A `length` above data.size means that the rest was not captured. */
void repeats_add(struct repeats *repeats, struct sender_state *sender, struct bytes data, size_t length);
/* Ends the current message, because a datagram has ended, the peer has answered or the flow has closed. */
void repeats_end_message(struct repeats *repeats, struct sender_state *sender);
/* A write to a peer that never answers, which counts only against others in the same flow. */
void repeats_add_unanswered(struct repeats *repeats, const struct sender_state *sender, struct bytes data);
int repeats_report(struct repeats *repeats, int64_t time, struct sink *sink);
void repeats_cleanup(struct repeats *repeats);
