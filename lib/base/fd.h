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
