/* The type of a mount comes from mountinfo, since statfs(2) would ask the server. */
#include "sys/served_files.h"

#include <fcntl.h>
#include <linux/openat2.h>
#include <poll.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "base/fd.h"
#include "base/text.h"

static bool has_server(const struct mount_entry *mount)
{
    static const char *const prefixes[] = {"fuse", "nfs", "cifs",   "smb",     "9p",
                                           "ceph", "afs", "lustre", "virtiofs"};

    for (size_t i = 0; i < LENGTH(prefixes); i++)
        if (starts_with(mount->type, prefixes[i]))
            return !streq(mount->type, "fusectl") && !streq(mount->type, "nfsd");
    return false;
}

static void forget_mounts(struct served_files *served)
{
    mounts_cleanup(&served->table);
    served->table = (mounts){0};
}

/* The kernel reports POLLPRI on an open mountinfo once after each change to the mounts. */
static void follow_mounts(struct served_files *served)
{
    if (served->watching && poll(&(struct pollfd){.fd = served->mountinfo, .events = POLLPRI}, 1, 0) <= 0)
        return;
    if (!served->watching)
        served->mountinfo = open("/proc/self/mountinfo", O_RDONLY | O_CLOEXEC);
    served->watching = true;

    forget_mounts(served);
    if (mounts_read(&served->table) < 0)
        return;
    vec_each(mount, &served->table)
        if (has_server(mount))
            return;
    forget_mounts(served);
}

bool served_files_has(struct served_files *served, const char *path)
{
    follow_mounts(served);

    const struct mount_entry *mount = served->table.count ? mounts_find(&served->table, path, NULL) : NULL;
    return mount && has_server(mount);
}

int served_files_lstat(struct served_files *served, const char *path, struct stat *status)
{
    if (!served_files_has(served, path))
        return lstat(path, status);

    struct open_how how = {.flags = O_PATH | O_NOFOLLOW | O_CLOEXEC, .resolve = RESOLVE_CACHED};
    AUTO_CLOSE int file = (int)syscall(SYS_openat2, AT_FDCWD, path, &how, sizeof(how));
    struct statx found;
    if (file < 0 || statx(file, "", AT_EMPTY_PATH | AT_STATX_DONT_SYNC, STATX_BASIC_STATS, &found) < 0)
        return -1;

    *status = (struct stat){
        .st_ino = found.stx_ino,
        .st_size = (off_t)found.stx_size,
        .st_mtim = {.tv_sec = found.stx_mtime.tv_sec, .tv_nsec = found.stx_mtime.tv_nsec},
        .st_ctim = {.tv_sec = found.stx_ctime.tv_sec, .tv_nsec = found.stx_ctime.tv_nsec},
    };
    return 0;
}

void served_files_cleanup(struct served_files *served)
{
    if (served->watching)
        fd_cleanup(&served->mountinfo);
    mounts_cleanup(&served->table);
}
