/* The socket is abstract, so it needs no file and is gone with ks-vet, however that ends. */
#include "run/vet/hook_channel.h"

#include <poll.h>
#include <sys/socket.h>
#include <sys/un.h>
#include <unistd.h>

#include "base/address.h"
#include "base/error.h"
#include "base/fd.h"
#include "base/units.h"

#define BACKLOG 8
#define READ_SIZE (64 * KIB)
#define TRANSFER_LIMIT (16 * MIB)
/* A caller that connects and then says nothing must not hold up the recording. */
#define TRANSFER_TIMEOUT_SECONDS 5

int hook_channel_open(struct hook_channel *channel)
{
    /* Binding to no name at all makes the kernel choose a free one. */
    struct sockaddr_un address = {.sun_family = AF_UNIX};
    socklen_t size = sizeof(address) - 1;

    channel->listener = socket(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC | SOCK_NONBLOCK, 0);
    if (channel->listener < 0 ||
        bind(channel->listener, (struct sockaddr *)&address, sizeof(sa_family_t)) < 0 ||
        listen(channel->listener, BACKLOG) < 0 ||
        getsockname(channel->listener, (struct sockaddr *)&address, &size) < 0)
        return fail_errno("cannot make a socket for it");

    channel->name = xstrdup(address.sun_path + 1);
    channel->address = xprintf(UNIX_PREFIX "@%s", channel->name);
    return 0;
}

bool hook_channel_has_caller(const struct hook_channel *channel)
{
    return poll(&(struct pollfd){.fd = channel->listener, .events = POLLIN}, 1, 0) > 0;
}

static int receive_all(int fd, struct buf *out)
{
    while (out->size < TRANSFER_LIMIT) {
        ssize_t size = read(fd, buf_reserve(out, READ_SIZE), READ_SIZE);
        if (size <= 0)
            return (int)size;
        out->size += (size_t)size;
    }
    errno = EMSGSIZE;
    return -1;
}

static int send_all(int fd, struct bytes data)
{
    while (data.size) {
        ssize_t size = send(fd, data.data, data.size, MSG_NOSIGNAL);
        if (size < 0)
            return -1;
        data = (struct bytes){data.data + size, data.size - (size_t)size};
    }
    return 0;
}

int hook_channel_accept(const struct hook_channel *channel, uid_t uid, struct buf *request)
{
    struct timeval timeout = {.tv_sec = TRANSFER_TIMEOUT_SECONDS};
    struct ucred peer;
    socklen_t size = sizeof(peer);

    AUTO_CLOSE int connection = accept4(channel->listener, NULL, NULL, SOCK_CLOEXEC);
    if (connection < 0 || getsockopt(connection, SOL_SOCKET, SO_PEERCRED, &peer, &size) < 0 ||
        peer.uid != uid)
        return -1;

    setsockopt(connection, SOL_SOCKET, SO_RCVTIMEO, &timeout, sizeof(timeout));
    setsockopt(connection, SOL_SOCKET, SO_SNDTIMEO, &timeout, sizeof(timeout));
    return receive_all(connection, request) < 0 ? -1 : fd_take(&connection);
}

void hook_channel_reply(int connection, struct bytes reply)
{
    /* If the hook is gone, the verdict at the end still reaches the user. */
    send_all(connection, reply);
    shutdown(connection, SHUT_RDWR);
}

void hook_channel_cleanup(struct hook_channel *channel)
{
    fd_cleanup(&channel->listener);
    free(TAKE(channel->name));
    free(TAKE(channel->address));
}

int hook_channel_call(const char *name, struct bytes request, struct buf *reply)
{
    struct sockaddr_un address = {.sun_family = AF_UNIX};
    size_t length = MIN(strlen(name), sizeof(address.sun_path) - 1);
    memcpy(address.sun_path + 1, name, length);

    AUTO_CLOSE int fd = socket(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0);
    if (fd < 0 ||
        connect(fd, (struct sockaddr *)&address,
                (socklen_t)(offsetof(struct sockaddr_un, sun_path) + 1 + length)) < 0 ||
        send_all(fd, request) < 0 || shutdown(fd, SHUT_WR) < 0 || receive_all(fd, reply) < 0)
        return fail_errno("cannot reach the ks-vet that installed this hook");
    return 0;
}
