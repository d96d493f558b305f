/* Encodings that wrap one stream of bytes, each undone by its own library and in bounded memory. */
#pragma once

#include "evidence/stream/source.h"

struct archive;
struct decoding;

enum step {
    STEP_UNSUPPORTED = -2, /* the data may be sound, but needs a feature or more memory than we have */
    STEP_CORRUPT = -1,
    STEP_MORE = 0,
    STEP_END = 1,
};

struct encoding {
    const char *name;
    /* How a stream commonly begins; the first `magic_size` bytes of it always. Empty if `detect` decides. */
    struct bytes opening;
    size_t magic_size;
    bool compresses;
    /* It has no mark, and is tried where something else suggests it, if `detect` does not rule it out. */
    bool unmarked;
    /* It has so little redundancy that random bytes sometimes decode for hundreds of kilobytes. */
    bool accepts_noise;
    bool (*detect)(struct bytes head);
    /* Moves some input to the output, and returns an `enum step`. NULL for a format that we can only name. */
    int (*step)(struct decoding *decoding);
    void (*end)(struct decoding *decoding);
    /* In place of `step`, this enables one of libarchive's filters. */
    int (*filter)(struct archive *archive);
};

/* Ends with an entry that has no name. */
extern const struct encoding encodings[];

#define DETECTION_SIZE 1024
#define TRIAL_SIZE 2048
/* A step is given at least this much input, if there is that much left. */
#define DECODER_LOOKAHEAD 16

const struct encoding *encoding_detect(struct bytes head);
/* Finds a compressed format that has no mark by decoding `head`. It may come after a short header. */
const struct encoding *encoding_try(struct bytes head, size_t *header_size);
const struct encoding *encoding_named(const char *name);
/* Borrows `inner`. Streams of one encoding that follow each other decode as one. */
struct source *decoder_open(const struct encoding *encoding, struct source *inner);
/* Whether a decoder's problem is a limit of ours, as opposed to damage in the data. */
bool decoder_gave_up(struct source *decoder);

struct decoding {
    struct bytes in;
    char *out;
    size_t room;
    bool input_ended;
    uint64_t written; /* since the stream began */
    void *state;      /* NULL before the first step */
};

static inline void decoding_advance(struct decoding *decoding, size_t read, size_t written)
{
    decoding->in = (struct bytes){decoding->in.data + read, decoding->in.size - read};
    decoding->out += written;
    decoding->room -= written;
    decoding->written += written;
}

/* armour.c */
bool detect_base64(struct bytes head), detect_armour(struct bytes head), detect_hex(struct bytes head);
int step_base64(struct decoding *decoding), step_armour(struct decoding *decoding),
    step_hex(struct decoding *decoding);
int step_chunked(struct decoding *decoding);
bool detect_base32(struct bytes head);
int step_base32(struct decoding *decoding);
/* The value of a digit, or -1. Base64 has either alphabet. */
int base64_value(char c), base32_value(char c), hex_value(char c);

/* escapes.c and websocket.c */
int step_json(struct decoding *decoding), step_url(struct decoding *decoding);
int step_xml(struct decoding *decoding), step_any_escape(struct decoding *decoding);
int step_websocket(struct decoding *decoding);
