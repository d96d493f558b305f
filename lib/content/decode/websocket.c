/* The payloads of WebSocket frames (RFC 6455), which a client masks with a new key for each frame. */
#include "content/decode/decoders.h"

#define FINAL_BIT 0x80
#define COMPRESSED_BIT 0x40
#define CONTROL_BIT 0x08
#define OPCODE_BITS 0x0f
#define MASKED_BIT 0x80
#define LENGTH_BITS 0x7f
#define LENGTH_IN_2_BYTES 126
#define LENGTH_IN_8_BYTES 127
#define MASK_SIZE 4

/* RFC 7692 leaves this off the end of each compressed message. With it, the messages are one deflate stream.
 */
static const char deflate_tail[] = {0, 0, -1, -1};

struct frame {
    uint8_t header[2 + 8 + MASK_SIZE];
    size_t header_size;
    uint64_t size, done;
    bool compressed;
};

static size_t length_size(const struct frame *frame)
{
    switch (frame->header[1] & LENGTH_BITS) {
    case LENGTH_IN_2_BYTES:
        return 2;
    case LENGTH_IN_8_BYTES:
        return 8;
    default:
        return 0;
    }
}

static bool has_header(const struct frame *frame)
{
    return frame->header_size >= 2 &&
           frame->header_size == 2 + length_size(frame) + (frame->header[1] & MASKED_BIT ? MASK_SIZE : 0);
}

static void begin_payload(struct frame *frame)
{
    frame->done = 0;
    frame->size = length_size(frame) ? 0 : frame->header[1] & LENGTH_BITS;
    for (size_t i = 0; i < length_size(frame); i++)
        frame->size = frame->size << 8 | frame->header[2 + i];

    /* Only the first frame of a message has an opcode, and says whether the message is compressed. */
    if (frame->header[0] & OPCODE_BITS && !(frame->header[0] & CONTROL_BIT))
        frame->compressed = frame->header[0] & COMPRESSED_BIT;
}

static void end_payload(struct decoding *decoding, struct frame *frame)
{
    if (frame->compressed && (frame->header[0] & (FINAL_BIT | CONTROL_BIT)) == FINAL_BIT) {
        memcpy(decoding->out, deflate_tail, sizeof(deflate_tail));
        decoding_advance(decoding, 0, sizeof(deflate_tail));
    }
    frame->header_size = 0;
}

int step_websocket(struct decoding *decoding)
{
    struct frame *frame = decoding->state = decoding->state ?: NEW(struct frame);
    while (decoding->in.size && decoding->room > sizeof(deflate_tail)) {
        uint8_t byte = (uint8_t)*decoding->in.data;
        if (!has_header(frame)) {
            frame->header[frame->header_size++] = byte;
            decoding_advance(decoding, 1, 0);
            if (has_header(frame))
                begin_payload(frame);
        } else {
            if (frame->header[1] & MASKED_BIT)
                byte ^= frame->header[frame->header_size - MASK_SIZE + frame->done % MASK_SIZE];
            *decoding->out = (char)byte;
            frame->done++;
            decoding_advance(decoding, 1, !(frame->header[0] & CONTROL_BIT));
        }
        if (has_header(frame) && frame->done == frame->size)
            end_payload(decoding, frame);
    }
    return decoding->input_ended ? STEP_END : STEP_MORE;
}
