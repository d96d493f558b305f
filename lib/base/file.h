/* Descriptors, whole files, scratch files, and files that appear only when complete. */
#pragma once

#include <sys/stat.h>
#include <sys/types.h>

#include "base/buf.h"
#include "base/held_path.h"
#include "base/own_files.h"

/* Closes `*fd` if it is open and sets it to -1, leaving errno alone. */
void fd_cleanup(int *fd);
#define AUTO_CLOSE AUTO(fd)

static inline int fd_take(int *fd)
{
    int taken = *fd;
    *fd = -1;
    return taken;
}

/* These two set errno and no message: only the caller knows what the descriptor is. */
int fd_write(int fd, const void *data, size_t size);
/* Reads until `size` bytes or the end, and returns the count. */
ssize_t fd_read_at(int fd, void *data, size_t size, off_t offset);
bool fd_same_file(int a, int b);
/* The path that an open file has now, which the caller frees, or NULL. */
char *fd_path(int fd);
/* Opens the same file anew, as far as its permissions allow; -1 with errno. */
int fd_reopen(int fd, int flags);

static inline int64_t file_time(struct timespec time)
{
    return (int64_t)((uint64_t)time.tv_sec * 1000000000 + (uint64_t)time.tv_nsec);
}

#define DEVICE_MINOR_BITS 20
#define DEVICE_MINOR_MASK ((1U << DEVICE_MINOR_BITS) - 1)

/* A device number as the kernel has it inside, and as events do. */
uint64_t file_device(dev_t device);

/* open(2), for a path that the user gave. Under sudo, /dev/stdin and /dev/fd/N may be pipes of root's that
 * the invoker cannot open again, and then the inherited descriptor is duplicated. */
int file_open(const char *path, int flags);
/* Whether the path leads somewhere, with the caller's effective rights. If not, errno says why. */
bool file_exists(const char *path);
/* Fails unless only root and the real user can change the file, or any directory above it. */
int file_check_private(const char *path);
/* Appends a file's contents, refusing more than `limit` bytes. */
int file_read(const char *path, size_t limit, struct buf *out);
/* Opens a regular file for reading, without touching its atime or following a link; -1 with errno. */
int file_open_regular(const char *path, struct stat *status);
/* Writes a value to an existing kernel file. */
int file_put(const char *path, const char *text);
/* A link's target, which the caller frees, or NULL with errno set. */
char *file_link_target(const char *path);
/* The path of another of our tools, which is installed beside this one. The caller frees it. */
char *file_sibling_program(const char *name);
/* A private file without a name, in `directory` or (for NULL) $TMPDIR. */
int file_scratch(const char *directory);
/* The same for something large: without $TMPDIR it is on a disk, since /tmp is often memory. */
int file_large_scratch(void);
/* The absolute path, without links as far as it exists. The caller frees it. */
char *file_resolve(const char *path);
/* Creates or truncates a private output file with the invoker's rights. */
int file_create(const char *path);
/* Makes a private file unless one is there, which it leaves as it is; -1 with errno. */
int file_ensure(const char *path);

/* Makes a private directory unless it is there, and locks it for as long as the returned descriptor is open.
 */
int file_lock_directory(const char *path);

/* A file being written. Until it is committed, whatever has the name keeps it; a crash leaves nothing. */
struct atomic_file {
    int fd;
    struct held_path *path;
    char *temporary; /* its name in the held directory, while it has one */
};

struct atomic_file *atomic_file_open(const char *path);
/* Syncs the file, renames it into place and syncs the directory. */
int atomic_file_commit(struct atomic_file *file);
void atomic_file_free(struct atomic_file *file);
DEFINE_CLEANUP(atomic_file)
