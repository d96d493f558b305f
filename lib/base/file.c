/* Operations on files by path: opening, reading, scratch files, and checks of who can change them. */
#include "base/file.h"

#include <fcntl.h>
#include <limits.h>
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

#define READ_SIZE (16 * KIB)
#define LOCK_ATTEMPTS 50
#define LOCK_RETRY_MICROSECONDS 10000

char *fd_path(int fd)
{
    AUTO_FREE char *link = xprintf("/proc/self/fd/%d", fd);
    return file_link_target(link);
}

/*
 * If `path` is /dev/stdin, /dev/fd/N or the like, and names a descriptor that we inherited, returns its
 * number. Otherwise returns -1. Descriptors that we opened ourselves are told apart by FD_CLOEXEC, which they
 * all have.
 */
static int inherited_descriptor(const char *path)
{
    static const char *const standard[] = {"/dev/stdin", "/dev/stdout", "/dev/stderr"};
    for (size_t fd = 0; fd < LENGTH(standard); fd++)
        if (streq(path, standard[fd]))
            return (int)fd;

    int64_t number = -1;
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
        ssize_t count = read(fd, buf_reserve(out, READ_SIZE), READ_SIZE);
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
    if (fd < 0 && errno == EPERM) /* O_NOATIME is only for the owner of the file. */
        fd = open(path, flags);
    if (fd < 0 || fstat(fd, status) < 0)
        return -1;

    errno = EINVAL;
    return S_ISREG(status->st_mode) ? fd_take(&fd) : -1;
}

int file_put(const char *path, const char *text)
{
    AUTO_CLOSE int fd = open(path, O_WRONLY | O_CLOEXEC);
    if (fd < 0 || fd_write(fd, text, strlen(text)) < 0)
        return fail_errno("%s", path);
    return 0;
}

char *file_link_target(const char *path)
{
    char target[PATH_MAX + 1];
    ssize_t size = readlink(path, target, sizeof(target));
    return size < 0 ? NULL : xmemdup(target, (size_t)size);
}

char *file_temporary_name(void)
{
    return xprintf(".ks-%d-%lld", gettid(), (long long)host_monotonic());
}

int file_open_temporary(int directory, char **name)
{
    int fd = openat(directory, ".", O_TMPFILE | O_RDWR | O_CLOEXEC, 0600);
    if (fd >= 0 || (errno != EOPNOTSUPP && errno != EISDIR))
        return fd;

    /* This file system does not support O_TMPFILE. */
    AUTO_FREE char *chosen = file_temporary_name();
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
    const char *tmpdir = getenv("TMPDIR");
    const char *origin = "";
    if (!directory && tmpdir && *tmpdir) {
        directory = tmpdir;
        origin = " (TMPDIR)";
    } else if (!directory) {
        directory = "/tmp";
    }

    AUTO_FREE char *name = NULL;
    AUTO_CLOSE int parent = open(directory, O_PATH | O_DIRECTORY | O_CLOEXEC);
    int fd = parent < 0 ? -1 : file_open_temporary(parent, &name);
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
    /* A command that was run earlier with --user could have left a link there, to redirect our output. */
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

    /* In a sticky directory, other users cannot rename or remove our entries. */
    if (status->st_mode & S_ISVTX)
        return false;

    /*
     * Many systems give each user a group of their own and a umask of 002, so S_IWGRP is accepted for our own
     * group. With an ACL those bits are the mask, and may stand for other users.
     */
    bool own_group = status->st_gid == getgid() && getxattr(path, "system.posix_acl_access", NULL, 0) < 0;
    return status->st_mode & (own_group ? S_IWOTH : S_IWGRP | S_IWOTH);
}

int file_check_private(const char *path)
{
    AUTO_FREE char *current = file_resolve(path);
    for (;;) {
        struct stat status;
        bool exists = lstat(current, &status) == 0;
        if (!exists && errno != ENOENT)
            return fail_errno("%s", current);
        if (exists && others_can_change(current, &status))
            return fail("another user can change %s", current);

        if (streq(current, "/") || streq(current, "."))
            return 0;
        replace_string(&current, path_dirname(current));
    }
}

int file_lock_directory(const char *path)
{
    WITH_RIGHTS(RIGHTS_INVOKER);
    if (mkdir(path, 0700) < 0 && errno != EEXIST)
        return fail_errno("%s", path);
    AUTO_CLOSE int fd = open(path, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
    if (fd < 0)
        return fail_errno("%s", path);

    /* The children of a process that has just been killed may hold the lock for a moment more. */
    for (int attempt = 1; flock(fd, LOCK_EX | LOCK_NB) < 0; attempt++) {
        if (attempt == LOCK_ATTEMPTS)
            return fail("another process is using %s", path);
        usleep(LOCK_RETRY_MICROSECONDS);
    }
    return fd_take(&fd);
}
