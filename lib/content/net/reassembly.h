/* One direction of a TCP connection, put back in order. */
#pragma once

#include "content/net/packet.h"

/* A segment that arrived before the bytes that precede it. */
struct early_segment {
    struct early_segment *next;
    uint64_t offset;
    size_t length, size; /* on the wire, and captured */
    char data[];
};

struct reassembly {
    bool started;
    bool incomplete;         /* some bytes were not captured */
    uint32_t first_sequence; /* the sequence number of offset 0 */

    /* Offsets in the stream. */
    uint64_t delivered; /* the end of what the consumer has been given */
    uint64_t highest;   /* the end of the furthest segment */
    uint64_t acknowledged;

    uint64_t retransmissions;
    struct early_segment *early; /* sorted by offset */
};

/* Gets the stream's bytes in order, once each. A `length` above data.size means that the rest is missing. */
typedef void stream_consumer(void *context, struct bytes data, size_t length);

struct delivery {
    stream_consumer *consume;
    void *context;
    size_t *held; /* the bytes of early segments in all streams, which is bounded */
};

void reassembly_add(struct reassembly *stream, const struct packet *packet, const struct delivery *delivery);
void reassembly_acknowledge(struct reassembly *stream, uint32_t acknowledgement);
/* Delivers what was waiting for segments that never came. */
void reassembly_finish(struct reassembly *stream, const struct delivery *delivery);
