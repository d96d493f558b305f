/* A signature is a format's magic number, or the blank line that ends HTTP headers. */
#pragma once

#include "base/units.h"
#include "content/decode/decoders.h"

#define BLANK_LINE "\r\n\r\n"
#define BLANK_LINE_SIZE 4

/* How many bytes are looked at in order to recognise a signature. */
#define SIGNATURE_SIZE DETECTION_SIZE

static inline bool has_magic(struct bytes here, struct bytes magic)
{
    return magic.size && here.size > magic.size && memcmp(here.data, magic.data, magic.size) == 0;
}

/* Returns the first offset in `data` from `start` on at which a signature begins, or `end` if none does
 * before. */
size_t signature_find(struct bytes data, size_t start, size_t end);
