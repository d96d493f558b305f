/* Encodings that wrap one stream of bytes, each undone by its own library and in bounded memory. */
#pragma once

#include "stream/source.h"

struct decoding;

struct encoding {
    const char *name;
    /* How a stream commonly begins; the first `magic_size` bytes of it always. Empty if `detect` decides. */
    struct bytes opening;
    size_t magic_size;
    bool compresses;
    bool (*detect)(struct bytes head);
    /* Moves some input to the output: 1 at the stream's end, 0 for more, -1 if it is corrupt. */
    int (*step)(struct decoding *decoding);
    void (*end)(struct decoding *decoding);
};

/* Ends with an entry that has no name. */
extern const struct encoding encodings[];

#define DETECTION_SIZE 1024

const struct encoding *encoding_detect(struct bytes head);
const struct encoding *encoding_named(const char *name);
/* Borrows `inner`. Streams of one encoding that follow each other decode as one. */
struct source *decoder_open(const struct encoding *encoding, struct source *inner);

struct decoding {
    struct bytes in;
    char *out;
    size_t room;
    bool input_ended;
    void *state; /* NULL before the first step */
};

static inline void decoding_advance(struct decoding *decoding, size_t read, size_t written)
{
    decoding->in = (struct bytes){decoding->in.data + read, decoding->in.size - read};
    decoding->out += written;
    decoding->room -= written;
}

/* armour.c */
bool detect_base64(struct bytes head), detect_armour(struct bytes head), detect_hex(struct bytes head);
int step_base64(struct decoding *decoding), step_armour(struct decoding *decoding),
    step_hex(struct decoding *decoding);
int step_chunked(struct decoding *decoding);
/* The value of a base64 digit of either alphabet, or -1. */
int base64_value(char c);
