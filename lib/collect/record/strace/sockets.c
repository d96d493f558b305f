/* The calls that give a socket its addresses, and where a send goes. */
#include "collect/record/strace/interpreter.h"

#include <errno.h>
#include <sys/socket.h>

/* A unix socket may lead to a daemon that works on the caller's behalf. */
static void report_unknown_peer(struct step *step, const struct endpoint *endpoint)
{
    bool internet =
        protocol_of(endpoint->protocol) == PROTOCOL_TCP || protocol_of(endpoint->protocol) == PROTOCOL_UDP;
    report_illegible(step, internet ? ASPECT_NETWORK : STRACE_COVERS, "peer");
}

static void follow_illegible_address(struct step *step, struct description *socket)
{
    const struct call *call = &step->call;
    bool local = protocol_of(socket->endpoint.protocol) == PROTOCOL_UNIX;
    if (streq(socket->endpoint.peer, "netlink") || call_errno(call) == EFAULT || (local && call->result < 0))
        return;

    if (call->syscall->type == EVENT_CONNECT) {
        socket->unknown_peer = true;
        *socket->endpoint.peer = '\0';
        report_unknown_peer(step, &socket->endpoint);
    } else if (local) {
        report_illegible(step, ASPECT_CHANGES, "path"); /* binding makes a name in the file system */
    }
}

static struct description *follow_accept(struct step *step, const struct endpoint *listener,
                                         struct bytes address)
{
    struct description *socket =
        step_add_descriptor(step, step->spelled->result, "socket:", step->call.values[4] & SOCK_CLOEXEC);
    struct endpoint *endpoint = &socket->endpoint;
    if (!*endpoint->peer) {
        *endpoint = *listener;
        format_sockaddr(address, endpoint->peer, sizeof(endpoint->peer));
    }

    /* strace cannot say who is at the other end, but the tree is the one being asked for work. */
    endpoint->peer_pid = (pid_t)step->task->pid;
    return socket;
}

void follow_socket_call(struct step *step)
{
    struct call *call = &step->call;
    const char *name = step->spelled->name, *spelled = step->spelled->arguments[2];
    bool connects = streq(name, "connect"), binds = streq(name, "bind"), asks = streq(name, "getsockname");
    if (call->result < 0 && (!connects || call_errno(call) == EBADF))
        return;

    struct description *socket = step_description(step, step->spelled->arguments[1]);
    struct endpoint *endpoint = &socket->endpoint;
    if (!socket->object.endpoint) {
        *endpoint = endpoint_of_type(syntax_number(syntax_after(spelled, "sa_family=")), SOCK_STREAM);
        socket->unknown_peer = true;
    }
    socket->object.endpoint = endpoint;

    struct buf *address = &step->follower->blob;
    if (!syntax_sockaddr(spelled, address) && (connects || binds)) {
        follow_illegible_address(step, socket);
        return;
    }
    if (binds || asks)
        format_sockaddr(buf_bytes(address), endpoint->local, sizeof(endpoint->local));
    if (asks)
        return;

    step_load_operands(step);
    if (!connects && !binds) {
        struct endpoint listener = *endpoint;
        socket = follow_accept(step, &listener, buf_bytes(address));
        address->size = 0;
    } else if (connects &&
               (call->result == 0 || call_errno(call) == EINPROGRESS || call_errno(call) == EINTR)) {
        format_sockaddr(buf_bytes(address), endpoint->peer, sizeof(endpoint->peer));
        socket->unknown_peer = false;
    }
    call->operands[0].object = socket->object;
    call->blob = buf_bytes(address);
    tracker_call(step->follower->tracker, call);
}

bool find_destination(struct step *step, struct description *socket, const char *address)
{
    struct endpoint *endpoint = &socket->endpoint;
    struct buf *destination = &step->follower->blob;
    uint64_t error = call_errno(&step->call);

    /* A connected stream ignores the address. One that was accepted or made as a pair has a peer_pid. */
    bool connected = *endpoint->peer || endpoint->peer_pid;
    if ((endpoint->stream && connected && !socket->unknown_peer) || error == EFAULT)
        return true;

    bool legible = syntax_sockaddr(address, destination);
    if (destination->size) {
        if (protocol_of(endpoint->protocol) == PROTOCOL_TCP &&
            (!error || error == EINPROGRESS)) /* TCP Fast Open */
            format_sockaddr(buf_bytes(destination), endpoint->peer, sizeof(endpoint->peer));
        return true;
    }
    if (streq(endpoint->peer, "netlink"))
        return true;

    bool internet =
        protocol_of(endpoint->protocol) == PROTOCOL_TCP || protocol_of(endpoint->protocol) == PROTOCOL_UDP;
    if (legible && (error || (!socket->unknown_peer && (connected || !internet))))
        return true;
    report_unknown_peer(step, endpoint);
    return false;
}
