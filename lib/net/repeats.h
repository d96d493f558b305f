/*
 * Counts how often each peer is sent the same payload, in bounded memory. A small payload is recognised
 * whole. A large one is recognised by chunks cut where its content says, so a changing header does not hide
 * it.
 */
#pragma once

#include "base/address.h"
#include "base/map.h"
#include "stream/event.h"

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
    uint64_t window, chunk_size;
    uint64_t message_size;
    uint32_t message_sum;
};

void repeats_add(struct repeats *repeats, struct sending *sending, struct bytes data);
/* The sender has had its say: a datagram ends, the peer answers, or the flow closes. */
void repeats_end_message(struct repeats *repeats, struct sending *sending);
/* A write to a peer that never answers, which counts only against others in the same flow. */
void repeats_add_unanswered(struct repeats *repeats, const struct sending *sending, struct bytes data);
int repeats_report(struct repeats *repeats, int64_t time, struct sink *sink);
void repeats_cleanup(struct repeats *repeats);
