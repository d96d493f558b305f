#include "run/jail/network.h"

#include <linux/ipv6.h>
#include <linux/netlink.h>
#include <net/if.h>
#include <stdio.h>
#include <sys/ioctl.h>
#include <unistd.h>

#include "base/error.h"
#include "base/file.h"

#define LOOPBACK_INDEX 1

/* An address that is already there needs nothing, and any other failure shows in the bind that follows. */
static void add_to_loopback(int fd, const struct address *address, size_t index)
{
    struct sockaddr_storage storage;
    struct ifreq alias = {0};
    struct in6_ifreq v6 = {.ifr6_prefixlen = 128, .ifr6_ifindex = LOOPBACK_INDEX};
    address_to_sockaddr(address, &storage);
    snprintf(alias.ifr_name, sizeof(alias.ifr_name), "lo:%u", (unsigned)index);
    memcpy(&alias.ifr_addr, &storage, sizeof(alias.ifr_addr));
    memcpy(&v6.ifr6_addr, address->ip, sizeof(v6.ifr6_addr));
    if (!address_is_v4(address)) {
        ioctl(fd, SIOCSIFADDR, &v6);
    } else if (ioctl(fd, SIOCSIFADDR, &alias) == 0) {
        ((struct sockaddr_in *)&alias.ifr_netmask)->sin_addr.s_addr = INADDR_BROADCAST;
        ioctl(fd, SIOCSIFNETMASK, &alias);
    }
}

int network_prepare(const struct grants *grants, struct portals *portals)
{
    portals->sockets = socket(AF_NETLINK, SOCK_DGRAM | SOCK_CLOEXEC, NETLINK_SOCK_DIAG);
    if (ioctl(portals->sockets, SIOCSIFFLAGS, &(struct ifreq){.ifr_name = "lo", .ifr_flags = IFF_UP}) < 0)
        return fail_errno("cannot set up loopback");
    vec_each(peer, &grants->peers) {
        struct sockaddr_storage address;
        socklen_t size = address_to_sockaddr(peer, &address);
        int fd = socket(address.ss_family, SOCK_DGRAM | SOCK_CLOEXEC | SOCK_NONBLOCK, 0);
        vec_push(&portals->datagrams, fd);
        if (!address_is_loopback(peer))
            add_to_loopback(fd, peer, portals->datagrams.count);
        setsockopt(fd, IPPROTO_IP, IP_FREEBIND, &(int){1}, sizeof(int));
        if (bind(fd, (struct sockaddr *)&address, size) < 0)
            return fail_errno("cannot stand in for %s", show_address(*peer).text);
    }
    return 0;
}

void portals_cleanup(struct portals *portals)
{
    fd_cleanup(&portals->calls);
    fd_cleanup(&portals->sockets);
    vec_each(fd, &portals->datagrams)
        fd_cleanup(fd);
    free(portals->datagrams.at);
}
