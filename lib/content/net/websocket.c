#include "content/net/websocket.h"

/* The second byte of a frame. The two highest lengths say that a longer field follows. */
#define MASKED 0x80
#define LENGTH_BITS 0x7f
#define LENGTH_16 126
#define LENGTH_64 127

enum websocket_upgrade websocket_upgrade(struct bytes answer)
{
    static const char status[] = "HTTP/1.1 101 ";
    if (answer.size < strlen(status) || memcmp(answer.data, status, strlen(status)) != 0)
        return WEBSOCKET_NONE;

    AUTO_FREE char *head = xmemdup(answer.data, answer.size);
    if (!strcasestr(head, "websocket"))
        return WEBSOCKET_NONE;
    return strcasestr(head, "Sec-WebSocket-Extensions:") ? WEBSOCKET_COMPRESSED : WEBSOCKET_PLAIN;
}

static size_t length_field_size(const struct websocket *stream)
{
    int length = stream->header[1] & LENGTH_BITS;
    if (length == LENGTH_64)
        return sizeof(uint64_t);
    return length == LENGTH_16 ? sizeof(uint16_t) : 0;
}

static void take_header_byte(struct websocket *stream, char *byte)
{
    stream->header[stream->header_size++] = (uint8_t)*byte;
    if (stream->header_size < 2)
        return;

    size_t key_at = 2 + length_field_size(stream);
    size_t key_size = stream->header[1] & MASKED ? sizeof(stream->key) : 0;
    if (stream->header_size > key_at)
        *byte = 0;
    if (stream->header_size < key_at + key_size)
        return;

    struct websocket frame = {.payload_size = key_at == 2 ? stream->header[1] & LENGTH_BITS : 0};
    for (size_t i = 2; i < key_at; i++)
        frame.payload_size = frame.payload_size << 8 | stream->header[i];
    memcpy(frame.key, stream->header + key_at, key_size);
    *stream = frame;
}

void websocket_unmask(struct websocket *stream, char *data, size_t size)
{
    for (char *byte = data; byte < data + size; byte++) {
        if (stream->done < stream->payload_size)
            *byte = (char)(*byte ^ stream->key[stream->done++ % sizeof(stream->key)]);
        else
            take_header_byte(stream, byte);
    }
}
