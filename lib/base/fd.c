/* Helpers for open file descriptors. */
#include "base/fd.h"

#include <errno.h>
#include <fcntl.h>
#include <poll.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <unistd.h>

void fd_cleanup(int *fd)
{
    int saved_errno = errno;
    if (*fd >= 0)
        close(fd_take(fd));
    errno = saved_errno;
}

int fd_write(int fd, const void *data, size_t size)
{
    for (size_t done = 0; done < size;) {
        ssize_t count = write(fd, (const char *)data + done, size - done);
        if (count >= 0)
            done += (size_t)count;
        else if (errno == EAGAIN) /* Another process that shares the open file made it non-blocking. */
            poll(&(struct pollfd){.fd = fd, .events = POLLOUT}, 1, -1);
        else if (errno != EINTR)
            return -1;
    }
    return 0;
}

ssize_t fd_read_at(int fd, void *data, size_t size, off_t offset)
{
    size_t done = 0;
    while (done < size) {
        ssize_t count = pread(fd, (char *)data + done, size - done, offset + (off_t)done);
        if (count == 0)
            break;
        if (count < 0 && errno != EINTR)
            return -1;
        done += (size_t)MAX(count, 0);
    }
    return (ssize_t)done;
}

bool fd_same_file(int a, int b)
{
    struct stat first, second;
    if (fstat(a, &first) < 0 || fstat(b, &second) < 0)
        return false;
    return first.st_dev == second.st_dev && first.st_ino == second.st_ino;
}

int fd_reopen(int fd, int flags)
{
    AUTO_FREE char *link = xprintf("/proc/self/fd/%d", fd);
    return open(link, flags | O_CLOEXEC);
}

/* Each is first copied above its new place, so that none can replace another that has yet to be moved. */
void fds_keep_only(int *const *fds, int count)
{
    int end = FIRST_KEPT_FD + count;

    for (int i = 0; i < count; i++)
        *fds[i] = fcntl(*fds[i], F_DUPFD, end);
    for (int i = 0; i < count; i++) {
        close(FIRST_KEPT_FD + i);
        *fds[i] = dup3(*fds[i], FIRST_KEPT_FD + i, O_CLOEXEC);
    }
    closefrom(end);
}

union fd_control {
    struct cmsghdr header;
    char room[CMSG_SPACE(sizeof(int))];
};

static struct msghdr message_of(struct iovec *data, union fd_control *control)
{
    return (struct msghdr){
        .msg_iov = data, .msg_iovlen = 1, .msg_control = control, .msg_controllen = sizeof(*control)};
}

int fd_send(int channel, int fd, const void *data, size_t size)
{
    union fd_control control = {
        {.cmsg_len = CMSG_LEN(sizeof(fd)), .cmsg_level = SOL_SOCKET, .cmsg_type = SCM_RIGHTS}};
    struct msghdr message = message_of(&(struct iovec){(void *)data, size}, &control);

    memcpy(CMSG_DATA(&control.header), &fd, sizeof(fd));
    return sendmsg(channel, &message, MSG_NOSIGNAL) < 0 ? -1 : 0;
}

int fd_receive(int channel, void *data, size_t size, int flags)
{
    union fd_control control = {{0}};
    struct msghdr message = message_of(&(struct iovec){data, size}, &control);
    int fd = -1;

    if (recvmsg(channel, &message, MSG_CMSG_CLOEXEC | flags) > 0 && control.header.cmsg_type == SCM_RIGHTS)
        memcpy(&fd, CMSG_DATA(&control.header), sizeof(fd));
    return fd;
}
