/* Puts IP and TCP or UDP headers before a payload. They have no options, and their checksums are 0. */
#include "content/net/packet_builder.h"

#include <netinet/ip.h>
#include <netinet/ip6.h>
#include <netinet/tcp.h>
#include <netinet/udp.h>

/* Headers give their sizes in words of this many bytes. */
#define HEADER_WORD 4
#define IPV6_VERSION_SHIFT 28

static void add_ipv4(const struct packet *packet, size_t length, struct buf *out)
{
    struct ip header = {
        .ip_v = IP_VERSION_4,
        .ip_hl = sizeof(header) / HEADER_WORD,
        .ip_len = htons(sizeof(header) + length),
        .ip_ttl = IPDEFTTL,
        .ip_p = packet->protocol,
    };
    size_t mapped = sizeof(packet->source.ip) - sizeof(header.ip_src);

    memcpy(&header.ip_src, packet->source.ip + mapped, sizeof(header.ip_src));
    memcpy(&header.ip_dst, packet->destination.ip + mapped, sizeof(header.ip_dst));
    buf_add(out, &header, sizeof(header));
}

static void add_ipv6(const struct packet *packet, size_t length, struct buf *out)
{
    struct ip6_hdr header = {0};

    header.ip6_flow = htonl((uint32_t)IP_VERSION_6 << IPV6_VERSION_SHIFT);
    header.ip6_plen = htons(length);
    header.ip6_nxt = packet->protocol;
    header.ip6_hlim = IPDEFTTL;
    memcpy(&header.ip6_src, packet->source.ip, sizeof(header.ip6_src));
    memcpy(&header.ip6_dst, packet->destination.ip, sizeof(header.ip6_dst));
    buf_add(out, &header, sizeof(header));
}

static void add_tcp(const struct packet *packet, struct buf *out)
{
    struct tcphdr header = {0};

    header.th_sport = htons(packet->source.port);
    header.th_dport = htons(packet->destination.port);
    header.th_seq = htonl(packet->sequence);
    header.th_ack = htonl(packet->acknowledgement);
    header.th_off = sizeof(header) / HEADER_WORD;
    header.th_flags = packet->flags;
    header.th_win = UINT16_MAX;
    buf_add(out, &header, sizeof(header));
}

static void add_udp(const struct packet *packet, size_t length, struct buf *out)
{
    struct udphdr header = {0};

    header.uh_sport = htons(packet->source.port);
    header.uh_dport = htons(packet->destination.port);
    header.uh_ulen = htons(length);
    buf_add(out, &header, sizeof(header));
}

void packet_build(struct packet *packet, struct buf *storage)
{
    bool is_tcp = packet->protocol == IPPROTO_TCP;
    size_t length = (is_tcp ? sizeof(struct tcphdr) : sizeof(struct udphdr)) + packet->payload_length;

    storage->size = 0;
    if (address_is_v4(&packet->source) && address_is_v4(&packet->destination))
        add_ipv4(packet, length, storage);
    else
        add_ipv6(packet, length, storage);
    packet->length = storage->size + length;

    if (is_tcp)
        add_tcp(packet, storage);
    else
        add_udp(packet, length, storage);

    buf_add(storage, packet->payload.data, packet->payload.size);
    packet->data = buf_bytes(storage);
}
