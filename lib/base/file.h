/*
 * Operations on files by path. A function here that returns -1 leaves an error message, unless its comment
 * says that it sets errno. A file or directory is called private if its mode is 0600 or 0700.
 */
#pragma once

#include <sys/stat.h>
#include <sys/types.h>

#include "base/atomic_file.h"
#include "base/buf.h"
#include "base/fd.h"
#include "base/own_files.h"

/* A time from struct stat, in nanoseconds. It wraps on overflow, since a file can be given any time. */
static inline int64_t file_time(struct timespec time)
{
    return (int64_t)((uint64_t)time.tv_sec * 1000000000 + (uint64_t)time.tv_nsec);
}

static inline int64_t statx_time(struct statx_timestamp time)
{
    return file_time((struct timespec){time.tv_sec, time.tv_nsec});
}

#define DEVICE_MINOR_BITS 20
#define DEVICE_MINOR_MASK ((1U << DEVICE_MINOR_BITS) - 1)

/* Converts a dev_t from stat(2) to the kernel's internal encoding (MKDEV), which events use. */
uint64_t file_device(dev_t device);

/* Paths. The caller frees each result. */

/* The target of a symbolic link, or NULL with errno set. */
char *file_link_target(const char *path);
/* The current path of an open file, or NULL with errno set. */
char *fd_path(int fd);
/* Like realpath(3), but the last components need not exist. */
char *file_resolve(const char *path);
/* The path of another of our tools, which is installed beside this one. */
char *file_sibling_program(const char *name);

/* Checking and reading. */

/* Whether stat(2) succeeds, with the caller's effective rights. If not, errno says why. */
bool file_exists(const char *path);
/* Fails unless only root and the real user can change the file, or any directory above it. */
int file_check_private(const char *path);
/*
 * open(2), for a path that the user gave; it sets errno. Under sudo, /dev/stdin and /dev/fd/N may be pipes
 * that belong to root and that the invoker cannot open again. In that case the inherited descriptor is
 * duplicated.
 */
int file_open(const char *path, int flags);
/* Opens a regular file for reading, without changing its atime or following a link; it sets errno. */
int file_open_regular(const char *path, struct stat *status);
/* Appends a file's contents to `out`. It fails if there are more than `limit` bytes. */
int file_read(const char *path, size_t limit, struct buf *out);

/* Creating and writing. */

/* Writes a value to an existing file of procfs, sysfs or cgroupfs. */
int file_put(const char *path, const char *text);
/* Creates or truncates a private output file with the invoker's rights, and returns its descriptor. */
int file_create(const char *path);
/* Creates an empty private file. An existing file is left as it is. It sets errno. */
int file_ensure(const char *path);
/* Creates a private directory unless it exists, and returns a descriptor that holds an flock(2) on it. */
int file_lock_directory(const char *path);

/* Temporary files. */

/* Opens a private file without a name in `directory`. For NULL, that is $TMPDIR or else /tmp. */
int file_scratch(const char *directory);
/* The same for a large file. Without $TMPDIR it prefers /var/tmp, since /tmp is often a tmpfs. */
int file_large_scratch(void);
/*
 * Opens a private file in `directory` with O_TMPFILE; it sets errno. If the file system lacks O_TMPFILE, the
 * file is created under a temporary name. That is stored in `*name`, and the caller must unlink and free it.
 */
int file_open_temporary(int directory, char **name);
/* A name for a temporary file that no other thread or process uses. The caller frees it. */
char *file_temporary_name(void);
