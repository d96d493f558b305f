/*
 * Answers the jail's connect() and listen() calls, which arrive as seccomp notifications.
 *
 * A call is never allowed to continue in the jail, since another thread there could change its arguments
 * after the check. We duplicate the socket, copy the address, check the copy, and make the call ourselves.
 * connect() can block, so each one gets a thread.
 */
#include "run/jail/network.h"

#include <errno.h>
#include <fcntl.h>
#include <linux/netlink.h>
#include <linux/openat2.h>
#include <linux/rtnetlink.h>
#include <linux/seccomp.h>
#include <linux/sock_diag.h>
#include <linux/unix_diag.h>
#include <netinet/tcp.h>
#include <pthread.h>
#include <stdatomic.h>
#include <stdio.h>
#include <sys/ioctl.h>
#include <sys/syscall.h>
#include <sys/uio.h>
#include <sys/un.h>
#include <unistd.h>

#include "base/file.h"
#include "base/thread.h"
#include "base/units.h"
#include "sys/processes.h"

/* How many connect() calls may be in progress. */
#define PENDING_CONNECT_LIMIT 256

/* One intercepted call, with our own copies of its arguments. */
struct socket_request {
    struct seccomp_notif call;
    int seccomp_listener;
    int socket;
    int target;    /* an O_PATH descriptor of the unix socket to connect to, or -1 */
    bool replaces; /* `socket` is a new socket of the host, which is to replace the caller's */
    union {
        struct sockaddr any;
        struct sockaddr_un local;
        char bytes[sizeof(struct sockaddr_storage) + 1];
    } address;
    socklen_t address_size;
};

static atomic_int pending_connects;

static int socket_option(int fd, int name)
{
    int value = -1;
    getsockopt(fd, SOL_SOCKET, name, &value, &(socklen_t){sizeof(value)});
    return value;
}

/* Whether the socket belongs to the jail's network namespace. */
static bool is_in_jail_netns(const struct supervisor_fds *shared_fds, int socket)
{
    /* The initial values differ, so that a failure to get the cookies means no. */
    uint64_t jail_cookie = 0, socket_cookie = 1;

    getsockopt(shared_fds->sock_diag, SOL_SOCKET, SO_NETNS_COOKIE, &jail_cookie,
               &(socklen_t){sizeof(uint64_t)});
    getsockopt(socket, SOL_SOCKET, SO_NETNS_COOKIE, &socket_cookie, &(socklen_t){sizeof(uint64_t)});
    return jail_cookie == socket_cookie;
}

/* Completes the call with an errno or 0, and frees the request. */
static void respond(struct socket_request *request, int error)
{
    ioctl(request->seccomp_listener, SECCOMP_IOCTL_NOTIF_SEND,
          &(struct seccomp_notif_resp){.id = request->call.id, .error = -error});
    fd_cleanup(&request->socket);
    fd_cleanup(&request->target);
    free(request);
}

/* Puts `socket` in the place of the caller's descriptor, which keeps its close-on-exec flag. */
static int install_socket(const struct socket_request *request)
{
    uint32_t fd = (uint32_t)request->call.data.args[0];
    AUTO_FREE char *name = xprintf("fdinfo/%u", fd);
    AUTO(buf) struct buf details = {0};
    process_read((pid_t)request->call.pid, name, &details);

    const char *field = strstr(buf_text(&details), "flags:");
    uint32_t flags = field ? (uint32_t)strtoul(field + strlen("flags:"), NULL, 8) : 0;
    return ioctl(request->seccomp_listener, SECCOMP_IOCTL_NOTIF_ADDFD,
                 &(struct seccomp_notif_addfd){.id = request->call.id,
                                               .flags = SECCOMP_ADDFD_FLAG_SETFD,
                                               .srcfd = (uint32_t)request->socket,
                                               .newfd = fd,
                                               .newfd_flags = flags & O_CLOEXEC});
}

static void *make_connection(void *context)
{
    struct socket_request *request = context;
    int error = connect(request->socket, &request->address.any, request->address_size) < 0 ? errno : 0;
    if (request->replaces && (!error || error == EINPROGRESS) && install_socket(request) < 0)
        error = errno;

    respond(request, error);
    pending_connects--;
    return NULL;
}

