/* The reverse of packet_parse(), for traffic that was seen at a socket and not on a wire. */
#pragma once

#include "content/net/packet.h"

/* Sets `data` and `length` from the fields that packet_parse() would fill in. The bytes are kept in
 * `storage`. */
void packet_build(struct packet *packet, struct buf *storage);
