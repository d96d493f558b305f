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
#include "base/units.h"
#include "sys/processes.h"

#define WAITING_LIMIT 256

/* Everything here is our own copy, so the caller cannot change it between the check and the use. */
struct request {
    struct seccomp_notif call;
    int calls, socket;
    int target;    /* the unix socket's file, held open; or -1 */
    bool replaces; /* the socket is a new one of the host */
    union {
        struct sockaddr any;
        struct sockaddr_un local;
        char bytes[sizeof(struct sockaddr_storage) + 1];
    } address;
    socklen_t address_size;
};

static atomic_int waiting;

static int socket_option(int fd, int name)
{
    int value = -1;
    getsockopt(fd, SOL_SOCKET, name, &value, &(socklen_t){sizeof(value)});
    return value;
}

static bool is_jails_own(const struct portals *portals, int socket)
{
    uint64_t cookies[2] = {0, 1};
    getsockopt(portals->sockets, SOL_SOCKET, SO_NETNS_COOKIE, &cookies[0], &(socklen_t){sizeof(uint64_t)});
    getsockopt(socket, SOL_SOCKET, SO_NETNS_COOKIE, &cookies[1], &(socklen_t){sizeof(uint64_t)});
    return cookies[0] == cookies[1];
}

static void respond(struct request *request, int error)
{
    ioctl(request->calls, SECCOMP_IOCTL_NOTIF_SEND,
          &(struct seccomp_notif_resp){.id = request->call.id, .error = -error});
    fd_cleanup(&request->socket);
    fd_cleanup(&request->target);
    free(request);
}

static int hand_over(const struct request *request)
{
    uint32_t fd = (uint32_t)request->call.data.args[0];
    AUTO_FREE char *name = xprintf("fdinfo/%u", fd);
    AUTO(buf) struct buf details = {0};
    process_read((pid_t)request->call.pid, name, &details);
    uint32_t flags =
        (uint32_t)strtoul((strstr(buf_text(&details), "flags:") ?: "flags:") + strlen("flags:"), NULL, 8);
    return ioctl(request->calls, SECCOMP_IOCTL_NOTIF_ADDFD,
                 &(struct seccomp_notif_addfd){.id = request->call.id,
                                               .flags = SECCOMP_ADDFD_FLAG_SETFD,
                                               .srcfd = (uint32_t)request->socket,
                                               .newfd = fd,
                                               .newfd_flags = flags & O_CLOEXEC});
}

static void *make_connection(void *context)
{
    struct request *request = context;
    int error = connect(request->socket, &request->address.any, request->address_size) < 0 ? errno : 0;
    if (request->replaces && (!error || error == EINPROGRESS) && hand_over(request) < 0)
        error = errno;
    respond(request, error);
    waiting--;
    return NULL;
}

/* The jail's network lists its own sockets, each with the file that it is bound to. */
static bool is_bound_inside(const struct portals *portals, const struct stat *file)
{
    struct {
        struct nlmsghdr header;
        struct unix_diag_req body;
    } question = {{.nlmsg_len = sizeof(question),
                   .nlmsg_type = SOCK_DIAG_BY_FAMILY,
                   .nlmsg_flags = NLM_F_REQUEST | NLM_F_DUMP},
                  {.sdiag_family = AF_UNIX, .udiag_states = UINT32_MAX, .udiag_show = UDIAG_SHOW_VFS}};
    struct nlmsghdr replies[32 * KIB / sizeof(struct nlmsghdr)];
    bool found = false;
    if (send(portals->sockets, &question, sizeof(question), 0) < 0)
        return false;
    for (ssize_t size; (size = recv(portals->sockets, replies, sizeof(replies), 0)) > 0;) {
        for (const struct nlmsghdr *reply = replies; NLMSG_OK(reply, size); reply = NLMSG_NEXT(reply, size)) {
            if (reply->nlmsg_type != SOCK_DIAG_BY_FAMILY)
                return found;
            int rest = (int)NLMSG_PAYLOAD(reply, sizeof(struct unix_diag_msg));
            for (const struct rtattr *item =
                     (const void *)((const struct unix_diag_msg *)NLMSG_DATA(reply) + 1);
                 RTA_OK(item, rest); item = RTA_NEXT(item, rest)) {
                const struct unix_diag_vfs *bound = RTA_DATA(item);
                found |= item->rta_type == UNIX_DIAG_VFS && bound->udiag_vfs_ino == (uint32_t)file->st_ino &&
                         bound->udiag_vfs_dev == file_device(file->st_dev);
            }
        }
    }
    return false;
}

