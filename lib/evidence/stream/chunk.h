/* The framing of a stream, shared by its writer and reader. formats/ks-format.5 is the specification. */
#pragma once

#include "base/units.h"

#define CHUNK_MAGIC "\x89KSE"
#define CHUNK_VERSION 1
#define CHUNK_LIMIT (8 * MIB)
#define STRING_RECORD 0

enum {
    TAG_PID = 1,
    TAG_TID = 2
};
enum {
    CHUNK_FIRST = 1,
    CHUNK_LAST = 2
};

/* As stored: the numbers are little-endian. */
struct chunk_header {
    char magic[4];
    uint8_t version, flags;
    uint16_t header_check;
    uint32_t size, sequence, previous, checksum;
};

uint16_t chunk_header_check(const struct chunk_header *header);
uint32_t chunk_checksum(const struct chunk_header *header, struct bytes payload);

static inline uint64_t zigzag(int64_t value)
{
    return (uint64_t)value << 1 ^ (uint64_t)(value >> 63);
}

static inline uint64_t unzigzag(uint64_t stored)
{
    return stored >> 1 ^ -(stored & 1);
}
