/*
 * Reorders TCP segments. One that arrives early is held until the gap before it is filled. If the gap can no
 * longer be filled, or too much is held, it is skipped and the stream is marked incomplete.
 */
#include "content/net/reassembly.h"

#include <netinet/tcp.h>

#include "base/units.h"

/* Above the largest receive window that Linux gives by default. */
#define HELD_LIMIT (32 * MIB)
#define EARLY_COUNT_LIMIT 8192

/* Sequence numbers wrap, so an offset is the one nearest to where the stream is. */
static int64_t offset_of(const struct reassembly *stream, uint32_t sequence)
{
    return (int64_t)stream->highest +
           (int32_t)(sequence - stream->first_sequence - (uint32_t)stream->highest);
}

static void deliver(struct reassembly *stream, uint64_t offset, struct bytes data, size_t length,
                    const struct delivery *delivery)
{
    if (offset > stream->delivered) {
        stream->incomplete = true;
        delivery->consume(delivery->context, (struct bytes){0}, offset - stream->delivered);
        stream->delivered = offset;
    }

    size_t duplicate = stream->delivered - offset, duplicate_captured = MIN(duplicate, data.size);
    if (duplicate >= length)
        return;

    stream->incomplete |= data.size < length;
    stream->delivered += length - duplicate;
    delivery->consume(delivery->context,
                      (struct bytes){data.data + duplicate_captured, data.size - duplicate_captured},
                      length - duplicate);
}

static void deliver_first_early(struct reassembly *stream, const struct delivery *delivery)
{
    struct early_segment *segment = stream->early;
    stream->early = segment->next;
    *delivery->held -= sizeof(*segment) + segment->size;
    deliver(stream, segment->offset, (struct bytes){segment->data, segment->size}, segment->length, delivery);
    free(segment);
}

/* Inserts a segment into `early`, and returns how many segments come before it. */
static size_t hold(struct reassembly *stream, uint64_t offset, const struct packet *packet,
                   const struct delivery *delivery)
{
    struct early_segment **link = &stream->early;
    size_t passed = 0;
    for (; *link && (*link)->offset <= offset; passed++)
        link = &(*link)->next;

    struct early_segment *segment = xrealloc(NULL, sizeof(*segment) + packet->payload.size, 1);
    *segment = (struct early_segment){
        .next = *link, .offset = offset, .length = packet->payload_length, .size = packet->payload.size};
    memcpy(segment->data, packet->payload.data, segment->size);
    *link = segment;
    *delivery->held += sizeof(*segment) + segment->size;
    return passed;
}

void reassembly_add(struct reassembly *stream, const struct packet *packet, const struct delivery *delivery)
{
    uint32_t sequence = packet->sequence + (packet->flags & TH_SYN ? 1 : 0); /* a SYN takes one number */
    if (packet->flags & TH_RST) {
        stream->incomplete |= packet->payload_length > 0;
        return;
    }

    stream->retransmissions += stream->started && packet->flags & TH_SYN;
    if (!stream->started)
        *stream = (struct reassembly){
            .started = true, .incomplete = stream->incomplete, .first_sequence = sequence};

    int64_t offset = offset_of(stream, sequence);
    if (!packet->payload_length && !(packet->flags & TH_FIN))
        return;
    if (offset < 0) { /* from before the capture began */
        stream->retransmissions++;
        stream->incomplete |= packet->payload_length > 1; /* a keep-alive probe repeats one byte */
        return;
    }

    stream->retransmissions += packet->payload_length && (uint64_t)offset < stream->highest;
    stream->highest = MAX(stream->highest, (uint64_t)offset + packet->payload_length);

    bool crowded = false;
    if ((uint64_t)offset > stream->delivered)
        crowded = hold(stream, (uint64_t)offset, packet, delivery) > EARLY_COUNT_LIMIT;
    else
        deliver(stream, (uint64_t)offset, packet->payload, packet->payload_length, delivery);

    /* What the peer has acknowledged will not be sent again: it was our capture that missed it. */
    while (stream->early && (stream->early->offset <= MAX(stream->delivered, stream->acknowledged) ||
                             crowded || *delivery->held > HELD_LIMIT))
        deliver_first_early(stream, delivery);
}

void reassembly_acknowledge(struct reassembly *stream, uint32_t acknowledgement)
{
    int64_t offset = offset_of(stream, acknowledgement);
    if (stream->started && offset > (int64_t)stream->acknowledged)
        stream->acknowledged = (uint64_t)offset;
}

void reassembly_finish(struct reassembly *stream, const struct delivery *delivery)
{
    while (stream->early)
        deliver_first_early(stream, delivery);
    stream->incomplete |= stream->acknowledged > stream->highest + 1; /* a FIN takes one number */
    stream->acknowledged = MIN(stream->acknowledged, stream->highest);
}
