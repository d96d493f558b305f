/*
 * Extracts the payloads of WebSocket frames (RFC 6455), which a client masks with a new key for each frame.
 */
#include "content/decode/step.h"
#include "content/decode/websocket_frame.h"

/*
 * RFC 7692 removes these bytes from each compressed message. With them, the messages form one deflate stream.
 */
static const char deflate_tail[] = {0, 0, -1, -1};

struct websocket_frame {
    uint8_t header[WEBSOCKET_HEADER_LIMIT];
    size_t header_size;
    uint64_t size, done;
    bool compressed;
};

static bool has_header(const struct websocket_frame *frame)
{
    return frame->header_size >= WEBSOCKET_FIXED_SIZE &&
           frame->header_size == websocket_header_size(frame->header);
}

static void begin_payload(struct websocket_frame *frame)
{
    frame->done = 0;
    frame->size = websocket_payload_size(frame->header);

    /* Only the first frame of a message has an opcode, and says whether the message is compressed. */
    if (frame->header[0] & WEBSOCKET_OPCODE && !(frame->header[0] & WEBSOCKET_CONTROL))
        frame->compressed = frame->header[0] & WEBSOCKET_RSV1;
}

static void end_payload(struct decoding *decoding, struct websocket_frame *frame)
{
    if (frame->compressed && (frame->header[0] & (WEBSOCKET_FIN | WEBSOCKET_CONTROL)) == WEBSOCKET_FIN) {
        memcpy(decoding->out, deflate_tail, sizeof(deflate_tail));
        decoding_advance(decoding, 0, sizeof(deflate_tail));
    }
    frame->header_size = 0;
}

enum step_status step_websocket(struct decoding *decoding)
{
    struct websocket_frame *frame = decoding_state(decoding, sizeof(*frame));
    while (decoding->in.size && decoding->room > sizeof(deflate_tail)) {
        uint8_t byte = (uint8_t)*decoding->in.data;
        if (!has_header(frame)) {
            frame->header[frame->header_size++] = byte;
            decoding_advance(decoding, 1, 0);
            if (has_header(frame))
                begin_payload(frame);
        } else {
            if (frame->header[1] & WEBSOCKET_MASKED)
                byte ^=
                    frame->header[frame->header_size - WEBSOCKET_KEY_SIZE + frame->done % WEBSOCKET_KEY_SIZE];
            *decoding->out = (char)byte;
            frame->done++;
            /* The payload of a control frame is no part of a message, and is dropped. */
            decoding_advance(decoding, 1, frame->header[0] & WEBSOCKET_CONTROL ? 0 : 1);
        }
        if (has_header(frame) && frame->done == frame->size)
            end_payload(decoding, frame);
    }
    return decoding->input_ended ? STEP_END : STEP_MORE;
}
