/* Internet addresses, and the text by which events name a peer. */
#pragma once

#include <netinet/in.h>

#include "base/alloc.h"

/* How events name a unix socket: this, and then its path, or @ and its abstract name. */
#define UNIX_PREFIX "unix:"
/* What events give as the address of a netlink socket, whose peer is the kernel. */
#define NETLINK_PEER "netlink"

/* IPv4 is held mapped into IPv6, so that the two spellings of one peer are equal. It has no padding. */
struct address {
    uint8_t ip[16];
    uint16_t port;
};

struct address_text {
    char text[56];
};

struct address address_of(int family, const void *ip, uint16_t port);
/* False if it is not an internet address. */
bool address_from_sockaddr(const void *sockaddr, size_t size, struct address *address);
/* Returns the size. */
socklen_t address_to_sockaddr(const struct address *address, struct sockaddr_storage *sockaddr);
bool address_is_v4(const struct address *address);
bool address_is_unspecified(const struct address *address);
bool address_is_loopback(const struct address *address);
/* "192.0.2.1:80" or "[2001:db8::1]:80". */
struct address_text show_address(struct address address);
struct address_text show_ip(struct address address);
/* The reverse of either; the port is 0 if there is none. */
bool address_parse(const char *text, struct address *address);

/* Unix sockets that the C library uses to look up users and hosts. */
bool address_is_name_service(const char *text);
bool address_is_system_log(const char *text);
