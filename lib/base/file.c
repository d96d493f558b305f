#include "base/file.h"

#include <fcntl.h>
#include <limits.h>
#include <poll.h>
#include <stdio.h>
#include <sys/file.h>
#include <sys/sysmacros.h>
#include <sys/xattr.h>
#include <unistd.h>

#include "base/error.h"
#include "base/host.h"
#include "base/path.h"
#include "base/rights.h"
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
            poll(&(struct pollfd){.fd = fd, .events = POLLOUT, .revents = 0}, 1, -1);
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

char *fd_path(int fd)
{
    AUTO_FREE char *link = xprintf("/proc/self/fd/%d", fd);
    return file_link_target(link);
}

int fd_reopen(int fd, int flags)
{
    AUTO_FREE char *link = xprintf("/proc/self/fd/%d", fd);
    return open(link, flags | O_CLOEXEC);
}

/* The descriptor that we inherited and that the path names, or -1. Our own are all close-on-exec. */
static int inherited_descriptor(const char *path)
{
    static const char *const standard[] = {"/dev/stdin", "/dev/stdout", "/dev/stderr"};
    int64_t number = -1;
    for (size_t fd = 0; fd < LENGTH(standard); fd++)
        if (streq(path, standard[fd]))
            return (int)fd;
    if (!starts_with(path, "/dev/fd/") || parse_number(path_basename(path), &number) < 0 || number > INT_MAX)
        return -1;
    return fcntl((int)number, F_GETFD) == 0 ? (int)number : -1;
}

int file_open(const char *path, int flags)
{
    int fd = open(path, flags | O_CLOEXEC, 0600);
    if (fd >= 0 || errno != EACCES)
        return fd;

    int inherited = inherited_descriptor(path);
    errno = EACCES;
    return inherited < 0 ? -1 : fcntl(inherited, F_DUPFD_CLOEXEC, 0);
}

bool file_exists(const char *path)
{
    return stat(path, &(struct stat){0}) == 0;
}

uint64_t file_device(dev_t device)
{
    return (uint64_t)major(device) << DEVICE_MINOR_BITS | minor(device);
}

int file_read(const char *path, size_t limit, struct buf *out)
{
    AUTO_CLOSE int fd = file_open(path, O_RDONLY);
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
    AUTO_CLOSE int fd = open(path, flags | O_NOATIME);
    if (fd < 0 && errno == EPERM)
        fd = open(path, flags);
    if (fd < 0 || fstat(fd, status) < 0)
        return -1;
    errno = EINVAL;
    return S_ISREG(status->st_mode) ? fd_take(&fd) : -1;
}

int file_put(const char *path, const char *text)
{
    AUTO_CLOSE int fd = open(path, O_WRONLY | O_CLOEXEC);
    return fd < 0 || fd_write(fd, text, strlen(text)) < 0 ? fail_errno("%s", path) : 0;
}

char *file_link_target(const char *path)
{
    char target[PATH_MAX + 1];
    ssize_t size = readlink(path, target, sizeof(target));
    return size < 0 ? NULL : xmemdup(target, (size_t)size);
}

static char *temporary_name(void)
{
    return xprintf(".ks-%d-%lld", gettid(), (long long)host_monotonic());
}

/* Not every file system has O_TMPFILE. Where a name is needed, `*name` gets it. */
static int open_temporary(int directory, char **name)
{
    int fd = openat(directory, ".", O_TMPFILE | O_RDWR | O_CLOEXEC, 0600);
    if (fd >= 0 || (errno != EOPNOTSUPP && errno != EISDIR))
        return fd;

    AUTO_FREE char *chosen = temporary_name();
    fd = openat(directory, chosen, O_RDWR | O_CREAT | O_EXCL | O_CLOEXEC, 0600);
    if (fd >= 0)
        *name = TAKE(chosen);
    return fd;
}

char *file_sibling_program(const char *name)
{
    AUTO_FREE char *self = file_link_target("/proc/self/exe");
    AUTO_FREE char *directory = self ? path_dirname(self) : NULL;
    return directory ? path_absolute(directory, name) : xstrdup(name);
}

int file_scratch(const char *directory)
{
    WITH_RIGHTS(RIGHTS_INVOKER);
    const char *chosen = getenv("TMPDIR"), *origin = "";
    if (!directory && chosen && *chosen) {
        directory = chosen;
        origin = " (TMPDIR)";
    } else if (!directory) {
        directory = "/tmp";
    }

    AUTO_FREE char *name = NULL;
    AUTO_CLOSE int parent = open(directory, O_PATH | O_DIRECTORY | O_CLOEXEC);
    int fd = parent < 0 ? -1 : open_temporary(parent, &name);
    if (name)
        unlinkat(parent, name, 0);
    return fd < 0 ? fail_errno("cannot make a scratch file in %s%s", directory, origin) : fd;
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
    AUTO_FREE char *parent = path_dirname(path);
    AUTO_FREE char *resolved_parent = file_resolve(parent);
    return path_absolute(resolved_parent, path_basename(path));
}