/* The jail's network lists its own sockets, each with the file that it is bound to. */
static bool reply_names_file(const struct nlmsghdr *reply, const struct stat *file)
{
    const struct unix_diag_msg *message = NLMSG_DATA(reply);
    int rest = (int)NLMSG_PAYLOAD(reply, sizeof(*message));

    for (const struct rtattr *item = (const void *)(message + 1); RTA_OK(item, rest);
         item = RTA_NEXT(item, rest)) {
        const struct unix_diag_vfs *bound = RTA_DATA(item);
        if (item->rta_type == UNIX_DIAG_VFS && bound->udiag_vfs_ino == (uint32_t)file->st_ino &&
            bound->udiag_vfs_dev == file_device(file->st_dev))
            return true;
    }
    return false;
}

/* Whether a unix socket in the jail's network namespace is bound to this file. */
static bool is_bound_inside(const struct supervisor_fds *shared_fds, const struct stat *file)
{
    struct {
        struct nlmsghdr header;
        struct unix_diag_req body;
    } query = {
        .header = {.nlmsg_len = sizeof(query),
                   .nlmsg_type = SOCK_DIAG_BY_FAMILY,
                   .nlmsg_flags = NLM_F_REQUEST | NLM_F_DUMP},
        .body = {.sdiag_family = AF_UNIX, .udiag_states = UINT32_MAX, .udiag_show = UDIAG_SHOW_VFS},
    };
    struct nlmsghdr replies[32 * KIB / sizeof(struct nlmsghdr)];
    bool found = false;

    if (send(shared_fds->sock_diag, &query, sizeof(query), 0) < 0)
        return false;

    /* The dump is read to its end, so that none of it is left for the next query. */
    for (ssize_t size; (size = recv(shared_fds->sock_diag, replies, sizeof(replies), 0)) > 0;) {
        for (const struct nlmsghdr *reply = replies; NLMSG_OK(reply, size); reply = NLMSG_NEXT(reply, size)) {
            if (reply->nlmsg_type != SOCK_DIAG_BY_FAMILY)
                return found;
            found |= reply_names_file(reply, file);
        }
    }
    return false;
}

/*
 * Resolves the socket's path as the caller would, and checks the file. Returns 0 or an errno for the caller.
 */
static int route_unix(const struct grants *grants, const struct supervisor_fds *shared_fds,
                      struct socket_request *request)
{
    const char *name = request->address.local.sun_path;
    if (!*name) /* an abstract name, which belongs to the socket's network namespace */
        return is_in_jail_netns(shared_fds, request->socket) ? 0 : EACCES;

    AUTO_FREE char *root_link = xprintf("/proc/%u/root", request->call.pid);
    AUTO_FREE char *directory = process_link((pid_t)request->call.pid, "cwd");
    AUTO_FREE char *path = xprintf("%s/%s", *name == '/' || !directory ? "" : directory, name);
    AUTO_CLOSE int root = open(root_link, O_PATH | O_CLOEXEC);
    struct stat file;
    request->target = (int)syscall(SYS_openat2, root, path,
                                   &(struct open_how){.flags = O_PATH | O_CLOEXEC,
                                                      .mode = 0,
                                                      .resolve = RESOLVE_IN_ROOT | RESOLVE_NO_MAGICLINKS},
                                   sizeof(struct open_how));
    if (request->target < 0 || fstat(request->target, &file) < 0)
        return errno;

    bool allowed = is_bound_inside(shared_fds, &file);
    vec_each(granted, &grants->sockets)
        allowed |= granted->device == file.st_dev && granted->inode == file.st_ino;

    /* Connect to the very file that was checked, whatever its path leads to by now. */
    snprintf(request->address.local.sun_path, sizeof(request->address.local.sun_path), "/proc/self/fd/%d",
             request->target);
    request->address_size = sizeof(request->address.local);
    return allowed ? 0 : EACCES;
}

