#include "collect/record/tracker/tracker.h"

#include <errno.h>
#include <stdio.h>
#include <sys/un.h>

#include "base/address.h"
#include "base/path.h"

void format_address(struct bytes sockaddr, char *text, size_t size)
{
    union {
        struct sockaddr_in v4;
        struct sockaddr_un local;
        char bytes[BLOB_SIZE + 1];
    } any = {.bytes = {0}};
    struct address address;
    *text = '\0';
    if (sockaddr.size <= sizeof(sa_family_t))
        return;
    memcpy(&any, sockaddr.data, MIN(sockaddr.size, BLOB_SIZE));
    const char *name = any.bytes + offsetof(struct sockaddr_un, sun_path);
    switch (any.v4.sin_family) {
    case AF_UNSPEC:
        break;
    case AF_INET:
    case AF_INET6:
        address_from_sockaddr(&any, sizeof(any), &address);
        snprintf(text, size, "%s", show_address(address).text);
        break;
    case AF_UNIX:
        snprintf(text, size, "unix:%s%s", *name ? "" : "@", *name ? name : name + 1);
        break;
    case AF_NETLINK:
        snprintf(text, size, "netlink");
        break;
    default:
        snprintf(text, size, "family-%d", any.v4.sin_family);
    }
}

/* The second operand is the working directory. */
static struct location locate_socket(struct tracker *tracker, const struct call *call, const char *address,
                                     unsigned how)
{
    struct call named = *call;
    named.operands[1].text = address + strlen("unix:");
    return locate(tracker, &named, 1, how);
}

static void report_bound_name(struct tracker *tracker, const struct call *call, const char *address)
{
    struct location location = locate_socket(tracker, call, address, LOCATE_RELIED_ON);
    struct event event = call_event(call, EVENT_MKNOD);
    event.mknod = (struct truncate_fields){
        .path = location.path, .requested = location.requested, .call = "bind", .kind = "socket"};
    tracker_emit(tracker, &event);
}

void report_socket(struct tracker *tracker, const struct call *call)
{
    static const struct endpoint unknown = {.protocol = "other"};
    const struct object *socket = &call->operands[0].object;
    const struct endpoint *endpoint = socket->endpoint ?: &unknown;
    struct event event = call_event(call, call->syscall->type);
    char given[sizeof(endpoint->peer)];
    format_address(call->blob, given, sizeof(given));
    uint64_t error = call_errno(call) >= 512 ? EINTR : call_errno(call);
    bool local = starts_with(given, "unix:"), named = local && !starts_with(given, "unix:@");
    /* The kernel's own record of the peer, where it has one, cannot have been swapped by another thread. */
    bool connected =
        event.type != EVENT_BIND && *endpoint->peer && !local && (!error || error == EINPROGRESS);
    if (event.type == EVENT_CONNECT && !*given && !connected)
        return; /* it dissolves an association */
    AUTO_FREE char *address =
        named ? xprintf("unix:%s", locate_socket(tracker, call, given, LOCATE_UNRESOLVED).path)
              : xstrdup(connected ? endpoint->peer : given);
    event.connect = (struct connect_fields){
        .address = address,
        .protocol = endpoint->protocol,
        .local = event.type == EVENT_BIND ? "" : endpoint->local,
        .handle = tracker_handle(tracker, socket, event.type == EVENT_ACCEPT),
        .error = error,
        .fd = event.type == EVENT_ACCEPT ? (uint64_t)call->result : (uint32_t)call->values[1]};
    if (event.type == EVENT_BIND)
        note_local_address(tracker, call, endpoint);
    if (local && event.type == EVENT_BIND) {
        map_make(&tracker->listeners, bytes_of(address), 1);
        map_make(&tracker->listeners, bytes_of(given), 1);
        if (named)
            report_bound_name(tracker, call, given);
    } else if (local && !error) {
        struct handle *handle = tracker_open_file(tracker, socket, false);
        event.connect.inside = check_unix_peer(tracker, call, address, endpoint->peer_pid);
        if (handle)
            handle->peer_checked = true;
    }
    tracker_emit(tracker, &event);
}
