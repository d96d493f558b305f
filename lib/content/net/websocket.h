/*
 * Unmasks WebSocket traffic in place. A client masks each frame with a random key, which would hide both its
 * contents and its repeats.
 */
#pragma once

#include "base/buf.h"
#include "content/decode/websocket_frame.h"

enum websocket_upgrade {
    WEBSOCKET_NONE,
    WEBSOCKET_PLAIN,
    WEBSOCKET_COMPRESSED,
};

/* Where a client's stream is within a frame. Zeroed, it is before the first. */
struct websocket {
    uint8_t header[WEBSOCKET_HEADER_LIMIT], key[WEBSOCKET_KEY_SIZE];
    size_t header_size;
    uint64_t payload_size, done;
};

/* Whether these bytes from a server accept an upgrade to WebSocket, and of which kind. */
enum websocket_upgrade websocket_upgrade(struct bytes answer);
/* Rewrites the next bytes of a client's stream as if every key were zero. */
void websocket_unmask(struct websocket *stream, char *data, size_t size);
