/*
 * Finds the files of an original that are shorter than a piece, such as tokens and passwords. Such a file is
 * a needle, and is searched for as a whole.
 */
#pragma once

#include "content/match/original.h"

/* A file is short if it has less than a piece, not counting a line end of up to this many bytes. */
#define SHORT_FILE_SLACK 2

struct needle {
    uint64_t offset, size; /* in the original */
    const char *name;      /* of its file */
    bool weak;             /* it is so short or so plain that finding it shows nothing */
    bool varied;           /* a decompressor is unlikely to make it of random bytes */
};

struct needles;

/* NULL if no file is shorter than `piece`. */
struct needles *needles_new(struct original *original, uint64_t piece);
/* The length of the shortest needle that has at least `least` bytes, or UINT64_MAX. */
uint64_t needles_shortest(const struct needles *needles, uint64_t least);
/* Reports each needle that begins within the first `starts` bytes of `data`. */
void needles_scan(const struct needles *needles, struct bytes data, size_t starts,
                  void (*found)(void *context, const struct needle *needle), void *context);
void needles_free(struct needles *needles);
