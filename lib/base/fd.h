/* Helpers for open file descriptors. They set errno and no message, since only the caller knows the name. */
#pragma once

#include <sys/types.h>

#include "base/alloc.h"

/* Closes `*fd` if it is open and sets it to -1. It preserves errno. */
void fd_cleanup(int *fd);
#define AUTO_CLOSE AUTO(fd)

/* Transfers ownership: returns the descriptor and leaves -1, so that AUTO_CLOSE does not close it. */
static inline int fd_take(int *fd)
{
    int taken = *fd;
    *fd = -1;
    return taken;
}

/* Writes all `size` bytes. Returns 0 or -1. */
int fd_write(int fd, const void *data, size_t size);
/* Reads until it has `size` bytes or the file ends, and returns the count. */
ssize_t fd_read_at(int fd, void *data, size_t size, off_t offset);
/* Whether the two descriptors refer to the same inode. */
bool fd_same_file(int a, int b);
/* Opens the same file again through /proc/self/fd, which checks its permissions again. */
int fd_reopen(int fd, int flags);

#define FIRST_KEPT_FD 3
/*
 * Closes every descriptor but the standard streams and these, which it moves to FIRST_KEPT_FD and the numbers
 * after it, to be closed at an exec. One that is -1 stays so.
 */
void fds_keep_only(int *const *fds, int count);

/* Sends some data through a unix socket, together with the descriptor `fd`. Returns 0 or -1. */
int fd_send(int channel, int fd, const void *data, size_t size);
/* Returns the descriptor that came with a message, or -1. If no message came, `data` is unchanged. */
int fd_receive(int channel, void *data, size_t size, int flags);
