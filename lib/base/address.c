/* Internet addresses in binary and as text, and the Unix sockets of well-known system services. */
#include "base/address.h"

#include <arpa/inet.h>
#include <stdio.h>

#include "base/units.h"

/* An IPv4 address is stored as ::ffff:a.b.c.d, so its four bytes begin at this offset. */
#define V4_OFFSET 12

static const uint8_t v4_mapped_prefix[V4_OFFSET] = {[10] = 0xff, [11] = 0xff};

struct address address_of(int family, const void *ip, uint16_t port)
{
    struct address address = {.port = port};
    if (family == AF_INET)
        memcpy(mempcpy(address.ip, v4_mapped_prefix, sizeof(v4_mapped_prefix)), ip, sizeof(struct in_addr));
    else
        memcpy(address.ip, ip, sizeof(address.ip));
    return address;
}

bool address_from_sockaddr(const void *sockaddr, size_t size, struct address *address)
{
    union {
        struct sockaddr_in v4;
        struct sockaddr_in6 v6;
    } any = {.v6 = {0}};
    memcpy(&any, sockaddr, MIN(size, sizeof(any)));

    int family = any.v4.sin_family;
    *address = address_of(family, family == AF_INET ? (void *)&any.v4.sin_addr : &any.v6.sin6_addr,
                          ntohs(any.v4.sin_port));
    return family == AF_INET || family == AF_INET6;
}

socklen_t address_to_sockaddr(const struct address *address, struct sockaddr_storage *sockaddr)
{
    struct sockaddr_in v4 = {.sin_family = AF_INET, .sin_port = htons(address->port)};
    struct sockaddr_in6 v6 = {.sin6_family = AF_INET6, .sin6_port = htons(address->port)};
    socklen_t size = address_is_v4(address) ? sizeof(v4) : sizeof(v6);

    memcpy(&v4.sin_addr, address->ip + V4_OFFSET, sizeof(v4.sin_addr));
    memcpy(&v6.sin6_addr, address->ip, sizeof(v6.sin6_addr));
    memcpy(sockaddr, address_is_v4(address) ? (void *)&v4 : &v6, size);
    return size;
}

bool address_is_v4(const struct address *address)
{
    return memcmp(address->ip, v4_mapped_prefix, sizeof(v4_mapped_prefix)) == 0;
}

bool address_is_unspecified(const struct address *address)
{
    size_t first = address_is_v4(address) ? V4_OFFSET : 0;
    return memcmp(address->ip + first, &in6addr_any, sizeof(address->ip) - first) == 0;
}

bool address_is_loopback(const struct address *address)
{
    if (address_is_v4(address))
        return address->ip[V4_OFFSET] == IN_LOOPBACKNET;
    return memcmp(address->ip, &in6addr_loopback, sizeof(address->ip)) == 0;
}

struct address_text show_ip(struct address address)
{
    struct address_text shown;
    bool v4 = address_is_v4(&address);
    inet_ntop(v4 ? AF_INET : AF_INET6, address.ip + (v4 ? V4_OFFSET : 0), shown.text, sizeof(shown.text));
    return shown;
}

struct address_text show_address(struct address address)
{
    struct address_text shown;
    snprintf(shown.text, sizeof(shown.text), address_is_v4(&address) ? "%.46s:%u" : "[%.46s]:%u",
             show_ip(address).text, address.port);
    return shown;
}

/* Splits "HOST", "HOST:PORT", "[HOST]" or "[HOST]:PORT". `*port` is NULL if there is none. */
static bool split_host_port(const char *text, struct bytes *host, const char **port)
{
    *port = NULL;
    if (*text == '[') {
        const char *bracket = strchr(text, ']');
        if (!bracket || (bracket[1] && bracket[1] != ':'))
            return false;
        *host = (struct bytes){text + 1, (size_t)(bracket - text - 1)};
        if (bracket[1])
            *port = bracket + 2;
        return true;
    }

    /* With more than one colon it is an IPv6 address without a port. */
    const char *colon = strchr(text, ':');
    *host = bytes_of(text);
    if (colon && colon == strrchr(text, ':')) {
        host->size = (size_t)(colon - text);
        *port = colon + 1;
    }
    return true;
}

bool address_parse(const char *text, struct address *address)
{
    struct bytes host;
    const char *port_text;
    if (!split_host_port(text, &host, &port_text) || host.size >= INET6_ADDRSTRLEN)
        return false;

    int64_t port = 0;
    if (port_text && (parse_number(port_text, &port) < 0 || port > UINT16_MAX))
        return false;

    char host_text[INET6_ADDRSTRLEN] = {0};
    memcpy(host_text, host.data, host.size);
    struct in6_addr ip;
    int family = strchr(host_text, ':') ? AF_INET6 : AF_INET;
    if (inet_pton(family, host_text, &ip) != 1)
        return false;

    *address = address_of(family, &ip, (uint16_t)port);
    return true;
}

/* For a Unix socket below /run or /var/run, the rest of its path. For any other peer, "". */
static const char *unix_path_below_run(const char *text)
{
    if (starts_with(text, UNIX_PREFIX "/var/run/"))
        return text + strlen(UNIX_PREFIX "/var/run/");
    return starts_with(text, UNIX_PREFIX "/run/") ? text + strlen(UNIX_PREFIX "/run/") : "";
}

bool address_is_name_service(const char *text)
{
    static const char *const services[] = {"nscd/", "systemd/userdb/", "systemd/resolve/", "nslcd/",
                                           "avahi-daemon/"};
    for (size_t i = 0; i < LENGTH(services); i++)
        if (starts_with(unix_path_below_run(text), services[i]))
            return true;
    return streq(text, UNIX_PREFIX "/var/lib/sss/pipes/nss");
}

bool address_is_system_log(const char *text)
{
    return streq(text, UNIX_PREFIX "/dev/log") ||
           starts_with(unix_path_below_run(text), "systemd/journal/") ||
           streq(unix_path_below_run(text), "systemd/notify");
}
