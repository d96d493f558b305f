#include "judge/claims/peers.h"

#include <ctype.h>
#include <strings.h>

#include "base/address.h"
#include "base/error.h"
#include "base/glob.h"
#include "base/path.h"
#include "base/units.h"

#define DNS_PORT 53

struct pattern {
    enum {
        ANY_LOOPBACK,
        ANY_DNS,
        BY_PREFIX,
        BY_NAME
    } kind;
    struct address address; /* a port of 0 is any */
    unsigned bits;
    char host[256];
};

static int parse_prefix(const char *text, const char *slash, struct pattern *pattern)
{
    AUTO_FREE char *ip = xmemdup(text, (size_t)(slash - text));
    int64_t bits;
    if (!address_parse(ip, &pattern->address) || parse_number(slash + 1, &bits) < 0 ||
        bits > (strchr(ip, ':') ? 128 : 32))
        return fail("'%s' is not a network such as 10.0.0.0/8; a socket's path is written unix:PATH", text);
    pattern->bits = (unsigned)bits + (strchr(ip, ':') ? 0 : 96);
    return 0;
}

static int parse(const char *text, struct pattern *pattern)
{
    size_t length = strcspn(text, ":");
    int64_t port = 0;
    bool numeric = true;
    *pattern = (struct pattern){.kind = BY_PREFIX, .bits = 128};
    if (strchr(text, '/'))
        return parse_prefix(text, strchr(text, '/'), pattern);
    if (address_parse(text, &pattern->address))
        return 0;
    for (size_t i = 0; i < MIN(length, sizeof(pattern->host) - 1); i++) {
        pattern->host[i] = (char)tolower((uint8_t)text[i]);
        numeric &= !isalpha((uint8_t)text[i]);
    }
    bool loopback = streq(pattern->host, "loopback") || streq(pattern->host, "localhost"),
         dns = strcasecmp(text, "dns") == 0;
    if (numeric || strspn(pattern->host, "abcdefghijklmnopqrstuvwxyz0123456789.-_") != length ||
        (!text[length] && !loopback && !dns) ||
        (text[length] && (parse_number(text + length + 1, &port) < 0 || !port || port > UINT16_MAX)))
        return fail("'%s' is not an address; write IP:PORT, CIDR, HOST:PORT, unix:PATH, loopback or dns",
                    text);
    if (pattern->host[length - 1] == '.')
        pattern->host[length - 1] = '\0';
    pattern->kind = loopback ? ANY_LOOPBACK : dns ? ANY_DNS : BY_NAME;
    pattern->address.port = (uint16_t)port;
    return 0;
}

int peer_pattern_check(const char *pattern)
{
    return starts_with(pattern, UNIX_PREFIX) && pattern[strlen(UNIX_PREFIX)]
               ? 0
               : parse(pattern, &(struct pattern){0});
}

static bool shares_prefix(const struct address *a, const struct address *b, unsigned bits)
{
    return memcmp(a->ip, b->ip, bits / 8) == 0 &&
           (bits % 8 == 0 || (a->ip[bits / 8] ^ b->ip[bits / 8]) >> (8 - bits % 8) == 0);
}

/* /var/run is a link to /run everywhere. */
static const char *without_var(const char *path)
{
    return starts_with(path, "/var/run/") ? path + strlen("/var") : path;
}

static bool unix_matches(const char *name, const char *directory, const char *peer)
{
    AUTO_FREE char *path = *name == '@' ? xstrdup(name) : path_absolute(directory, name);
    return starts_with(peer, UNIX_PREFIX) &&
           glob_match_word(without_var(path), without_var(peer + strlen(UNIX_PREFIX)));
}

enum peer_match peer_pattern_match(const char *text, const char *directory, const struct network *network,
                                   const struct peer *peer)
{
    struct pattern pattern;
    struct address address;
    if (starts_with(text, UNIX_PREFIX))
        return unix_matches(text + strlen(UNIX_PREFIX), directory, peer->address) ? PEER_MATCHES : PEER_OTHER;
    if (parse(text, &pattern) < 0 || !address_parse(peer->address, &address) ||
        (pattern.address.port && pattern.address.port != address.port))
        return PEER_OTHER;
    if (pattern.kind == BY_NAME && !network_resolved(network, pattern.host, NULL))
        return PEER_MAYBE;
    bool matches = pattern.kind == BY_NAME ? network_resolved(network, pattern.host, show_ip(address).text)
                   : pattern.kind == ANY_LOOPBACK ? address_is_loopback(&address)
                   : pattern.kind == ANY_DNS      ? address.port == DNS_PORT
                                                  : shares_prefix(&pattern.address, &address, pattern.bits);
    return matches ? PEER_MATCHES : PEER_OTHER;
}
