/* An ADDR is IP:PORT, a CIDR network, HOST:PORT, unix:PATH, or one of the words loopback and dns. */
#include "judge/claims/peers.h"

#include <ctype.h>
#include <strings.h>

#include "base/address.h"
#include "base/error.h"
#include "base/glob.h"
#include "base/path.h"
#include "base/units.h"

#define IPV4_BITS 32
#define IPV6_BITS 128

enum peer_pattern_kind {
    ANY_LOOPBACK,
    ANY_DNS,
    BY_PREFIX,
    BY_NAME
};

struct peer_pattern {
    enum peer_pattern_kind kind;
    struct address address; /* a port of 0 is any */
    unsigned bits;          /* the length of the prefix, with IPv4 mapped into IPv6 */
    char host[256];         /* in lower case */
};

static int parse_prefix(const char *text, const char *slash, struct peer_pattern *pattern)
{
    AUTO_FREE char *ip = xmemdup(text, (size_t)(slash - text));
    unsigned width = strchr(ip, ':') ? IPV6_BITS : IPV4_BITS;
    int64_t bits;

    if (!address_parse(ip, &pattern->address) || parse_number(slash + 1, &bits) < 0 || bits > width)
        return fail("'%s' is not a network such as 10.0.0.0/8; a socket's path is written unix:PATH", text);
    pattern->bits = IPV6_BITS - width + (unsigned)bits;
    return 0;
}

/* Parses HOST:PORT, or one of the words that need no port. Returns whether the text is valid. */
static bool parse_host(const char *text, struct peer_pattern *pattern)
{
    size_t length = strcspn(text, ":");
    bool has_letter = false;

    for (size_t i = 0; i < MIN(length, sizeof(pattern->host) - 1); i++) {
        pattern->host[i] = (char)tolower((uint8_t)text[i]);
        if (isalpha((uint8_t)text[i]))
            has_letter = true;
    }
    if (!has_letter || strspn(pattern->host, "abcdefghijklmnopqrstuvwxyz0123456789.-_") != length)
        return false;

    if (streq(pattern->host, "loopback") || streq(pattern->host, "localhost"))
        pattern->kind = ANY_LOOPBACK;
    else if (strcasecmp(text, "dns") == 0)
        pattern->kind = ANY_DNS;
    else
        pattern->kind = BY_NAME;
    if (pattern->host[length - 1] == '.')
        pattern->host[length - 1] = '\0';
    if (!text[length])
        return pattern->kind != BY_NAME;

    int64_t port;
    if (parse_number(text + length + 1, &port) < 0 || !port || port > UINT16_MAX)
        return false;
    pattern->address.port = (uint16_t)port;
    return true;
}

static int parse_peer_pattern(const char *text, struct peer_pattern *pattern)
{
    const char *slash = strchr(text, '/');

    *pattern = (struct peer_pattern){.kind = BY_PREFIX, .bits = IPV6_BITS};
    if (slash)
        return parse_prefix(text, slash, pattern);
    if (address_parse(text, &pattern->address) || parse_host(text, pattern))
        return 0;
    return fail("'%s' is not an address; write IP:PORT, CIDR, HOST:PORT, unix:PATH, loopback or dns", text);
}

