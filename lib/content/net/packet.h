/* The headers of an IP packet. */
#pragma once

#include "base/address.h"
#include "base/buf.h"

enum {
    TCP_FIN = 1,
    TCP_SYN = 2,
    TCP_RST = 4,
    TCP_PSH = 8,
    TCP_ACK = 16
};

struct packet {
    int64_t time;
    uint32_t pid;
    bool incoming;
    struct bytes data;   /* what was captured of it */
    size_t length;       /* of the whole */
    const char *command; /* may be NULL */

    /* Filled in by packet_parse(). */
    uint8_t protocol, flags;
    bool fragment;
    struct address source, destination;
    uint32_t sequence, acknowledgement;
    size_t header_size, payload_length;
    struct bytes payload; /* what was captured of it */
};

/* False if it is malformed, or was cut inside its headers. */
bool packet_parse(struct packet *packet);
const char *ip_protocol_name(uint8_t protocol);

/* Big-endian fields, read with their bounds checked. Once `failed` is set, every read gives zero. */
struct wire_reader {
    struct bytes rest;
    bool failed;
};

struct bytes wire_take(struct wire_reader *reader, size_t size);
uint32_t wire_number(struct wire_reader *reader, size_t size);
