#include "content/net/packet.h"

struct bytes wire_take(struct wire_reader *reader, size_t size)
{
    reader->failed |= size > reader->rest.size;
    if (reader->failed || !size)
        return (struct bytes){0};
    struct bytes taken = {reader->rest.data, size};
    reader->rest = (struct bytes){reader->rest.data + size, reader->rest.size - size};
    return taken;
}

uint32_t wire_number(struct wire_reader *reader, size_t size)
{
    struct bytes bytes = wire_take(reader, size);
    uint32_t number = 0;
    for (size_t i = 0; i < bytes.size; i++)
        number = number << 8 | (uint8_t)bytes.data[i];
    return number;
}

const char *ip_protocol_name(uint8_t protocol)
{
    return protocol == IPPROTO_TCP ? "tcp" : protocol == IPPROTO_UDP ? "udp" : "other";
}

static void take_addresses(struct packet *packet, struct wire_reader *reader, int family, size_t size)
{
    struct bytes both = wire_take(reader, 2 * size);
    if (!both.size)
        return;
    packet->source = address_of(family, both.data, 0);
    packet->destination = address_of(family, both.data + size, 0);
}

/* These return the length that the header states, or 0, which offloading leaves in very large packets. */
static size_t parse_ipv4(struct packet *packet, struct wire_reader *reader)
{
    size_t header = (size_t)(wire_number(reader, 2) >> 8 & 15) * 4, stated = wire_number(reader, 2);
    packet->fragment = wire_number(reader, 4) & 0x3fff;
    packet->protocol = (uint8_t)(wire_number(reader, 4) >> 16);
    take_addresses(packet, reader, AF_INET, 4);
    wire_take(reader, header - 20); /* too short a header wraps around, and fails */
    return stated;
}

static size_t parse_ipv6(struct packet *packet, struct wire_reader *reader)
{
    wire_take(reader, 4);
    size_t stated = wire_number(reader, 2);
    uint8_t *next = &packet->protocol;
    *next = (uint8_t)(wire_number(reader, 2) >> 8);
    take_addresses(packet, reader, AF_INET6, 16);
    while (!reader->failed && !packet->fragment &&
           (*next == IPPROTO_HOPOPTS || *next == IPPROTO_ROUTING || *next == IPPROTO_DSTOPTS ||
            *next == IPPROTO_FRAGMENT)) {
        packet->fragment = *next == IPPROTO_FRAGMENT;
        *next = (uint8_t)wire_number(reader, 1);
        wire_take(reader, (size_t)wire_number(reader, 1) * 8 + 6);
    }
    return stated ? stated + 40 : 0;
}

static void parse_transport(struct packet *packet, struct wire_reader *reader)
{
    packet->source.port = (uint16_t)wire_number(reader, 2);
    packet->destination.port = (uint16_t)wire_number(reader, 2);
    packet->sequence = wire_number(reader, 4);
    if (packet->protocol == IPPROTO_UDP)
        return;
    packet->acknowledgement = wire_number(reader, 4);
    size_t header = (size_t)(wire_number(reader, 1) >> 4) * 4;
    packet->flags = (uint8_t)wire_number(reader, 1);
    reader->failed |= header < 20;
    wire_take(reader, header - 14);
}

bool packet_parse(struct packet *packet)
{
    struct wire_reader reader = {packet->data};
    int version = packet->data.size ? (uint8_t)packet->data.data[0] >> 4 : 0;
    if (version != 4 && version != 6)
        return false;
    size_t stated = version == 4 ? parse_ipv4(packet, &reader) : parse_ipv6(packet, &reader);
    /* Short Ethernet frames are padded. A segmented packet can be longer than its header has room to say. */
    if (stated && stated < packet->length && packet->length <= UINT16_MAX)
        packet->length = stated;
    if (!packet->fragment && (packet->protocol == IPPROTO_TCP || packet->protocol == IPPROTO_UDP))
        parse_transport(packet, &reader);
    packet->header_size = packet->data.size - reader.rest.size;
    if (reader.failed || packet->header_size > packet->length || stated > packet->length)
        return false;
    packet->payload_length = packet->length - packet->header_size;
    packet->payload = (struct bytes){reader.rest.data, MIN(reader.rest.size, packet->payload_length)};
    packet->data.size = packet->header_size + packet->payload.size;
    return true;
}