/* These return an errno to refuse the call with, or 0. */
static int route_unix(const struct grants *grants, const struct portals *portals, struct request *request)
{
    const char *name = request->address.local.sun_path;
    if (!*name) /* an abstract name belongs to the socket's network */
        return is_jails_own(portals, request->socket) ? 0 : EACCES;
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
    bool allowed = is_bound_inside(portals, &file);
    vec_each(granted, &grants->sockets)
        allowed |= granted->device == file.st_dev && granted->inode == file.st_ino;
    snprintf(request->address.local.sun_path, sizeof(request->address.local.sun_path), "/proc/self/fd/%d",
             request->target);
    request->address_size = sizeof(request->address.local);
    return allowed ? 0 : EACCES;
}

static int move_to_host(struct request *request)
{
    static const int carried[][2] = {{IPPROTO_TCP, TCP_NODELAY},
                                     {SOL_SOCKET, SO_KEEPALIVE},
                                     {SOL_SOCKET, SO_LINGER},
                                     {SOL_SOCKET, SO_RCVTIMEO},
                                     {SOL_SOCKET, SO_SNDTIMEO}};
    AUTO_CLOSE int own = request->socket;
    request->socket = socket(socket_option(own, SO_DOMAIN),
                             SOCK_STREAM | SOCK_CLOEXEC | (fcntl(own, F_GETFL) & O_NONBLOCK), 0);
    request->replaces = true;
    if (request->socket < 0)
        return errno;
    for (size_t i = 0; i < LENGTH(carried); i++) {
        char value[32];
        socklen_t size = sizeof(value);
        if (getsockopt(own, carried[i][0], carried[i][1], value, &size) == 0)
            setsockopt(request->socket, carried[i][0], carried[i][1], value, size);
    }
    return 0;
}

static int route(const struct grants *grants, const struct portals *portals, struct request *request)
{
    struct address peer;
    bool inside = is_jails_own(portals, request->socket),
         internet = address_from_sockaddr(&request->address, request->address_size, &peer);
    if (socket_option(request->socket, SO_DOMAIN) == AF_UNIX)
        return request->address.any.sa_family == AF_UNIX ? route_unix(grants, portals, request) : EINVAL;
    if (!internet || socket_option(request->socket, SO_PROTOCOL) != IPPROTO_TCP)
        return inside ? 0 : EACCES;
    if (grants_allow_peer(grants, &peer))
        return inside ? move_to_host(request) : 0;
    return inside && (address_is_loopback(&peer) || address_is_unspecified(&peer)) ? 0 : EACCES;
}

static int copy_arguments(struct request *request)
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
    struct iovec ours = {&request->address, request->address_size}, theirs = {NULL, request->address_size};
    memcpy(&theirs.iov_base, &call->data.args[1], sizeof(theirs.iov_base));
    if (process_vm_readv((pid_t)call->pid, &ours, 1, &theirs, 1, 0) != request->address_size)
        return EFAULT;
    /* If the caller still waits, its pid was its own all along. */
    return ioctl(request->calls, SECCOMP_IOCTL_NOTIF_ID_VALID, &call->id) < 0 ? errno : 0;
}

void gateway_answer(const struct grants *grants, const struct portals *portals)
{
    struct request *request = NEW(struct request);
    pthread_t thread;
    request->calls = portals->calls;
    request->socket = request->target = -1;
    int error =
        ioctl(portals->calls, SECCOMP_IOCTL_NOTIF_RECV, &request->call) < 0 ? errno : copy_arguments(request);
    if (!error && request->call.data.nr == SYS_listen) {
        /* A socket of the host whose connection has ended could otherwise be made to listen there. */
        respond(request, !is_jails_own(portals, request->socket)                        ? EACCES
                         : listen(request->socket, (int)request->call.data.args[1]) < 0 ? errno
                                                                                        : 0);
    } else if (error || (error = route(grants, portals, request))) {
        respond(request, error);
    } else if (++waiting > WAITING_LIMIT || pthread_create(&thread, NULL, make_connection, request)) {
        waiting--;
        respond(request, EAGAIN);
    } else {
        pthread_detach(thread);
    }
}
