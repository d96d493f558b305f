/* The interface that each decoder implements, and the decoders that we write ourselves. */
#pragma once

#include "base/buf.h"

/* A step is given at least this much input, unless the input ends first. */
#define DECODER_LOOKAHEAD 16

enum step_status {
    /*
     * The data may be valid, and the failure is no sign that it only resembles the format: memory was
     * refused, or a header whose checksum holds names a feature that we lack.
     */
    STEP_UNTRIED = -3,
    STEP_UNSUPPORTED = -2, /* the data needs a feature that we lack, unless it only resembles the format */
    STEP_CORRUPT = -1,
    STEP_MORE = 0,
    STEP_END = 1,
};

struct decoding {
    struct bytes in;
    char *out;
    size_t room; /* at `out` */
    bool input_ended;
    bool is_trial;    /* `out` is never emptied, so no more than the first `room` bytes are decoded */
    bool flushed;     /* a flush marker has been decoded, which other data does not have by chance */
    uint64_t written; /* since the stream began */
    size_t wanted;    /* how much input the library has asked for next, if it says so */
    void *state;      /* the decoder's own; NULL before the first step */
};

/* Decodes some of `in` to `out`, and calls decoding_advance() for what it read and wrote. */
typedef enum step_status decode_step(struct decoding *decoding);

static inline void decoding_advance(struct decoding *decoding, size_t read, size_t written)
{
    decoding->in = (struct bytes){decoding->in.data + read, decoding->in.size - read};
    decoding->out += written;
    decoding->room -= written;
    decoding->written += written;
}

/* Returns `state`, which the first call allocates as `size` zero bytes. */
static inline void *decoding_state(struct decoding *decoding, size_t size)
{
    if (!decoding->state)
        decoding->state = xcalloc(1, size);
    return decoding->state;
}

/* armour.c */
decode_step step_base64, step_base32, step_hex, step_armour, step_chunked;
bool detect_base64(struct bytes head);
bool detect_base32(struct bytes head);
bool detect_hex(struct bytes head);
bool detect_armour(struct bytes head);

/* The bits in one digit. */
#define BASE64_BITS 6
#define BASE32_BITS 5
#define HEX_BITS 4

/* These return the value of a digit, or -1. Base64 may use the standard or the URL-safe alphabet. */
int base64_value(char c);
int base32_value(char c);
int hex_value(char c);

/* escapes.c */
decode_step step_json, step_url, step_xml, step_any_escape;
/* Whether step_any_escape() may take this byte for the start of an escape. */
bool may_begin_any_escape(char c);
/*
 * Copies bytes in which step_any_escape() finds no escape, whatever follows `in`. Stops at the first in which
 * it may, or after `room`, and returns the count.
 */
size_t copy_until_any_escape(struct bytes in, char *out, size_t room);

/* websocket.c */
decode_step step_websocket;
