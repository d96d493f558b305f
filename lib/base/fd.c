/* Helpers for open file descriptors. */
#include "base/fd.h"

#include <errno.h>
#include <fcntl.h>
#include <poll.h>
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
