/*
 * Counts how often each peer is sent the same payload, in bounded memory. A small payload is recognised
 * whole, by its fingerprints. A large one is recognised by chunks cut where its content says, so a changing
 * header does not hide it. The head of an HTTP request is not cut into chunks, since different requests share
 * most of theirs.
 */
#pragma once

#include "base/address.h"
#include "base/map.h"
#include "evidence/stream/event.h"

/* Empty when zeroed. */
struct repeats {
    struct map peers;
    struct map seen;
    unsigned sampling; /* only one chunk in 2^sampling is followed */
};

/* The state of what one flow sends. Set `peer` and `flow`, and zero the rest. */
struct sending {
    struct address peer;
    uint64_t flow;
    bool http2;

    /* The message under way. Its body is all that follows an HTTP/1 head, or else all of it. */
    struct buf text; /* its start */
    size_t head_size;
    bool in_head, partial;
    uint64_t window, chunk_size;
    uint64_t body_size;
    uint32_t body_sum;
};

/* A `length` above data.size means that the rest was not captured. */
void repeats_add(struct repeats *repeats, struct sending *sending, struct bytes data, size_t length);
/* The sender has had its say: a datagram ends, the peer answers, or the flow closes. */
void repeats_end_message(struct repeats *repeats, struct sending *sending);
/* A write to a peer that never answers, which counts only against others in the same flow. */
void repeats_add_unanswered(struct repeats *repeats, const struct sending *sending, struct bytes data);
int repeats_report(struct repeats *repeats, int64_t time, struct sink *sink);
void repeats_cleanup(struct repeats *repeats);
