/* Finds the IP packet in a frame, behind its tags, labels and tunnels. */
#pragma once

#include "content/net/packet.h"

/* The header that a frame begins with. */
enum link_layer {
    LINK_ETHERNET,
    LINK_COOKED,
    LINK_COOKED_V2,
    LINK_LOOPBACK, /* BSD's */
    LINK_RAW,
};

enum frame_content {
    FRAME_IP,
    FRAME_CONTROL, /* ARP or the like, with no room for anything else */
    FRAME_UNKNOWN,
};

/* Takes a packet whose data and length are those of a frame. For FRAME_IP they become the innermost IP
 * packet's, which may be malformed. */
enum frame_content link_unwrap(enum link_layer layer, struct packet *packet);
/* Whether a parsed packet's payload has framing of its own, so that it is no piece of a plain stream. */
bool packet_is_tunnel(const struct packet *packet);
