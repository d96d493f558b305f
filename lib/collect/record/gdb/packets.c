/* A packet is "$TEXT#CC". The socket loses nothing, so the checksums that arrive are not checked. */
#include "collect/record/gdb/packets.h"

#include <ctype.h>
#include <errno.h>
#include <signal.h>
#include <sys/socket.h>

#define CHECKSUM_DIGITS 2
#define FRAME_SIZE (2 + CHECKSUM_DIGITS)
#define INTERRUPT_BYTE '\003'
#define ESCAPE '}'
#define ESCAPE_MASK 0x20

/* From include/gdb/signals.h in gdb's source. The real-time signals from 33 to 63 are in order. */
#define FIRST_ORDERED_SIGNAL 33
#define LAST_ORDERED_SIGNAL 63
#define GDB_SIGNAL_REALTIME_33 45
#define GDB_SIGNAL_UNKNOWN 143

static const uint8_t gdb_signals[NSIG] = {
    [SIGHUP] = 1,   [SIGINT] = 2,     [SIGQUIT] = 3,  [SIGILL] = 4,    [SIGTRAP] = 5,  [SIGABRT] = 6,
    [SIGFPE] = 8,   [SIGKILL] = 9,    [SIGBUS] = 10,  [SIGSEGV] = 11,  [SIGSYS] = 12,  [SIGPIPE] = 13,
    [SIGALRM] = 14, [SIGTERM] = 15,   [SIGURG] = 16,  [SIGSTOP] = 17,  [SIGTSTP] = 18, [SIGCONT] = 19,
    [SIGCHLD] = 20, [SIGTTIN] = 21,   [SIGTTOU] = 22, [SIGIO] = 23,    [SIGXCPU] = 24, [SIGXFSZ] = 25,
    [SIGPROF] = 27, [SIGVTALRM] = 26, [SIGUSR1] = 30, [SIGWINCH] = 28, [SIGUSR2] = 31, [SIGPWR] = 32,
    [32] = 77,      [64] = 78,
};

unsigned signal_to_gdb(int signal)
{
    if (signal >= FIRST_ORDERED_SIGNAL && signal <= LAST_ORDERED_SIGNAL)
        return (unsigned)(signal - FIRST_ORDERED_SIGNAL + GDB_SIGNAL_REALTIME_33);
    return signal ? gdb_signals[signal] ?: GDB_SIGNAL_UNKNOWN : 0;
}

int signal_from_gdb(uint64_t number)
{
    for (int signal = 1; signal < NSIG; signal++)
        if (signal_to_gdb(signal) == number)
            return signal;
    return 0;
}

static void send_all(const struct gdb_connection *connection, struct bytes data)
{
    for (size_t done = 0; done < data.size;) {
        ssize_t sent = send(connection->socket, data.data + done, data.size - done, MSG_NOSIGNAL);

        if (sent < 0 && errno != EINTR)
            return;
        done += (size_t)MAX(sent, 0);
    }
}

/* Returns false if gdb has gone. */
static bool receive_more(struct gdb_connection *connection, int flags)
{
    struct buf *received = &connection->received;
    ssize_t size =
        recv(connection->socket, buf_reserve(received, PACKET_SIZE_LIMIT), PACKET_SIZE_LIMIT, flags);

    received->size += (size_t)MAX(size, 0);
    return size > 0 || (size < 0 && (errno == EINTR || errno == EAGAIN));
}

/* Between packets there are acknowledgements and interrupts. */
static void skip_to_packet(struct gdb_connection *connection)
{
    struct buf *received = &connection->received;
    size_t count = 0;

    for (; count < received->size && received->data[count] != '$'; count++)
        connection->interrupts |= received->data[count] == INTERRUPT_BYTE;
    if (count)
        buf_drop(received, count);
}

bool packet_receive(struct gdb_connection *connection, struct buf *packet)
{
    struct buf *received = &connection->received;

    for (;;) {
        skip_to_packet(connection);

        const char *end = received->size ? memchr(received->data, '#', received->size) : NULL;
        size_t size = end ? (size_t)(end - received->data) - 1 : received->size;
        if (size > PACKET_SIZE_LIMIT + FRAME_SIZE)
            return false;

        if (end && size + FRAME_SIZE <= received->size) {
            packet->size = 0;
            buf_add(packet, received->data + 1, size);
            buf_drop(received, size + FRAME_SIZE);
            if (connection->acknowledges)
                send_all(connection, bytes_of("+"));
            return true;
        }
        if (!receive_more(connection, 0))
            return false;
    }
}

void packet_send(const struct gdb_connection *connection, struct bytes text)
{
    AUTO(buf) struct buf frame = {0};
    uint8_t checksum = 0;

    for (size_t i = 0; i < text.size; i++)
        checksum += (uint8_t)text.data[i];
    buf_char(&frame, '$');
    buf_add(&frame, text.data, text.size);
    buf_printf(&frame, "#%02x", checksum);
    send_all(connection, buf_bytes(&frame));
}

bool packet_poll(struct gdb_connection *connection)
{
    if (connection->received.size > PACKET_SIZE_LIMIT || !receive_more(connection, MSG_DONTWAIT))
        return false;
    skip_to_packet(connection);
    return true;
}

bool packet_take(const char **text, const char *prefix)
{
    if (!starts_with(*text, prefix))
        return false;
    *text += strlen(prefix);
    return true;
}

uint64_t packet_take_number(const char **text)
{
    char *end;
    uint64_t number = strtoull(*text, &end, 16);

    *text = *end && strchr(",:;", *end) ? end + 1 : end;
    return number;
}

void packet_take_bytes(const char **text, struct buf *out)
{
    for (; isxdigit((unsigned char)(*text)[0]) && isxdigit((unsigned char)(*text)[1]); *text += 2)
        buf_char(out, (char)strtoul((char[]){(*text)[0], (*text)[1], '\0'}, NULL, 16));
}

void packet_add_binary(struct buf *out, struct bytes data)
{
    for (size_t i = 0; i < data.size; i++) {
        char byte = data.data[i];

        if (byte == '$' || byte == '#' || byte == '*' || byte == ESCAPE) {
            buf_char(out, ESCAPE);
            byte ^= ESCAPE_MASK;
        }
        buf_char(out, byte);
    }
}
