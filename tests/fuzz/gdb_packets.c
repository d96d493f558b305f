/*
 * What gdb sends to a replay. The input's first byte chooses the sizes of the pieces in which the rest
 * arrives. The packets and the interrupts must be those that a plain state machine finds, and no reader of
 * fields may pass the end of a packet.
 */
#include "tests/fuzz/fuzz.h"

#include <sys/socket.h>

#include "collect/record/gdb/packets.h"

/* A socket takes only so many messages before its writer has to wait. */
#define PIECE_LIMIT 32

enum place {
    BETWEEN_PACKETS,
    IN_TEXT,
    AT_FIRST_DIGIT,
    AT_SECOND_DIGIT,
};

/* Appends the text of each whole packet with a '#', which none can hold. Returns whether it saw a Ctrl-C. */
static bool split_plainly(struct bytes input, struct buf *texts)
{
    enum place place = BETWEEN_PACKETS;
    size_t whole = 0;
    bool interrupts = false;

    for (size_t i = 0; i < input.size; i++) {
        char byte = input.data[i];

        if (place == BETWEEN_PACKETS) {
            interrupts |= byte == '\003';
            place = byte == '$' ? IN_TEXT : BETWEEN_PACKETS;
        } else if (place == IN_TEXT) {
            buf_char(texts, byte);
            place = byte == '#' ? AT_FIRST_DIGIT : IN_TEXT;
        } else if (place == AT_FIRST_DIGIT) {
            place = AT_SECOND_DIGIT;
        } else {
            whole = texts->size;
            place = BETWEEN_PACKETS;
        }
    }
    texts->size = whole;
    return interrupts;
}

/* Each message of this kind of socket is read by itself. */
static int socket_with(struct bytes input)
{
    int ends[2];

    CHECK(socketpair(AF_UNIX, SOCK_SEQPACKET, 0, ends) == 0);
    for (size_t at = 0, count = 1, length; at < input.size; at += length, count++) {
        length = count < PIECE_LIMIT ? 1 + draw(1 + input.size / PIECE_LIMIT) : input.size;
        length = MIN(length, input.size - at);
        CHECK(send(ends[1], input.data + at, length, MSG_DONTWAIT) == (ssize_t)length);
    }
    close(ends[1]);
    return ends[0];
}

/* The copy has no spare room, so the sanitizer sees a read past its end. */
static void read_fields(const char *packet)
{
    AUTO_FREE char *copy = xstrdup(packet);
    const char *end = copy + strlen(copy);

    for (const char *text = copy; text < end; text++) {
        AUTO(buf) struct buf decoded = {0};
        AUTO(buf) struct buf encoded = {0};
        const char *digits = text;

        packet_take_bytes(&text, &decoded);
        buf_hex(&encoded, buf_bytes(&decoded));
        CHECK(encoded.size == (size_t)(text - digits) &&
              strncasecmp(buf_text(&encoded), digits, encoded.size) == 0);

        CHECK(signal_from_gdb(packet_take_number(&text)) < NSIG);
        CHECK(text <= end);
    }
}

int LLVMFuzzerTestOneInput(const char *data, size_t size)
{
    if (size < 1 || size > PACKET_SIZE_LIMIT)
        return 0;

    struct bytes input = {data + 1, size - 1};
    AUTO(buf) struct buf expected = {0};
    AUTO(buf) struct buf found = {0};
    AUTO(buf) struct buf packet = {0};

    draw_from((uint8_t)data[0]);
    AUTO_CLOSE int socket = socket_with(input);
    struct gdb_connection connection = {.socket = socket};
    while (packet_receive(&connection, &packet)) {
        read_fields(buf_text(&packet));
        buf_add(&found, buf_text(&packet), packet.size);
        buf_char(&found, '#');
    }
    buf_cleanup(&connection.received);

    CHECK(split_plainly(input, &expected) == connection.interrupts);
    CHECK(found.size == expected.size && memcmp(buf_text(&found), buf_text(&expected), found.size) == 0);
    return 0;
}
