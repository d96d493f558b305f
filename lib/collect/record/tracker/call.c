/* Reads the arguments that both the backends and the tracker need. */
#include "collect/record/tracker/call.h"

#include <stdio.h>
#include <sys/un.h>

#include "base/address.h"
#include "collect/record/tracker/syscalls.h"

unsigned call_open_flags(const struct call *call)
{
    unsigned flags = call_flags(call);

    /* openat2 passes them at the start of a struct open_how. */
    if (call->blob.size >= sizeof(flags))
        memcpy(&flags, call->blob.data, sizeof(flags));
    return flags;
}

void format_sockaddr(struct bytes sockaddr, char *text, size_t size)
{
    /* The extra byte ends a sun_path that fills the whole blob. */
    union {
        struct sockaddr generic;
        char bytes[BLOB_SIZE + 1];
    } copy = {.bytes = {0}};
    const char *sun_path = copy.bytes + offsetof(struct sockaddr_un, sun_path);
    struct address address;

    *text = '\0';
    if (sockaddr.size <= sizeof(sa_family_t))
        return;
    memcpy(&copy, sockaddr.data, MIN(sockaddr.size, BLOB_SIZE));

    switch (copy.generic.sa_family) {
    case AF_UNSPEC:
        break;
    case AF_INET:
    case AF_INET6:
        address_from_sockaddr(&copy, sizeof(copy), &address);
        snprintf(text, size, "%s", show_address(address).text);
        break;
    case AF_UNIX:
        /* A name in the abstract namespace begins with a NUL. */
        if (*sun_path)
            snprintf(text, size, UNIX_PREFIX "%s", sun_path);
        else
            snprintf(text, size, UNIX_PREFIX "@%s", sun_path + 1);
        break;
    case AF_NETLINK:
        snprintf(text, size, NETLINK_PEER);
        break;
    default:
        snprintf(text, size, "family-%d", copy.generic.sa_family);
    }
}
