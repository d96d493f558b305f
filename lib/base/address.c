#include "base/address.h"

#include <arpa/inet.h>
#include <stdio.h>

#include "base/units.h"

static const uint8_t v4_prefix[12] = {[10] = 0xff, [11] = 0xff};

struct address address_of(int family, const void *ip, uint16_t port)
{
    struct address address = {.port = port};
    if (family == AF_INET)
        memcpy(mempcpy(address.ip, v4_prefix, sizeof(v4_prefix)), ip, 4);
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
    memcpy(&v4.sin_addr, address->ip + 12, sizeof(v4.sin_addr));
    memcpy(&v6.sin6_addr, address->ip, sizeof(v6.sin6_addr));
    memcpy(sockaddr, address_is_v4(address) ? (void *)&v4 : &v6, size);
    return size;
}

bool address_is_v4(const struct address *address)
{
    return memcmp(address->ip, v4_prefix, sizeof(v4_prefix)) == 0;
}

bool address_is_unspecified(const struct address *address)
{
    size_t first = address_is_v4(address) ? 12 : 0;
    return memcmp(address->ip + first, &in6addr_any, sizeof(address->ip) - first) == 0;
}

bool address_is_loopback(const struct address *address)
{
    return address_is_v4(address) ? address->ip[12] == 127 : memcmp(address->ip, &in6addr_loopback, 16) == 0;
}

struct address_text show_ip(struct address address)
{
    struct address_text shown;
    bool v4 = address_is_v4(&address);
    inet_ntop(v4 ? AF_INET : AF_INET6, address.ip + (v4 ? sizeof(v4_prefix) : 0), shown.text,
              sizeof(shown.text));
    return shown;
}

struct address_text show_address(struct address address)
{
    struct address_text shown;
    snprintf(shown.text, sizeof(shown.text), address_is_v4(&address) ? "%.46s:%u" : "[%.46s]:%u",
             show_ip(address).text, address.port);
    return shown;
}

bool address_parse(const char *text, struct address *address)
{
    char host[INET6_ADDRSTRLEN];
    const char *colon = strchr(text, ':'), *end = strchr(text, '\0'), *port = NULL;
    int64_t number = 0;
    if (*text == '[') {
        if (!(end = strchr(++text, ']')) || (end[1] && end[1] != ':'))
            return false;
        port = end[1] ? end + 2 : NULL;
    } else if (colon && colon == strrchr(text, ':')) {
        end = colon;
        port = colon + 1;
    }
    if (end - text >= (ptrdiff_t)sizeof(host) ||
        (port && (parse_number(port, &number) < 0 || number > UINT16_MAX)))
        return false;
    *(char *)mempcpy(host, text, (size_t)(end - text)) = '\0';
    uint8_t ip[16];
    int family = strchr(host, ':') ? AF_INET6 : AF_INET;
    if (inet_pton(family, host, ip) != 1)
        return false;
    *address = address_of(family, ip, (uint16_t)number);
    return true;
}

static const char *below_run(const char *text)
{
    if (starts_with(text, "unix:/var/run/"))
        return text + strlen("unix:/var/run/");
    return starts_with(text, "unix:/run/") ? text + strlen("unix:/run/") : "";
}

bool address_is_name_service(const char *text)
{
    static const char *const services[] = {"nscd/", "systemd/userdb/", "systemd/resolve/", "nslcd/",
                                           "avahi-daemon/"};
    for (size_t i = 0; i < LENGTH(services); i++)
        if (starts_with(below_run(text), services[i]))
            return true;
    return streq(text, "unix:/var/lib/sss/pipes/nss");
}

bool address_is_system_log(const char *text)
{
    return streq(text, "unix:/dev/log") || starts_with(below_run(text), "systemd/journal/") ||
           streq(below_run(text), "systemd/notify");
}
