/* The framing and the encodings of gdb's remote serial protocol. */
#pragma once

#include "base/buf.h"
#include "base/units.h"

/* The most that gdb may send in a packet, and the most data that a reply carries. */
#define PACKET_SIZE_LIMIT (32 * KIB)

struct gdb_connection {
    int socket;
    bool acknowledges; /* until gdb turns that off */
    bool interrupts;   /* it has sent a Ctrl-C, which the stub has yet to report */
    struct buf received;
};

/* Waits for a packet, and puts its text in `packet`. Returns false if gdb has gone, or has sent too much. */
bool packet_receive(struct gdb_connection *connection, struct buf *packet);
void packet_send(const struct gdb_connection *connection, struct bytes text);

/* Looks for a Ctrl-C, without waiting. Returns false if gdb has gone. */
bool packet_poll(struct gdb_connection *connection);

/* Each of these moves `*text` past what it has read. */

bool packet_take(const char **text, const char *prefix);
/* A hexadecimal number, and the comma, colon or semicolon after it. */
uint64_t packet_take_number(const char **text);
/* Pairs of hexadecimal digits. */
void packet_take_bytes(const char **text, struct buf *out);

/* Appends data with the protocol's escapes. */
void packet_add_binary(struct buf *out, struct bytes data);

/* The protocol has signal numbers of its own. The second returns 0 for one that Linux lacks. */
unsigned signal_to_gdb(int signal);
int signal_from_gdb(uint64_t number);
