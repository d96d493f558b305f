/* Handles the calls that give a socket its addresses, and finds where a send goes. */
#include "collect/record/strace/handlers.h"

#include <errno.h>
#include <sys/socket.h>

#include "base/address.h"

static bool is_internet(const struct endpoint *endpoint)
{
    enum protocol protocol = protocol_of(endpoint->protocol);
    return protocol == PROTOCOL_TCP || protocol == PROTOCOL_UDP;
}

static bool is_unix(const struct endpoint *endpoint)
{
    return protocol_of(endpoint->protocol) == PROTOCOL_UNIX;
}

static bool is_netlink(const struct endpoint *endpoint)
{
    return streq(endpoint->peer, NETLINK_PEER);
}

/* A socket that is not an internet one may lead to a daemon, which can do anything on the caller's behalf. */
static void report_unknown_peer(struct step *step, const struct endpoint *endpoint)
{
    report_undecoded(step, is_internet(endpoint) ? ASPECT_NETWORK : STRACE_COVERS, "peer");
}

/* Returns the socket of the first argument. The call shows that it is one, even if the model did not know. */
static struct description *find_socket(struct step *step)
{
    struct description *socket = step_description(step, step->text->arguments[1]);

    if (!socket->object.endpoint) {
        uint64_t family = syntax_number(syntax_after(step->text->arguments[2], "sa_family="));
        socket->endpoint = endpoint_of_type(family, SOCK_STREAM);
        socket->object.endpoint = &socket->endpoint;
        socket->unknown_peer = true;
    }
    return socket;
}

/* Parses the second argument into the interpreter's `sockaddr`. Returns false if it is not decoded. */
static bool read_address(struct step *step, struct bytes *address)
{
    struct buf *sockaddr = &step->interpreter->sockaddr;
    bool decoded = syntax_sockaddr(step->text->arguments[2], sockaddr);

    *address = buf_bytes(sockaddr);
    return decoded;
}

/* The operands must be loaded. */
static void report_socket_call(struct step *step, const struct description *socket, struct bytes address)
{
    step->call.operands[0].object = socket->object;
    step->call.blob = address;
    tracker_call(step->tracker, &step->call);
}

static void handle_undecoded_connect(struct step *step, struct description *socket)
{
    const struct call *call = &step->call;
    struct endpoint *endpoint = &socket->endpoint;
    if (is_netlink(endpoint) || call_errno(call) == EFAULT || (is_unix(endpoint) && call->result < 0))
        return;

    socket->unknown_peer = true;
    *endpoint->peer = '\0';
    report_unknown_peer(step, endpoint);
}

void handle_connect(struct step *step)
{
    uint64_t error = call_errno(&step->call);
    if (error == EBADF)
        return;

    struct description *socket = find_socket(step);
    struct bytes address;
    if (!read_address(step, &address)) {
        handle_undecoded_connect(step, socket);
        return;
    }

    /* After these two errors, the kernel goes on connecting in the background. */
    step_load_operands(step);
    if (step->call.result == 0 || error == EINPROGRESS || error == EINTR) {
        format_sockaddr(address, socket->endpoint.peer, sizeof(socket->endpoint.peer));
        socket->unknown_peer = false;
    }
    report_socket_call(step, socket, address);
}

void handle_bind(struct step *step)
{
    if (step->call.result < 0)
        return;

    struct description *socket = find_socket(step);
    struct endpoint *endpoint = &socket->endpoint;
    struct bytes address;
    if (!read_address(step, &address)) {
        /* Binding a unix socket makes a name in the file system. */
        if (is_unix(endpoint) && !is_netlink(endpoint))
            report_undecoded(step, ASPECT_CHANGES, "path");
        return;
    }

    format_sockaddr(address, endpoint->local, sizeof(endpoint->local));
    step_load_operands(step);
    report_socket_call(step, socket, address);
}

/* This is the only call that shows which port the kernel chose. */
void handle_getsockname(struct step *step)
{
    if (step->call.result < 0)
        return;

    struct endpoint *endpoint = &find_socket(step)->endpoint;
    struct bytes address;
    read_address(step, &address);
    format_sockaddr(address, endpoint->local, sizeof(endpoint->local));
}

void handle_accept(struct step *step)
{
    if (step->call.result < 0)
        return;

    const struct description *listener = find_socket(step);
    struct bytes address;
    read_address(step, &address);
    step_load_operands(step);

    bool cloexec = step->call.values[ARG4] & SOCK_CLOEXEC;
    struct description *socket = step_add_descriptor(step, step->text->result, "socket:", cloexec);
    struct endpoint *endpoint = &socket->endpoint;
    if (!*endpoint->peer) {
        *endpoint = listener->endpoint;
        format_sockaddr(address, endpoint->peer, sizeof(endpoint->peer));
    }

    /* strace cannot say which process is at the other end. It is given as the caller itself, because a client
     * is not a daemon that does work for the traced processes. */
    endpoint->peer_pid = (pid_t)step->task->pid;
    report_socket_call(step, socket, (struct bytes){address.data, 0});
}

bool find_destination(struct step *step, struct description *socket, const char *address)
{
    struct endpoint *endpoint = &socket->endpoint;
    struct buf *destination = &step->interpreter->sockaddr;
    uint64_t error = call_errno(&step->call);

    /* A connected stream ignores the address. One that was accepted or made as a pair has a peer_pid. */
    bool connected = *endpoint->peer || endpoint->peer_pid;
    if ((endpoint->stream && connected && !socket->unknown_peer) || error == EFAULT)
        return true;

    bool decoded = syntax_sockaddr(address, destination);
    if (destination->size) {
        /* With TCP Fast Open, a send connects the socket. */
        if (protocol_of(endpoint->protocol) == PROTOCOL_TCP && (!error || error == EINPROGRESS))
            format_sockaddr(buf_bytes(destination), endpoint->peer, sizeof(endpoint->peer));
        return true;
    }
    if (is_netlink(endpoint))
        return true;

    /* A send without an address goes to the socket's peer, unless it fails. */
    bool peer_known = !socket->unknown_peer && (connected || !is_internet(endpoint));
    if (decoded && (error || peer_known))
        return true;

    report_unknown_peer(step, endpoint);
    return false;
}
