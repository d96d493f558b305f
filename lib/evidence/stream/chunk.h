/*
 * The stored form of a stream, shared by its writer and reader. formats/ks-format.5 is the specification.
 *
 * A stream is a sequence of chunks, each a `struct chunk_header` and a payload of records. A record is a
 * string for the chunk's string table, or an event. An event is its type, its time as a difference from the
 * previous event, and its fields, each a key and a value much as in Protocol Buffers. The string table and
 * the time start afresh in every chunk, so damage costs only the chunk that it is in.
 */
#pragma once

#include "base/units.h"
#include "evidence/stream/event.h"

#define CHUNK_MAGIC "\x89KSE"
#define CHUNK_VERSION 1
#define CHUNK_LIMIT (8 * MIB)
#define STRING_RECORD 0 /* the type of a record that adds a string to the table */

/* The tags of the fields that every event has. The schema's fields begin at FIRST_FIELD_TAG. */
enum {
    TAG_PID = 1,
    TAG_TID = 2
};

/* The bits of chunk_header.flags. */
enum {
    CHUNK_FIRST = 1,
    CHUNK_LAST = 2
};

/* As stored: the numbers are little-endian. */
struct chunk_header {
    char magic[4];
    uint8_t version, flags;
    uint16_t header_check; /* covers the next three fields, so that a false header is rejected cheaply */
    uint32_t size;         /* of the payload */
    uint32_t sequence;
    uint32_t previous; /* the checksum of the chunk before */
    uint32_t checksum; /* covers the rest of the header and the payload */
};

uint16_t chunk_header_check(const struct chunk_header *header);
uint32_t chunk_checksum(const struct chunk_header *header, struct bytes payload);

/* A field's key has its wire type in the low bits, and its tag above them. */
#define WIRE_BITS 2

static inline uint64_t field_key(uint64_t tag, enum wire wire)
{
    return tag << WIRE_BITS | wire;
}

static inline uint64_t key_tag(uint64_t key)
{
    return key >> WIRE_BITS;
}

static inline enum wire key_wire(uint64_t key)
{
    return (enum wire)(key & ((1U << WIRE_BITS) - 1));
}

/* Maps 0, -1, 1, -2... to 0, 1, 2, 3..., so that a small negative number makes a short varint. */
static inline uint64_t zigzag(int64_t value)
{
    return (uint64_t)value << 1 ^ (uint64_t)(value >> 63);
}

static inline uint64_t unzigzag(uint64_t stored)
{
    return stored >> 1 ^ -(stored & 1);
}
