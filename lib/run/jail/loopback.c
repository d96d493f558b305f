/*
 * Sets up the jail's loopback device. It also gets the address of each granted peer, so that UDP for the peer
 * arrives at a socket which the supervisor reads.
 */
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

/* Errors are ignored. The address may be there already, and any other failure shows in the bind() later. */
static void add_to_loopback(int fd, const struct address *address, size_t index)
{
    if (!address_is_v4(address)) {
        struct in6_ifreq request = {.ifr6_prefixlen = 128, .ifr6_ifindex = LOOPBACK_INDEX};
        memcpy(&request.ifr6_addr, address->ip, sizeof(request.ifr6_addr));
        ioctl(fd, SIOCSIFADDR, &request);
        return;
    }

    struct sockaddr_storage storage;
    struct ifreq alias = {0};
    address_to_sockaddr(address, &storage);
    snprintf(alias.ifr_name, sizeof(alias.ifr_name), "lo:%u", (unsigned)index);
    memcpy(&alias.ifr_addr, &storage, sizeof(alias.ifr_addr));
    if (ioctl(fd, SIOCSIFADDR, &alias) < 0)
        return;

    /* A netmask of all ones, so that the alias covers only this address. */
    ((struct sockaddr_in *)&alias.ifr_netmask)->sin_addr.s_addr = INADDR_BROADCAST;
    ioctl(fd, SIOCSIFNETMASK, &alias);
}

int network_prepare(const struct grants *grants, struct supervisor_fds *shared_fds)
{
    shared_fds->sock_diag = socket(AF_NETLINK, SOCK_DGRAM | SOCK_CLOEXEC, NETLINK_SOCK_DIAG);
    if (ioctl(shared_fds->sock_diag, SIOCSIFFLAGS, &(struct ifreq){.ifr_name = "lo", .ifr_flags = IFF_UP}) <
        0)
        return fail_errno("cannot set up loopback");

    vec_each(peer, &grants->peers) {
        struct sockaddr_storage address;
        socklen_t size = address_to_sockaddr(peer, &address);
        int fd = socket(address.ss_family, SOCK_DGRAM | SOCK_CLOEXEC | SOCK_NONBLOCK, 0);
        vec_push(&shared_fds->datagrams, fd);

        if (!address_is_loopback(peer))
            add_to_loopback(fd, peer, shared_fds->datagrams.count);
        setsockopt(fd, IPPROTO_IP, IP_FREEBIND, &(int){1}, sizeof(int));
        if (bind(fd, (struct sockaddr *)&address, size) < 0)
            return fail_errno("cannot stand in for %s", show_address(*peer).text);
    }
    return 0;
}

void supervisor_fds_cleanup(struct supervisor_fds *shared_fds)
{
    fd_cleanup(&shared_fds->seccomp_listener);
    fd_cleanup(&shared_fds->sock_diag);
    vec_each(fd, &shared_fds->datagrams)
        fd_cleanup(fd);
    free(shared_fds->datagrams.at);
}
