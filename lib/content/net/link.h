/* Finds the IP packet in a frame, behind its tags, labels and tunnels. */
#pragma once

#include "content/net/packet.h"

/* The header that a frame begins with. */
enum link_layer {
    LINK_ETHERNET,
    LINK_COOKED, /* Linux's "any" device: DLT_LINUX_SLL */
    LINK_COOKED_V2,
    LINK_LOOPBACK, /* BSD's */
    LINK_RAW,
};

enum frame_content {
    FRAME_IP,
    FRAME_CONTROL, /* ARP or the like, with no room for anything else */
    FRAME_UNKNOWN,
};

/*
 * On entry, the packet's `data` and `length` are those of a frame. For FRAME_IP they become those of the
 * innermost IP packet, which may be malformed.
 */
enum frame_content link_unwrap(enum link_layer layer, struct packet *packet);
/* Whether the payload of a parsed packet has framing of its own, and so is not part of a plain stream. */
bool packet_is_tunnel(const struct packet *packet);
