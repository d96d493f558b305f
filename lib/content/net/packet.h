/* Parses the IP, TCP and UDP headers of a packet. */
#pragma once

#include "base/address.h"
#include "base/buf.h"

#define IP_VERSION_4 4
#define IP_VERSION_6 6

struct packet {
    int64_t time;
    uint32_t pid;
    bool incoming;
    struct bytes data;   /* the captured bytes, from the IP header on */
    size_t length;       /* on the wire, which may be more */
    const char *command; /* may be NULL */
    bool unconfirmed;    /* more of its sender's data may have been acknowledged than packets have shown */

    /* Filled in by packet_parse(). */
    uint8_t protocol;
    uint8_t flags; /* TH_SYN and the like, from <netinet/tcp.h> */
    bool fragment;
    struct address source, destination;
    uint32_t sequence, acknowledgement;
    size_t header_size, payload_length;
    struct bytes payload; /* the captured part of `payload_length` */
};

/* False if it is malformed, or was cut inside its headers. */
bool packet_parse(struct packet *packet);
/* The version field of the IP header at the start of `data`, or 0 if there are no bytes. */
int ip_version(struct bytes data);
const char *ip_protocol_name(uint8_t protocol);

/* Big-endian fields, read with their bounds checked. Once `failed` is set, every read gives zero. */
struct wire_reader {
    struct bytes rest;
    bool failed;
};

struct bytes wire_take(struct wire_reader *reader, size_t size);
/* Copies a header of `size` bytes as it is, in network byte order. */
void wire_copy(struct wire_reader *reader, void *header, size_t size);
uint32_t wire_number(struct wire_reader *reader, size_t size);
