/* The table of encodings that wrap a single stream of bytes, and streaming decoders for them. */
#pragma once

#include "content/decode/step.h"
#include "evidence/stream/source.h"

struct archive;

struct encoding {
    const char *name;
    /* The usual first bytes of a stream, of which the first `magic_size` never vary. May be empty. */
    struct bytes prefix;
    size_t magic_size;
    bool compresses;
    /* It has no magic number, so it is used only by name or on trial. `detect` can then rule it out. */
    bool no_magic;
    /* It has so little redundancy that random bytes sometimes decode for hundreds of kilobytes. */
    bool accepts_noise;
    /* Its header is a few small integers, which other binary data has too. */
    bool resembles_numbers;
    bool (*detect)(struct bytes head);
    /* NULL, like `filter`, for a format that we can only name. */
    decode_step *step;
    /* Frees `decoding->state`. */
    void (*end)(struct decoding *decoding);
    /* In place of `step`, this enables one of libarchive's filters. */
    int (*filter)(struct archive *archive);
};

/* Ends with an entry that has no name. */
extern const struct encoding encodings[];

/* How many bytes encoding_detect() and encoding_try() look at. */
#define DETECTION_SIZE 1024
#define TRIAL_SIZE 2048
/* A trial that has met no error and has not expanded anything yet goes on this far, if `head` does. */
#define LONG_TRIAL_SIZE 32768

const struct encoding *encoding_detect(struct bytes head);
/*
 * Finds a compressed format without a magic number, by decoding `head` on trial. The stream may follow a
 * short header, whose size is stored in `*header_size` if one is found.
 */
const struct encoding *encoding_try(struct bytes head, size_t *header_size);
const struct encoding *encoding_named(const char *name);
/* Borrows `inner`. Streams of one encoding that follow each other decode as one. */
struct source *decoder_open(const struct encoding *encoding, struct source *inner);
/* Whether the stream has had a flush marker, as a sender writes after each message of a longer stream. */
bool decoder_saw_flush(struct source *decoder);
/* Whether a decoder's problem is a limit of ours, as opposed to damage in the data. */
bool decoder_gave_up(struct source *decoder);
/* Whether it gave up with STEP_UNTRIED, which counts even if the format was only guessed. */
bool decoder_left_untried(struct source *decoder);
