/* Reads host names from DNS responses (RFC 1035) and from the SNI extension of TLS (RFC 6066). */
#include "content/net/host_names.h"

#include <arpa/nameser.h>
#include <ctype.h>

#include "content/net/packet.h"

/* The flags of a DNS header. */
#define DNS_RESPONSE 0x8000
#define DNS_OPCODE 0x7800
#define DNS_RCODE 0x000f

#define TLS_RECORD_HANDSHAKE 22
#define TLS_MAJOR_VERSION 3
#define TLS_LAST_MINOR_VERSION 4 /* TLS 1.3 */
#define TLS_CLIENT_HELLO 1
#define TLS_SERVER_HELLO 2
#define TLS_EXTENSION_SERVER_NAME 0
#define TLS_RANDOM_SIZE 32

#define SSH_BANNER "SSH-2."

/* Reads a length of `length_size` bytes, and then as many bytes as that says. */
static struct bytes take_vector(struct wire_reader *reader, size_t length_size)
{
    return wire_take(reader, wire_number(reader, length_size));
}

static void add_lower(struct buf *out, struct bytes text)
{
    for (size_t i = 0; i < text.size; i++)
        buf_char(out, (char)(text.data[i] ? tolower((uint8_t)text.data[i]) : '?'));
}

/* A pointer ends a name. It is not followed: only the question's name is wanted, and that comes first. */
static void take_name(struct wire_reader *reader, struct buf *name)
{
    for (uint32_t size; (size = wire_number(reader, 1));) {
        if (size >= NS_CMPRSFLGS) {
            wire_take(reader, 1);
            return;
        }

        struct bytes label = wire_take(reader, size);
        if (!name)
            continue;

        if (name->size)
            buf_char(name, '.');
        add_lower(name, label);
        reader->failed |= name->size > NS_MAXCDNAME;
    }
}

bool dns_parse_answer(struct bytes message, struct buf *name, struct buf *addresses)
{
    struct wire_reader reader = {.rest = message};
    wire_take(&reader, NS_INT16SZ); /* ID */
    uint32_t flags = wire_number(&reader, NS_INT16SZ);
    uint32_t questions = wire_number(&reader, NS_INT16SZ);
    uint32_t answers = wire_number(&reader, NS_INT16SZ);

    /* Only a response to a plain query, without an error, will do. */
    if ((flags & (DNS_RESPONSE | DNS_OPCODE | DNS_RCODE)) != DNS_RESPONSE || questions != 1)
        return false;

    wire_take(&reader, NS_INT16SZ + NS_INT16SZ); /* NSCOUNT and ARCOUNT */
    take_name(&reader, name);
    wire_take(&reader, NS_QFIXEDSZ);

    for (; answers && !reader.failed; answers--) {
        take_name(&reader, NULL);
        uint32_t type = wire_number(&reader, NS_INT16SZ);
        wire_take(&reader, NS_INT16SZ + NS_INT32SZ); /* CLASS and TTL */
        struct bytes data = take_vector(&reader, NS_INT16SZ);

        if (type == ns_t_a && data.size == NS_INADDRSZ)
            buf_item(addresses, show_ip(address_of(AF_INET, data.data, 0)).text);
        else if (type == ns_t_aaaa && data.size == NS_IN6ADDRSZ)
            buf_item(addresses, show_ip(address_of(AF_INET6, data.data, 0)).text);
    }
    return name->size && addresses->size;
}

/* Reads the header of a TLS record and returns the type of the handshake message in it, or 0. */
static uint32_t take_handshake_type(struct wire_reader *reader)
{
    uint32_t record_type = wire_number(reader, 1);
    uint32_t major = wire_number(reader, 1);
    uint32_t minor = wire_number(reader, 1);
    if (record_type != TLS_RECORD_HANDSHAKE || major != TLS_MAJOR_VERSION || minor > TLS_LAST_MINOR_VERSION)
        return 0;

    wire_take(reader, 2); /* length */
    return wire_number(reader, 1);
}

bool stream_is_encrypted(struct bytes start)
{
    uint32_t type = take_handshake_type(&(struct wire_reader){.rest = start});
    if (type == TLS_CLIENT_HELLO || type == TLS_SERVER_HELLO)
        return true;
    return start.size >= strlen(SSH_BANNER) && memcmp(start.data, SSH_BANNER, strlen(SSH_BANNER)) == 0;
}

void tls_server_name(struct bytes start, struct buf *name)
{
    struct wire_reader hello = {.rest = start};
    if (take_handshake_type(&hello) != TLS_CLIENT_HELLO)
        return;

    wire_take(&hello, 3); /* length */
    wire_take(&hello, 2); /* legacy_version */
    wire_take(&hello, TLS_RANDOM_SIZE);
    take_vector(&hello, 1); /* legacy_session_id */
    take_vector(&hello, 2); /* cipher_suites */
    take_vector(&hello, 1); /* legacy_compression_methods */
    wire_take(&hello, 2);   /* the length of all extensions */

    while (!hello.failed) {
        uint32_t type = wire_number(&hello, 2);
        struct wire_reader extension = {.rest = take_vector(&hello, 2)};
        if (type == TLS_EXTENSION_SERVER_NAME) {
            wire_take(&extension, 2); /* the length of server_name_list */
            wire_take(&extension, 1); /* name_type */
            add_lower(name, take_vector(&extension, 2));
            return;
        }
    }
}
