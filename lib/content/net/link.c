/*
 * Removes link headers, VLAN tags, MPLS labels and tunnel headers. Each take_*() function reads one header
 * and returns the EtherType of what follows it.
 */
#include "content/net/link.h"

#include <linux/if_ether.h>
#include <linux/mpls.h>
#include <linux/ppp_defs.h>

#define NESTING_LIMIT 16
#define SHORTEST_FRAME (ETH_ZLEN + ETH_FCS_LEN)

/* How many bytes of each header come before its type field. */
#define ETHERNET_TYPE_OFFSET ((size_t)2 * ETH_ALEN)
#define COOKED_TYPE_OFFSET 14
#define VLAN_TYPE_OFFSET 2
#define VN_TAG_TYPE_OFFSET 4
#define E_TAG_TYPE_OFFSET 6
#define PPPOE_TYPE_OFFSET 6

#define COOKED_V2_HEADER_SIZE 20
#define LOOPBACK_HEADER_SIZE 4
#define I_TAG_SIZE 4 /* 802.1ah */
#define VXLAN_HEADER_SIZE 8
#define GENEVE_OPTION_WORDS 0x3f
#define WORD_SIZE ((size_t)4)

/* Types that <linux/if_ether.h> lacks. */
enum {
    ETHER_ANY_IP = 0x10000, /* not on the wire: IP of either version */
    ETHER_UNKNOWN,
    ETHER_VN_TAG = 0x8926,
    ETHER_E_TAG = 0x893f,
};
enum {
    LLC_SNAP = 0xaaaa03,
    LLC_SPANNING_TREE = 0x424203,
};

enum {
    GRE_CHECKSUM = 0x8000,
    GRE_KEY = 0x2000,
    GRE_SEQUENCE = 0x1000,
};
enum {
    PROTOCOL_ETHERIP = 97,
    PROTOCOL_L2TP = 115,
};
enum {
    PORT_L2TP = 1701,
    PORT_GTP = 2152,
    PORT_VXLAN = 4789,
    PORT_VXLAN_GPE = 4790,
    PORT_GENEVE = 6081,
    PORT_MPLS = 6635,
    PORT_LINUX_VXLAN = 8472,
};

static uint32_t take_type(struct wire_reader *reader, size_t offset)
{
    wire_take(reader, offset);
    return wire_number(reader, 2);
}

static uint32_t take_llc(struct wire_reader *reader)
{
    uint32_t service = wire_number(reader, 3);
    if (service == LLC_SPANNING_TREE)
        return ETH_P_SLOW;

    /* The type in a SNAP header is an EtherType only if the organisation code before it is 0. */
    return service == LLC_SNAP && !wire_number(reader, 3) ? wire_number(reader, 2) : ETHER_UNKNOWN;
}

/* MPLS does not state what it carries. Anything that does not begin like IP, such as a pseudowire, is
 * unknown. */
static uint32_t take_mpls(struct wire_reader *reader)
{
    bool bottom_of_stack = false;
    while (!reader->failed && !bottom_of_stack)
        bottom_of_stack = wire_number(reader, sizeof(struct mpls_label)) & MPLS_LS_S_MASK;

    int version = ip_version(reader->rest);
    return version == IP_VERSION_4 || version == IP_VERSION_6 ? ETHER_ANY_IP : ETHER_UNKNOWN;
}

static uint32_t take_pppoe(struct wire_reader *reader)
{
    uint32_t protocol = take_type(reader, PPPOE_TYPE_OFFSET);
    return protocol == PPP_IP || protocol == PPP_IPV6 ? ETHER_ANY_IP : ETHER_UNKNOWN;
}

static uint32_t take_gre(struct wire_reader *reader)
{
    uint32_t flags = wire_number(reader, 2);
    uint32_t type = wire_number(reader, 2);

    /* Each flag announces one optional word. */
    wire_take(reader, WORD_SIZE * (size_t)__builtin_popcount(flags));
    return flags & ~(GRE_CHECKSUM | GRE_KEY | GRE_SEQUENCE) ? ETHER_UNKNOWN : type;
}

static uint32_t take_geneve(struct wire_reader *reader)
{
    size_t options = (wire_number(reader, 1) & GENEVE_OPTION_WORDS) * WORD_SIZE;
    wire_take(reader, 1); /* flags */
    uint32_t type = wire_number(reader, 2);
    wire_take(reader, WORD_SIZE + options); /* the VNI, then the options */
    return type;
}

static uint32_t take_link_header(enum link_layer layer, struct wire_reader *reader)
{
    uint32_t type = ETHER_ANY_IP;
    switch (layer) {
    case LINK_ETHERNET:
        return ETH_P_TEB;
    case LINK_COOKED:
        return take_type(reader, COOKED_TYPE_OFFSET);
    case LINK_COOKED_V2:
        type = wire_number(reader, 2);
        wire_take(reader, COOKED_V2_HEADER_SIZE - 2);
        break;
    case LINK_LOOPBACK:
        wire_take(reader, LOOPBACK_HEADER_SIZE);
        break;
    case LINK_RAW:
        break;
    }
    return type;
}

