#include "base/file.h"

#include <fcntl.h>
#include <limits.h>
#include <poll.h>
#include <stdio.h>
#include <sys/file.h>
#include <sys/sysmacros.h>
#include <unistd.h>

#include "base/error.h"
#include "base/host.h"
#include "base/path.h"
#include "base/units.h"

void fd_cleanup(int *fd)
{
    int saved = errno;
    if (*fd >= 0)
        close(fd_take(fd));
    errno = saved;
}

int fd_write(int fd, const void *data, size_t size)
{
    for (size_t done = 0; done < size;) {
        ssize_t count = write(fd, (const char *)data + done, size - done);
        if (count >= 0)
            done += (size_t)count;
        else if (errno == EAGAIN) /* another holder of the descriptor made it non-blocking */
            poll(&(struct pollfd){fd, POLLOUT, 0}, 1, -1);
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
    return !fstat(a, &first) && !fstat(b, &second) && first.st_dev == second.st_dev &&
           first.st_ino == second.st_ino;
}

uint64_t file_device(dev_t device)
{
    return (uint64_t)major(device) << 20 | minor(device);
}

/* The numbers are those of the kernel's Documentation/admin-guide/devices.txt. */
static const char *character_device_kind(uint64_t major, uint64_t minor)
{
    if (major == 1 && (minor == 3 || minor == 5 || (minor >= 7 && minor <= 9)))
        return "null"; /* null, zero, full, random, urandom */
    return major == 4 || major == 5 || (major >= 136 && major <= 143) ? "terminal" : "device";
}

const char *file_kind(mode_t mode, uint64_t special_device)
{
    switch (mode & S_IFMT) {
    case S_IFREG:
        return "file";
    case S_IFDIR:
        return "directory";
    case S_IFLNK:
        return "link";
    case S_IFIFO:
        return "pipe";
    case S_IFSOCK:
        return "socket";
    case S_IFBLK:
        return "device";
    case S_IFCHR:
        return character_device_kind(special_device >> 20, special_device & 0xfffff);
    default:
        return "anonymous";
    }
}

int file_read(const char *path, size_t limit, struct buf *out)
{
    CLEANUP(fd) int fd = open(path, O_RDONLY | O_CLOEXEC);
    if (fd < 0)
        return fail_errno("%s", path);
    for (size_t start = out->size;;) {
        ssize_t count = read(fd, buf_reserve(out, 16 * KIB), 16 * KIB);
        if (count == 0)
            return 0;
        if (count < 0 && errno != EINTR)
            return fail_errno("%s", path);
        out->size += (size_t)MAX(count, 0);
        if (out->size - start > limit)
            return fail("%s: larger than the limit of %s", path, show_size(limit).text);
    }
}

int file_open_regular(const char *path, struct stat *status)
{
    int flags = O_RDONLY | O_CLOEXEC | O_NOFOLLOW | O_NONBLOCK | O_NOCTTY;
    CLEANUP(fd) int fd = open(path, flags | O_NOATIME);
    if (fd < 0 && errno == EPERM)
        fd = open(path, flags);
    if (fd < 0 || fstat(fd, status) < 0)
        return -1;
    errno = EINVAL;
    return S_ISREG(status->st_mode) ? fd_take(&fd) : -1;
}

int file_put(const char *path, const char *text)
{
    CLEANUP(fd) int fd = open(path, O_WRONLY | O_CLOEXEC);
    return fd < 0 || fd_write(fd, text, strlen(text)) < 0 ? fail_errno("%s", path) : 0;
}

char *file_link_target(const char *path)
{
    char target[PATH_MAX + 1];
    ssize_t size = readlink(path, target, sizeof(target));
    return size < 0 ? NULL : xmemdup(target, (size_t)size);
}

/* Not every file system has O_TMPFILE. Where a name is needed, `*name` gets it. */
static int open_temporary(const char *directory, char **name)
{
    int fd = open(directory, O_TMPFILE | O_RDWR | O_CLOEXEC, 0600);
    if (fd >= 0 || (errno != EOPNOTSUPP && errno != EISDIR))
        return fd;
    CLEANUP(heap) char *pattern = xprintf("%s/.ks-XXXXXX", directory);
    fd = mkostemp(pattern, O_CLOEXEC);
    if (fd >= 0)
        *name = TAKE(pattern);
    return fd;
}

char *file_sibling_program(const char *name)
{
    CLEANUP(heap) char *self = file_link_target("/proc/self/exe");
    CLEANUP(heap) char *directory = self ? path_dirname(self) : NULL;
    return directory ? path_absolute(directory, name) : xstrdup(name);
}

int file_scratch(const char *directory)
{
    if (!directory)
        directory = getenv("TMPDIR");
    if (!directory || !*directory)
        directory = "/tmp";
    CLEANUP(heap) char *name = NULL;
    int fd = open_temporary(directory, &name);
    if (name)
        unlink(name);
    return fd < 0 ? fail_errno("cannot make a scratch file in %s", directory) : fd;
}

int file_large_scratch(void)
{
    int fd = getenv("TMPDIR") ? -1 : file_scratch("/var/tmp");
    return fd >= 0 ? fd : file_scratch(NULL);
}

char *file_resolve(const char *path)
{
    char *resolved = realpath(path, NULL);
    if (resolved || streq(path, "/") || streq(path, "."))
        return resolved ?: xstrdup(path);
    CLEANUP(heap) char *parent = path_dirname(path);
    CLEANUP(heap) char *resolved_parent = file_resolve(parent);
    return path_absolute(resolved_parent, path_basename(path));
}

static void give_to_invoker(int fd)
{
    uid_t uid;
    gid_t gid;
    /* A file system without owners refuses, and there the file is usable as it is. */
    if (host_sudo_user(&uid, &gid))
        (void)!fchown(fd, uid, gid);
}

static int create_new(const char *path)
{
    int fd = open(path, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0600);
    if (fd >= 0)
        give_to_invoker(fd);
    return fd;
}

int file_create(const char *path)
{
    int fd = create_new(path);
    if (fd < 0 && errno == EEXIST)
        fd = open(path, O_WRONLY | O_CREAT | O_TRUNC | O_CLOEXEC, 0600);
    return fd < 0 ? fail_errno("cannot write %s", path) : fd;
}

int file_ensure(const char *path)
{
    CLEANUP(fd) int fd = create_new(path);
    return fd < 0 && errno != EEXIST ? -1 : 0;
}

int file_lock_directory(const char *path)
{
    uid_t uid;
    gid_t gid;
    CLEANUP(fd) int fd = -1;
    if ((mkdir(path, 0700) == 0 ? host_sudo_user(&uid, &gid) && lchown(path, uid, gid) < 0
                                : errno != EEXIST) ||
        (fd = open(path, O_RDONLY | O_DIRECTORY | O_CLOEXEC)) < 0)
        return fail_errno("%s", path);
    /* The children of a process that has just been killed may hold the lock for a moment more. */
    for (int tries = 0; flock(fd, LOCK_EX | LOCK_NB) < 0; usleep(10000))
        if (++tries == 50)
            return fail("another process is using %s", path);
    return fd_take(&fd);
}

struct draft *draft_open(const char *path)
{
    CLEANUP(draft) struct draft *draft = NEW(struct draft);
    CLEANUP(heap) char *directory = path_dirname(path);
    struct stat status;
    draft->fd = -1;
    draft->path = xstrdup(path);
    if (stat(path, &status) == 0 && !S_ISREG(status.st_mode)) {
        error_set(0, "cannot write %s: it exists and is not a regular file", path);
        return NULL;
    }
    draft->fd = open_temporary(directory, &draft->temporary);
    if (draft->fd < 0) {
        error_set(errno, "cannot write %s", path);
        return NULL;
    }
    give_to_invoker(draft->fd);
    return TAKE(draft);
}

/* link() cannot replace a file, so an unnamed one gets a temporary name first. */
static int give_temporary_name(struct draft *draft, const char *directory)
{
    CLEANUP(heap) char *self = xprintf("/proc/self/fd/%d", draft->fd);
    CLEANUP(heap) char *name = xprintf("%s/.ks-%d-%lld", directory, getpid(), (long long)host_monotonic());
    if (linkat(AT_FDCWD, self, AT_FDCWD, name, AT_SYMLINK_FOLLOW) < 0)
        return -1;
    draft->temporary = TAKE(name);
    return 0;
}

int draft_commit(struct draft *draft)
{
    CLEANUP(heap) char *directory = path_dirname(draft->path);
    if (fsync(draft->fd) < 0 || (!draft->temporary && give_temporary_name(draft, directory) < 0) ||
        rename(draft->temporary, draft->path) < 0)
        return fail_errno("cannot write %s", draft->path);
    replace_string(&draft->temporary, NULL);
    CLEANUP(fd) int parent = open(directory, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
    if (parent >= 0 && fsync(parent) < 0 && errno != EINVAL)
        return fail_errno("cannot sync %s", directory);
    return 0;
}

void draft_free(struct draft *draft)
{
    if (!draft)
        return;
    if (draft->temporary)
        unlink(draft->temporary);
    fd_cleanup(&draft->fd);
    free(draft->temporary);
    free(draft->path);
    free(draft);
}
