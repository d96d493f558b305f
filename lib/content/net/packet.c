/* Parses IP, TCP and UDP headers. They may be unaligned, so each is copied into the system's struct. */
#include "content/net/packet.h"

#include <netinet/ip.h>
#include <netinet/ip6.h>
#include <netinet/tcp.h>
#include <netinet/udp.h>

/* The units in which headers state their lengths. */
#define HEADER_WORD ((size_t)4)
#define IPV6_EXTENSION_UNIT ((size_t)8)

struct bytes wire_take(struct wire_reader *reader, size_t size)
{
    reader->failed |= size > reader->rest.size;
    if (reader->failed || !size)
        return (struct bytes){0};

    struct bytes taken = {reader->rest.data, size};
    reader->rest = (struct bytes){reader->rest.data + size, reader->rest.size - size};
    return taken;
}

void wire_copy(struct wire_reader *reader, void *header, size_t size)
{
    struct bytes bytes = wire_take(reader, size);
    if (bytes.size)
        memcpy(header, bytes.data, size);
    else
        memset(header, 0, size);
}

uint32_t wire_number(struct wire_reader *reader, size_t size)
{
    struct bytes bytes = wire_take(reader, size);
    uint32_t number = 0;
    for (size_t i = 0; i < bytes.size; i++)
        number = number << 8 | (uint8_t)bytes.data[i];
    return number;
}

int ip_version(struct bytes data)
{
    return data.size ? (uint8_t)data.data[0] >> 4 : 0;
}

const char *ip_protocol_name(uint8_t protocol)
{
    if (protocol == IPPROTO_TCP)
        return "tcp";
    return protocol == IPPROTO_UDP ? "udp" : "other";
}

/* Skips the options of a header of `size` bytes, of which `fixed_size` have been read. */
static void skip_options(struct wire_reader *reader, size_t size, size_t fixed_size)
{
    if (size < fixed_size)
        reader->failed = true;
    else
        wire_take(reader, size - fixed_size);
}

/* Returns the length that the header states. Segmentation offload leaves that 0 in very large packets. */
static size_t parse_ipv4(struct packet *packet, struct wire_reader *reader)
{
    struct ip header;
    wire_copy(reader, &header, sizeof(header));
    skip_options(reader, header.ip_hl * HEADER_WORD, sizeof(header));

    packet->fragment = ntohs(header.ip_off) & (IP_MF | IP_OFFMASK);
    packet->protocol = header.ip_p;
    packet->source = address_of(AF_INET, &header.ip_src, 0);
    packet->destination = address_of(AF_INET, &header.ip_dst, 0);
    return ntohs(header.ip_len);
}

static bool is_ipv6_extension(uint8_t protocol)
{
    return protocol == IPPROTO_HOPOPTS || protocol == IPPROTO_ROUTING || protocol == IPPROTO_DSTOPTS ||
           protocol == IPPROTO_FRAGMENT;
}

/* Returns the same as parse_ipv4(). */
static size_t parse_ipv6(struct packet *packet, struct wire_reader *reader)
{
    struct ip6_hdr header;
    wire_copy(reader, &header, sizeof(header));
    packet->protocol = header.ip6_nxt;
    packet->source = address_of(AF_INET6, &header.ip6_src, 0);
    packet->destination = address_of(AF_INET6, &header.ip6_dst, 0);

    while (!reader->failed && !packet->fragment && is_ipv6_extension(packet->protocol)) {
        struct ip6_ext extension;
        wire_copy(reader, &extension, sizeof(extension));
        skip_options(reader, (extension.ip6e_len + 1U) * IPV6_EXTENSION_UNIT, sizeof(extension));
        packet->fragment = packet->protocol == IPPROTO_FRAGMENT;
        packet->protocol = extension.ip6e_nxt;
    }
    return header.ip6_plen ? sizeof(header) + ntohs(header.ip6_plen) : 0;
}

static void parse_tcp(struct packet *packet, struct wire_reader *reader)
{
    struct tcphdr header;
    wire_copy(reader, &header, sizeof(header));
    skip_options(reader, header.th_off * HEADER_WORD, sizeof(header));

    packet->source.port = ntohs(header.th_sport);
    packet->destination.port = ntohs(header.th_dport);
    packet->sequence = ntohl(header.th_seq);
    packet->acknowledgement = ntohl(header.th_ack);
    packet->flags = header.th_flags;
}

static void parse_udp(struct packet *packet, struct wire_reader *reader)
{
    struct udphdr header;
    wire_copy(reader, &header, sizeof(header));

    packet->source.port = ntohs(header.uh_sport);
    packet->destination.port = ntohs(header.uh_dport);
}

bool packet_parse(struct packet *packet)
{
    struct wire_reader reader = {.rest = packet->data};
    int version = ip_version(packet->data);
    if (version != IP_VERSION_4 && version != IP_VERSION_6)
        return false;

    size_t stated = version == IP_VERSION_4 ? parse_ipv4(packet, &reader) : parse_ipv6(packet, &reader);
    /* Short Ethernet frames are padded. An offloaded packet can be longer than its header can state. */
    if (stated && stated < packet->length && packet->length <= IP_MAXPACKET)
        packet->length = stated;

    if (!packet->fragment && packet->protocol == IPPROTO_TCP)
        parse_tcp(packet, &reader);
    else if (!packet->fragment && packet->protocol == IPPROTO_UDP)
        parse_udp(packet, &reader);

    packet->header_size = packet->data.size - reader.rest.size;
    if (reader.failed || packet->header_size > packet->length || stated > packet->length)
        return false;

    packet->payload_length = packet->length - packet->header_size;
    packet->payload = (struct bytes){reader.rest.data, MIN(reader.rest.size, packet->payload_length)};
    packet->data.size = packet->header_size + packet->payload.size;
    return true;
}
