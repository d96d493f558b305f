/*
 * The header of a WebSocket frame (RFC 6455, section 5.2): two fixed bytes, then an extended length of 0, 2
 * or 8 bytes, then the masking key if there is one.
 */
#pragma once

#include <stddef.h>
#include <stdint.h>

/* The first byte. */
#define WEBSOCKET_FIN 0x80
#define WEBSOCKET_RSV1 0x40 /* the message is compressed (RFC 7692) */
#define WEBSOCKET_OPCODE 0x0f
#define WEBSOCKET_CONTROL 0x08 /* set in the opcodes of close, ping and pong */

/* The second byte. The two highest lengths say that an extended length follows. */
#define WEBSOCKET_MASKED 0x80
#define WEBSOCKET_LENGTH 0x7f
#define WEBSOCKET_LENGTH_16 126
#define WEBSOCKET_LENGTH_64 127

#define WEBSOCKET_FIXED_SIZE 2
#define WEBSOCKET_KEY_SIZE 4
#define WEBSOCKET_HEADER_LIMIT (WEBSOCKET_FIXED_SIZE + sizeof(uint64_t) + WEBSOCKET_KEY_SIZE)

/* Reads only the fixed bytes. */
static inline size_t websocket_key_offset(const uint8_t *header)
{
    switch (header[1] & WEBSOCKET_LENGTH) {
    case WEBSOCKET_LENGTH_16:
        return WEBSOCKET_FIXED_SIZE + sizeof(uint16_t);
    case WEBSOCKET_LENGTH_64:
        return WEBSOCKET_FIXED_SIZE + sizeof(uint64_t);
    default:
        return WEBSOCKET_FIXED_SIZE;
    }
}

/* Reads only the fixed bytes. */
static inline size_t websocket_header_size(const uint8_t *header)
{
    return websocket_key_offset(header) + (header[1] & WEBSOCKET_MASKED ? WEBSOCKET_KEY_SIZE : 0);
}

static inline uint64_t websocket_payload_size(const uint8_t *header)
{
    size_t end = websocket_key_offset(header);
    if (end == WEBSOCKET_FIXED_SIZE)
        return header[1] & WEBSOCKET_LENGTH;

    uint64_t size = 0;
    for (size_t i = WEBSOCKET_FIXED_SIZE; i < end; i++)
        size = size << 8 | header[i];
    return size;
}
