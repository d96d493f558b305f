/* connect, bind and accept. The first operand is the socket, and the second is the working directory. */
#include <errno.h>

#include "base/address.h"
#include "collect/record/tracker/daemons.h"
#include "collect/record/tracker/handlers.h"
#include "collect/record/tracker/paths.h"

/* Whether it is the address of a unix socket with a name in the file system. */
static bool has_path(const char *address)
{
    return starts_with(address, UNIX_PREFIX) && !starts_with(address, UNIX_PREFIX "@");
}

static struct resolved_path resolve_socket(struct tracker *tracker, const struct call *call,
                                           const char *address, unsigned flags)
{
    return resolve_from_cwd(tracker, call, address + strlen(UNIX_PREFIX), flags);
}

/* `given` is the address as the call gave it, and `absolute` is as the event has it. */
static void note_unix_bind(struct tracker *tracker, const struct call *call, const char *given,
                           const char *absolute)
{
    map_make(&tracker->unix_listeners, bytes_of(absolute), 1);
    map_make(&tracker->unix_listeners, bytes_of(given), 1);
    if (!has_path(given))
        return;

    /* The bind has made a directory entry. */
    struct resolved_path file = resolve_socket(tracker, call, given, PATH_RELIED_ON);
    struct event event = call_event(call, EVENT_MKNOD);
    event.mknod = (struct truncate_fields){
        .path = file.path,
        .requested = file.requested,
        .call = "bind",
        .kind = "socket",
    };
    tracker_emit(tracker, &event);
}

void report_socket(struct tracker *tracker, const struct call *call)
{
    static const struct endpoint unknown = {.protocol = "other"};
    const struct file_object *socket = &call->operands[0].object;
    const struct endpoint *endpoint = socket->endpoint ?: &unknown;
    enum event_type type = call->syscall->type;
    uint64_t error = call_errno(call) >= ERESTARTSYS ? EINTR : call_errno(call);

    char given[sizeof(endpoint->peer)];
    format_sockaddr(call->blob, given, sizeof(given));
    bool is_unix = starts_with(given, UNIX_PREFIX);

    /* The kernel's own record of the peer is better than the argument, which another thread can swap. */
    bool peer_known = type != EVENT_BIND && *endpoint->peer && !is_unix && (!error || error == EINPROGRESS);

    /* A connect to AF_UNSPEC only disconnects the socket. */
    if (type == EVENT_CONNECT && !*given && !peer_known)
        return;

    AUTO_FREE char *address = NULL;
    if (has_path(given))
        address = xprintf(UNIX_PREFIX "%s", resolve_socket(tracker, call, given, PATH_LEXICAL).path);
    else
        address = xstrdup(peer_known ? endpoint->peer : given);

    struct handle *handle = get_handle(tracker, socket, type == EVENT_ACCEPT);
    struct event event = call_event(call, type);
    event.connect = (struct connect_fields){
        .address = address,
        .protocol = endpoint->protocol,
        .local = type == EVENT_BIND ? "" : endpoint->local,
        .handle = handle ? handle->number : 0,
        .error = error,
        .fd = type == EVENT_ACCEPT ? (uint64_t)call->result : (uint32_t)call->values[1],
    };

    if (type == EVENT_BIND) {
        note_local_address(tracker, call, endpoint);
        if (is_unix)
            note_unix_bind(tracker, call, given, address);
    } else if (is_unix && !error) {
        event.connect.inside = check_unix_peer(tracker, call, address, endpoint->peer_pid);
        if (handle)
            handle->peer_checked = true;
    }
    tracker_emit(tracker, &event);
}