/* Replaces `socket` by a TCP socket of the host that has the same options. Returns 0 or an errno. */
static int move_to_host(struct socket_request *request)
{
    static const struct {
        int level, name;
    } copied[] = {
        {IPPROTO_TCP, TCP_NODELAY}, {SOL_SOCKET, SO_KEEPALIVE}, {SOL_SOCKET, SO_LINGER},
        {SOL_SOCKET, SO_RCVTIMEO},  {SOL_SOCKET, SO_SNDTIMEO},
    };
    AUTO_CLOSE int jail_socket = request->socket;
    request->socket = socket(socket_option(jail_socket, SO_DOMAIN),
                             SOCK_STREAM | SOCK_CLOEXEC | (fcntl(jail_socket, F_GETFL) & O_NONBLOCK), 0);
    request->replaces = true;
    if (request->socket < 0)
        return errno;

    for (size_t i = 0; i < LENGTH(copied); i++) {
        char value[32];
        socklen_t size = sizeof(value);
        if (getsockopt(jail_socket, copied[i].level, copied[i].name, value, &size) == 0)
            setsockopt(request->socket, copied[i].level, copied[i].name, value, size);
    }
    return 0;
}

/* Decides whether a connect() may be made, and prepares the request for it. Returns 0 or an errno. */
static int route(const struct grants *grants, const struct supervisor_fds *shared_fds,
                 struct socket_request *request)
{
    struct address peer;
    bool inside = is_in_jail_netns(shared_fds, request->socket);
    bool internet = address_from_sockaddr(&request->address, request->address_size, &peer);
    if (socket_option(request->socket, SO_DOMAIN) == AF_UNIX)
        return request->address.any.sa_family == AF_UNIX ? route_unix(grants, shared_fds, request) : EINVAL;
    if (!internet || socket_option(request->socket, SO_PROTOCOL) != IPPROTO_TCP)
        return inside ? 0 : EACCES;
    if (grants_allow_peer(grants, &peer))
        return inside ? move_to_host(request) : 0;
    return inside && (address_is_loopback(&peer) || address_is_unspecified(&peer)) ? 0 : EACCES;
}

static int copy_arguments(struct socket_request *request)
{
    const struct seccomp_notif *call = &request->call;
    AUTO_CLOSE int process = (int)syscall(SYS_pidfd_open, process_of_thread((pid_t)call->pid), 0);
    request->socket = (int)syscall(SYS_pidfd_getfd, process, (int)call->data.args[0], 0);
    if (request->socket < 0)
        return errno;
    if (socket_option(request->socket, SO_DOMAIN) < 0)
        return ENOTSOCK;

    request->address_size = call->data.nr == SYS_connect ? (socklen_t)call->data.args[2] : 0;
    if (request->address_size > sizeof(struct sockaddr_storage))
        return EINVAL;
    struct iovec local = {.iov_base = &request->address, .iov_len = request->address_size};
    struct iovec remote = {.iov_len = request->address_size};
    memcpy(&remote.iov_base, &call->data.args[1], sizeof(remote.iov_base));
    if (process_vm_readv((pid_t)call->pid, &local, 1, &remote, 1, 0) != request->address_size)
        return EFAULT;

    /* If the notification is still valid, the caller is alive, so its pid was not reused meanwhile. */
    return ioctl(request->seccomp_listener, SECCOMP_IOCTL_NOTIF_ID_VALID, &call->id) < 0 ? errno : 0;
}

static int make_listener(const struct supervisor_fds *shared_fds, const struct socket_request *request)
{
    /* Otherwise the command could take a host socket whose connection has ended, and listen on the host. */
    if (!is_in_jail_netns(shared_fds, request->socket))
        return EACCES;
    return listen(request->socket, (int)request->call.data.args[1]) < 0 ? errno : 0;
}

static void start_connection(struct socket_request *request)
{
    pthread_t thread;

    if (++pending_connects > PENDING_CONNECT_LIMIT || thread_start(&thread, make_connection, request) != 0) {
        pending_connects--;
        respond(request, EAGAIN);
        return;
    }
    pthread_detach(thread);
}

void gateway_answer(const struct grants *grants, const struct supervisor_fds *shared_fds)
{
    struct socket_request *request = NEW(struct socket_request);
    request->seccomp_listener = shared_fds->seccomp_listener;
    request->socket = request->target = -1;

    int error = ioctl(shared_fds->seccomp_listener, SECCOMP_IOCTL_NOTIF_RECV, &request->call) < 0
                    ? errno
                    : copy_arguments(request);
    if (!error && request->call.data.nr == SYS_listen) {
        respond(request, make_listener(shared_fds, request));
        return;
    }

    if (!error)
        error = route(grants, shared_fds, request);
    if (error)
        respond(request, error);
    else
        start_connection(request);
}
