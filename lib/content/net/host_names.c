#include "content/net/names.h"

#include <ctype.h>

#include "content/net/packet.h"

enum {
    DNS_A = 1,
    DNS_AAAA = 28,
    DNS_NAME_LIMIT = 255
};
enum {
    TLS_HANDSHAKE = 22,
    TLS_CLIENT_HELLO = 1,
    TLS_SERVER_NAME = 0
};

static void add_lower(struct buf *out, struct bytes text)
{
    for (size_t i = 0; i < text.size; i++)
        buf_char(out, (char)(text.data[i] ? tolower((uint8_t)text.data[i]) : '?'));
}

/* A pointer ends a name. It is not followed: only the question's name is wanted, and that comes first. */
static void take_name(struct wire_reader *reader, struct buf *name)
{
    for (uint32_t size; (size = wire_number(reader, 1));) {
        if (size >= 0xc0) {
            wire_take(reader, 1);
            return;
        }
        struct bytes label = wire_take(reader, size);
        if (name && name->size)
            buf_char(name, '.');
        if (name)
            add_lower(name, label);
        reader->failed |= name && name->size > DNS_NAME_LIMIT;
    }
}

bool dns_parse_answer(struct bytes message, struct buf *name, struct buf *addresses)
{
    struct wire_reader reader = {message};
    uint32_t flags = wire_number(&reader, 4) & 0xffff, questions = wire_number(&reader, 2),
             answers = wire_number(&reader, 2);
    if ((flags & 0xf80f) != 0x8000 || questions != 1) /* a response to a plain query, without an error */
        return false;
    wire_take(&reader, 4);
    take_name(&reader, name);
    wire_take(&reader, 4);
    while (answers-- && !reader.failed) {
        take_name(&reader, NULL);
        uint32_t type = wire_number(&reader, 2);
        wire_take(&reader, 6);
        struct bytes data = wire_take(&reader, wire_number(&reader, 2));
        if ((type == DNS_A && data.size == 4) || (type == DNS_AAAA && data.size == 16))
            buf_item(addresses, show_ip(address_of(type == DNS_A ? AF_INET : AF_INET6, data.data, 0)).text);
    }
    return name->size && addresses->size;
}

static bool is_tls_hello(struct bytes start)
{
    return start.size >= 6 && start.data[0] == TLS_HANDSHAKE && start.data[1] == 3 &&
           (uint8_t)start.data[2] <= 4 &&
           (start.data[5] == TLS_CLIENT_HELLO || start.data[5] == TLS_CLIENT_HELLO + 1);
}

bool stream_is_encrypted(struct bytes start)
{
    return is_tls_hello(start) || (start.size >= 6 && memcmp(start.data, "SSH-2.", 6) == 0);
}

void tls_server_name(struct bytes start, struct buf *name)
{
    struct wire_reader hello = {start};
    if (!is_tls_hello(start) || start.data[5] != TLS_CLIENT_HELLO)
        return;
    wire_take(&hello, 5 + 4 + 2 + 32);         /* record header, handshake header, version, random */
    wire_take(&hello, wire_number(&hello, 1)); /* session */
    wire_take(&hello, wire_number(&hello, 2)); /* ciphers */
    wire_take(&hello, wire_number(&hello, 1)); /* compression methods */
    wire_take(&hello, 2);
    while (!hello.failed) {
        uint32_t type = wire_number(&hello, 2);
        struct wire_reader extension = {wire_take(&hello, wire_number(&hello, 2))};
        if (type == TLS_SERVER_NAME) {
            wire_take(&extension, 3);
            add_lower(name, wire_take(&extension, wire_number(&extension, 2)));
            return;
        }
    }
}