int peer_pattern_check(const char *pattern)
{
    if (starts_with(pattern, UNIX_PREFIX) && pattern[strlen(UNIX_PREFIX)])
        return 0;
    return parse_peer_pattern(pattern, &(struct peer_pattern){0});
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

static bool ip_matches(const struct peer_pattern *pattern, const struct network *network,
                       struct address address)
{
    switch (pattern->kind) {
    case BY_NAME:
        return network_resolved(network, pattern->host, show_ip(address).text);
    case ANY_LOOPBACK:
        return address_is_loopback(&address);
    case ANY_DNS:
        return address.port == DNS_PORT;
    default:
        return shares_prefix(&pattern->address, &address, pattern->bits);
    }
}

enum peer_match peer_pattern_match(const char *text, const char *directory, const struct network *network,
                                   const struct peer *peer)
{
    struct peer_pattern pattern;
    struct address address;

    if (starts_with(text, UNIX_PREFIX))
        return unix_matches(text + strlen(UNIX_PREFIX), directory, peer->address) ? PEER_MATCHES : PEER_OTHER;
    if (parse_peer_pattern(text, &pattern) < 0 || !address_parse(peer->address, &address) ||
        (pattern.address.port && pattern.address.port != address.port))
        return PEER_OTHER;
    if (pattern.kind == BY_NAME && !network_resolved(network, pattern.host, NULL))
        return PEER_MAYBE;
    return ip_matches(&pattern, network, address) ? PEER_MATCHES : PEER_OTHER;
}

/* A key of `by_address` is a socket's path, or an IP address and a port. This stands for any address. */
#define ANY_IP "*"

static void index_address(struct peer_list *list, const char *ip, unsigned port, const char *text)
{
    AUTO_FREE char *key = xprintf("%s %u", ip, port);
    map_put(&list->by_address, bytes_of(key))->value = (char *)text;
}

static void index_socket(struct peer_list *list, const char *text)
{
    const char *name = text + strlen(UNIX_PREFIX);
    AUTO_FREE char *path = *name == '@' ? xstrdup(name) : path_absolute(list->directory, name);

    if (strpbrk(path, "*?[\\"))
        vec_push(&list->unindexed, text);
    else
        map_put(&list->by_address, bytes_of(without_var(path)))->value = (char *)text;
}

/* `answers` has a list of IP addresses (struct buf) for each host name. */
static void index_pattern(struct peer_list *list, const char *text, const struct map *answers)
{
    struct peer_pattern pattern;
    if (parse_peer_pattern(text, &pattern) < 0)
        return;

    const struct buf *ips = map_get(answers, bytes_of(pattern.host));
    if (pattern.kind == BY_PREFIX && pattern.bits == IPV6_BITS) {
        index_address(list, show_ip(pattern.address).text, pattern.address.port, text);
    } else if (pattern.kind != BY_NAME) {
        vec_push(&list->unindexed, text);
    } else if (!network_resolved(list->network, pattern.host, NULL)) {
        index_address(list, ANY_IP, pattern.address.port, text);
    } else if (ips) {
        list_each(ip, buf_bytes(ips))
            index_address(list, ip, pattern.address.port, text);
    }
}

static void free_ips(void *ips)
{
    buf_cleanup(ips);
    free(ips);
}

void peer_list_init(struct peer_list *list, const strings *patterns, const char *directory,
                    const struct network *network)
{
    struct map answers = {0};

    *list = (struct peer_list){.directory = directory, .network = network};
    map_each(entry, &network->answers) {
        const char *space = strchr(entry->key, ' ');
        if (space)
            buf_item(map_make(&answers, (struct bytes){entry->key, (size_t)(space - entry->key)},
                              sizeof(struct buf)),
                     space + 1);
    }

    vec_each(text, patterns) {
        if (starts_with(*text, UNIX_PREFIX))
            index_socket(list, *text);
        else
            index_pattern(list, *text, &answers);
    }
    map_clear(&answers, free_ips);
}

/* The index only chooses which ADDRs are tried. `text` may be NULL. */
static void try_pattern(const struct peer_list *list, const char *text, const struct peer *peer,
                        enum peer_match *best)
{
    enum peer_match match =
        text ? peer_pattern_match(text, list->directory, list->network, peer) : PEER_OTHER;

    if (match == PEER_MATCHES || *best == PEER_OTHER)
        *best = match;
}

static const char *find_indexed(const struct peer_list *list, const char *ip, unsigned port)
{
    AUTO_FREE char *key = xprintf("%s %u", ip, port);
    return map_get(&list->by_address, bytes_of(key));
}

enum peer_match peer_list_match(const struct peer_list *list, const struct peer *peer)
{
    enum peer_match best = PEER_OTHER;
    struct address address;

    if (starts_with(peer->address, UNIX_PREFIX)) {
        const char *path = without_var(peer->address + strlen(UNIX_PREFIX));
        try_pattern(list, map_get(&list->by_address, bytes_of(path)), peer, &best);
    } else if (address_parse(peer->address, &address)) {
        try_pattern(list, find_indexed(list, show_ip(address).text, address.port), peer, &best);
        try_pattern(list, find_indexed(list, show_ip(address).text, 0), peer, &best);
        try_pattern(list, find_indexed(list, ANY_IP, address.port), peer, &best);
    }

    for (size_t i = 0; i < list->unindexed.count && best != PEER_MATCHES; i++)
        try_pattern(list, list->unindexed.at[i], peer, &best);
    return best;
}

void peer_list_cleanup(struct peer_list *list)
{
    map_clear(&list->by_address, NULL);
    free(list->unindexed.at);
}