int file_create(const char *path)
{
    WITH_RIGHTS(RIGHTS_INVOKER);
    struct stat status;
    /* An earlier command, run with --user, could have left it there for us. */
    if (lstat(path, &status) == 0 && S_ISLNK(status.st_mode) && status.st_uid != 0 &&
        status.st_uid != geteuid())
        return fail("cannot write %s: it is a symbolic link that another user made", path);

    int fd = file_open(path, O_WRONLY | O_CREAT | O_TRUNC);
    return fd < 0 ? fail_errno("cannot write %s", path) : fd;
}

int file_ensure(const char *path)
{
    AUTO_CLOSE int fd = open(path, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0600);
    return fd < 0 && errno != EEXIST ? -1 : 0;
}

static bool others_can_change(const char *path, const struct stat *status)
{
    if (status->st_uid != 0 && status->st_uid != getuid())
        return true;
    if (!S_ISDIR(status->st_mode))
        return status->st_mode & (S_IWGRP | S_IWOTH);

    /* In a sticky directory nobody can replace a name that is ours. */
    if (status->st_mode & S_ISVTX)
        return false;
    /* Many systems give each user a group of their own, and a umask of 002. */
    bool own_group = status->st_gid == getgid() && getxattr(path, "system.posix_acl_access", NULL, 0) < 0;
    return status->st_mode & (own_group ? S_IWOTH : S_IWGRP | S_IWOTH);
}

int file_check_private(const char *path)
{
    AUTO_FREE char *step = file_resolve(path);
    for (;; replace_string(&step, path_dirname(step))) {
        struct stat status;
        bool exists = lstat(step, &status) == 0;
        if (!exists && errno != ENOENT)
            return fail_errno("%s", step);
        if (exists && others_can_change(step, &status))
            return fail("another user can change %s", step);
        if (streq(step, "/") || streq(step, "."))
            return 0;
    }
}

int file_lock_directory(const char *path)
{
    WITH_RIGHTS(RIGHTS_INVOKER);
    AUTO_CLOSE int fd = -1;
    if ((mkdir(path, 0700) < 0 && errno != EEXIST) ||
        (fd = open(path, O_RDONLY | O_DIRECTORY | O_CLOEXEC)) < 0)
        return fail_errno("%s", path);
    /* The children of a process that has just been killed may hold the lock for a moment more. */
    for (int tries = 0; flock(fd, LOCK_EX | LOCK_NB) < 0; usleep(10000))
        if (++tries == 50)
            return fail("another process is using %s", path);
    return fd_take(&fd);
}

struct atomic_file *atomic_file_open(const char *path)
{
    WITH_RIGHTS(RIGHTS_INVOKER);
    AUTO(atomic_file) struct atomic_file *file = NEW(struct atomic_file);
    struct stat status;
    file->fd = -1;
    if (stat(path, &status) == 0 && !S_ISREG(status.st_mode)) {
        error_set(0, "cannot write %s: it exists and is not a regular file", path);
        return NULL;
    }

    file->path = held_path_open(path);
    if (file->path)
        file->fd = open_temporary(file->path->directory, &file->temporary);
    if (file->fd < 0) {
        error_set(errno, "cannot write %s", path);
        return NULL;
    }
    return TAKE(file);
}

/* link() cannot replace a file, so an unnamed one gets a temporary name first. */
static int give_temporary_name(struct atomic_file *file)
{
    AUTO_FREE char *self = xprintf("/proc/self/fd/%d", file->fd);
    AUTO_FREE char *name = temporary_name();
    if (held_path_revive(file->path) < 0 ||
        linkat(AT_FDCWD, self, file->path->directory, name, AT_SYMLINK_FOLLOW) < 0)
        return -1;
    file->temporary = TAKE(name);
    return 0;
}

int atomic_file_commit(struct atomic_file *file)
{
    WITH_RIGHTS(RIGHTS_INVOKER);
    const struct held_path *path = file->path;
    if (fsync(file->fd) < 0 || (!file->temporary && give_temporary_name(file) < 0) ||
        renameat(path->directory, file->temporary, path->directory, path->name) < 0)
        return fail_errno("cannot write %s", path->given);
    replace_string(&file->temporary, NULL);

    AUTO_CLOSE int parent = openat(path->directory, ".", O_RDONLY | O_DIRECTORY | O_CLOEXEC);
    if (parent >= 0 && fsync(parent) < 0 && errno != EINVAL)
        return fail_errno("cannot sync %s", path->parent);
    return 0;
}

void atomic_file_free(struct atomic_file *file)
{
    if (!file)
        return;
    WITH_RIGHTS(RIGHTS_INVOKER);
    if (file->temporary)
        unlinkat(file->path->directory, file->temporary, 0);
    fd_cleanup(&file->fd);
    free(file->temporary);
    held_path_free(file->path);
    free(file);
}
