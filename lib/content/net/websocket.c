/* Follows the frames of a live WebSocket stream, keeping their headers. decode/websocket.c removes them. */
#include "content/net/websocket.h"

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

/* Adds a byte to the header of the next frame, and zeroes it in the stream if it belongs to the key. */
static void take_header_byte(struct websocket *stream, char *byte)
{
    stream->header[stream->header_size++] = (uint8_t)*byte;
    if (stream->header_size < WEBSOCKET_FIXED_SIZE)
        return;

    size_t key_offset = websocket_key_offset(stream->header);
    if (stream->header_size > key_offset)
        *byte = 0;
    if (stream->header_size < websocket_header_size(stream->header))
        return;

    struct websocket frame = {.payload_size = websocket_payload_size(stream->header)};
    memcpy(frame.key, stream->header + key_offset, stream->header_size - key_offset);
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