static uint32_t take_header(uint32_t type, struct wire_reader *reader)
{
    switch (type) {
    case ETH_P_TEB:
        return take_type(reader, ETHERNET_TYPE_OFFSET);
    case ETH_P_8021Q:
    case ETH_P_8021AD:
    case ETH_P_QINQ1:
        return take_type(reader, VLAN_TYPE_OFFSET);
    case ETHER_VN_TAG:
        return take_type(reader, VN_TAG_TYPE_OFFSET);
    case ETHER_E_TAG:
        return take_type(reader, E_TAG_TYPE_OFFSET);
    case ETH_P_8021AH:
        wire_take(reader, I_TAG_SIZE);
        return ETH_P_TEB;
    case ETH_P_MPLS_UC:
    case ETH_P_MPLS_MC:
        return take_mpls(reader);
    case ETH_P_PPP_SES:
        return take_pppoe(reader);
    default:
        return type < ETH_P_802_3_MIN ? take_llc(reader) : ETHER_UNKNOWN; /* a small type is a length */
    }
}

static uint32_t take_tunnel_header(const struct packet *outer, struct wire_reader *reader)
{
    uint16_t port = outer->protocol == IPPROTO_UDP ? outer->destination.port : 0;
    if (outer->protocol == IPPROTO_IPIP || outer->protocol == IPPROTO_IPV6)
        return ETHER_ANY_IP;
    if (outer->protocol == IPPROTO_GRE)
        return take_gre(reader);
    if (outer->protocol == IPPROTO_MPLS || port == PORT_MPLS)
        return ETH_P_MPLS_UC;
    if (port == PORT_GENEVE)
        return take_geneve(reader);
    if (port != PORT_VXLAN && port != PORT_LINUX_VXLAN)
        return ETHER_UNKNOWN;

    wire_take(reader, VXLAN_HEADER_SIZE);
    return ETH_P_TEB;
}

bool packet_is_tunnel(const struct packet *packet)
{
    static const uint8_t protocols[] = {IPPROTO_IPIP, IPPROTO_IPV6,  IPPROTO_GRE,
                                        IPPROTO_AH,   IPPROTO_COMP,  IPPROTO_SCTP,
                                        IPPROTO_MPLS, PROTOCOL_L2TP, PROTOCOL_ETHERIP};
    static const uint16_t ports[] = {PORT_L2TP,   PORT_GTP,  PORT_VXLAN,      PORT_VXLAN_GPE,
                                     PORT_GENEVE, PORT_MPLS, PORT_LINUX_VXLAN};

    for (size_t i = 0; packet->protocol == IPPROTO_UDP && i < LENGTH(ports); i++)
        if (packet->destination.port == ports[i])
            return true;
    return memchr(protocols, packet->protocol, sizeof(protocols));
}

/*
 * Takes headers off until it reaches IP, and then points `packet` at that. Otherwise `packet` is unchanged.
 */
static enum frame_content find_ip(uint32_t type, struct wire_reader *reader, size_t uncaptured,
                                  struct packet *packet)
{
    for (int depth = 0; depth < NESTING_LIMIT && !reader->failed; depth++) {
        if (type == ETH_P_IP || type == ETH_P_IPV6 || type == ETHER_ANY_IP) {
            packet->data = reader->rest;
            packet->length = reader->rest.size + uncaptured;
            return FRAME_IP;
        }
        if (type == ETH_P_ARP || type == ETH_P_SLOW)
            return reader->rest.size + uncaptured <= SHORTEST_FRAME ? FRAME_CONTROL : FRAME_UNKNOWN;
        type = take_header(type, reader);
    }
    return FRAME_UNKNOWN;
}

enum frame_content link_unwrap(enum link_layer layer, struct packet *packet)
{
    struct wire_reader reader = {.rest = packet->data};
    uint32_t type = take_link_header(layer, &reader);
    enum frame_content content = find_ip(type, &reader, packet->length - packet->data.size, packet);

    /* A tunnel that cannot be opened stays an IP packet, whose payload is searched as it is. */
    for (int depth = 0; depth < NESTING_LIMIT && content == FRAME_IP; depth++) {
        struct packet outer = *packet;
        if (!packet_parse(&outer) || outer.fragment || !packet_is_tunnel(&outer))
            break;

        reader = (struct wire_reader){.rest = outer.payload};
        type = take_tunnel_header(&outer, &reader);
        content = find_ip(type, &reader, outer.payload_length - outer.payload.size, packet);
        if (content == FRAME_UNKNOWN)
            return FRAME_IP;
    }
    return content;
}
