/*
 * gdb reads programs through the stub, but opens sources itself. It cannot be pointed at the root, since it
 * would follow the symbolic links there to files of the host. So it gets copies, in a tree that only we
 * write.
 *
 * The command may be changing the root meanwhile. Each path there is therefore resolved by the kernel as if
 * the root were ours. A link is copied as one to where it finally leads, within the copies.
 */
#include "run/replay/source_copies.h"

#include <dirent.h>
#include <fcntl.h>
#include <ftw.h>
#include <linux/openat2.h>
#include <stdio.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "base/error.h"
#include "base/file.h"
#include "base/path.h"
#include "base/rights.h"
#include "base/units.h"

/* ks-replay(1) states the first three. */
#define FILE_SIZE_LIMIT (32 * MIB)
#define TOTAL_SIZE_LIMIT GIB
#define PATH_COUNT_LIMIT 500000
#define DEPTH_LIMIT 64
/* A file is text if it has no NUL in so many bytes. */
#define HEAD_SIZE (4 * KIB)

struct seen_file {
    mode_t type; /* the first that the path had; it is passed over if it gets another */
    int64_t changed;
};

int source_copies_open(struct source_copies *copies, const char *recorded_directory)
{
    AUTO_FREE char *parent = file_resolve(getenv("TMPDIR") ?: file_exists("/var/tmp") ? "/var/tmp" : "/tmp");
    AUTO_FREE char *directory = xprintf("%s/ks-replay-XXXXXX", parent ?: "/tmp");
    if (!mkdtemp(directory))
        return fail_errno("cannot make a directory for gdb's sources in %s", parent ?: "/tmp");

    copies->directory = TAKE(directory);
    copies->top = xprintf("%s/root", copies->directory);
    copies->start = xprintf("%s/start", copies->directory);

    AUTO_FREE char *normal = path_absolute("/", recorded_directory);
    AUTO_FREE char *target = xprintf("root%s", normal);
    if (mkdir(copies->top, S_IRWXU) < 0 || symlink(target, copies->start) < 0)
        return fail_errno("cannot write in %s", copies->directory);
    return 0;
}

/* Under sudo, the root's files are nobody's. /proc and the devices are other mounts. */
static int open_in_root(int root, const char *path, int flags, uint64_t resolve)
{
    WITH_RIGHTS(RIGHTS_ROOT);
    struct open_how how = {.flags = (uint64_t)flags | O_CLOEXEC,
                           .resolve = RESOLVE_IN_ROOT | RESOLVE_NO_XDEV | resolve};

    return (int)syscall(SYS_openat2, root, *path ? path : "/", &how, sizeof(how));
}

/* The copy is dated 1970, or gdb would warn that it is newer than the program. */
static void copy_file(struct source_copies *copies, int root, const char *path, const char *copy, size_t size)
{
    AUTO_CLOSE int from = open_in_root(root, path, O_RDONLY | O_NONBLOCK, RESOLVE_NO_SYMLINKS);
    char head[HEAD_SIZE];
    ssize_t count = from < 0 ? -1 : fd_read_at(from, head, sizeof(head), 0);
    if (count <= 0 || memchr(head, '\0', (size_t)count) || size > FILE_SIZE_LIMIT)
        return;

    if (copies->size + size > TOTAL_SIZE_LIMIT) {
        copies->is_full = true;
        return;
    }
    copies->size += size;

    AUTO_FREE char *text = xcalloc(size + 1, 1);
    AUTO_CLOSE int to = open(copy, O_WRONLY | O_CREAT | O_TRUNC | O_NOFOLLOW | O_CLOEXEC, S_IRUSR | S_IWUSR);
    count = fd_read_at(from, text, size, 0);
    if (to >= 0 && count > 0 && fd_write(to, text, (size_t)count) == 0)
        futimens(to, (struct timespec[2]){0});
}

/* /proc shows the path of a file in another mount namespace from the root of that. */
static bool copy_link(const struct source_copies *copies, int root, const char *path, const char *copy)
{
    AUTO_CLOSE int end = open_in_root(root, path, O_PATH, 0);
    AUTO_FREE char *resolved = end < 0 ? NULL : fd_path(end);
    if (!resolved || !path_is_normal(resolved))
        return false;

    AUTO_FREE char *target = xprintf("%s%s", copies->top, resolved);
    unlink(copy);
    return symlink(target, copy) == 0;
}

/* Returns whether it is a directory that has a copy. */
static bool copy_entry(struct source_copies *copies, int root, const char *path)
{
    AUTO_CLOSE int fd = open_in_root(root, path, O_PATH | O_NOFOLLOW, RESOLVE_NO_SYMLINKS);
    AUTO_FREE char *copy = xprintf("%s%s", copies->top, path);
    struct stat status;

    copies->is_full |= copies->seen.entries.count >= PATH_COUNT_LIMIT;
    if (copies->is_full || fd < 0 || fstat(fd, &status) < 0)
        return false;

    struct seen_file *seen = map_make(&copies->seen, bytes_of(path), sizeof(*seen));
    seen->type = seen->type ?: status.st_mode & S_IFMT;
    if (seen->type != (status.st_mode & S_IFMT))
        return false;
    if (S_ISDIR(status.st_mode))
        return mkdir(copy, S_IRWXU) == 0 || errno == EEXIST;
    if (seen->changed == file_time(status.st_ctim))
        return false;

    /* A link that leads nowhere yet is tried again next time. */
    if (S_ISREG(status.st_mode))
        copy_file(copies, root, path, copy, (size_t)status.st_size);
    if (!S_ISLNK(status.st_mode) || copy_link(copies, root, path, copy))
        seen->changed = file_time(status.st_ctim);
    return false;
}

static void copy_directory(struct source_copies *copies, int root, const char *path, unsigned depth)
{
    AUTO_CLOSE int fd = open_in_root(root, path, O_RDONLY | O_DIRECTORY, RESOLVE_NO_SYMLINKS);
    DIR *listing = fd < 0 ? NULL : fdopendir(fd);
    if (!listing)
        return;

    fd_take(&fd);
    for (const struct dirent *entry; !copies->is_full && (entry = readdir(listing));) {
        AUTO_FREE char *below = xprintf("%s/%s", path, entry->d_name);

        if (!streq(entry->d_name, ".") && !streq(entry->d_name, "..") && copy_entry(copies, root, below) &&
            depth < DEPTH_LIMIT)
            copy_directory(copies, root, below, depth + 1);
    }
    closedir(listing);
}

void source_copies_update(struct source_copies *copies, int root)
{
    copy_directory(copies, root, "", 0);
}

static int remove_entry(const char *path, const struct stat *status, int type, struct FTW *walk)
{
    remove(path);
    return 0;
}

void source_copies_cleanup(struct source_copies *copies)
{
    if (copies->directory)
        nftw(copies->directory, remove_entry, DEPTH_LIMIT, FTW_DEPTH | FTW_PHYS);
    free(copies->directory);
    free(copies->top);
    free(copies->start);
    map_cleanup(&copies->seen);
}
