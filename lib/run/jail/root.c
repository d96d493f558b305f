/* Builds the jail's root directory from its grants, in the steps of mount_list.h, and adds the usual files in
 * /etc. */
#include "run/jail/root.h"

#include <fcntl.h>
#include <inttypes.h>
#include <sys/mount.h>
#include <unistd.h>

#include "base/error.h"
#include "base/file.h"
#include "base/path.h"
#include "run/jail/mount_list.h"

#define LINK_DEPTH_LIMIT 40

static bool has_mount(const mount_list *mounts, const char *path)
{
    vec_each(entry, mounts)
        if (streq(entry->path, path))
            return true;
    return false;
}

static int add_skeleton(mount_list *mounts, const char *path)
{
    if (has_mount(mounts, path))
        return 0;
    int result =
        mounts_add_file_system(mounts, path, "tmpfs", NOSUID_NODEV, (const char *[]){"mode", "755", NULL});
    mounts->at[mounts->count - 1].skeleton = true;
    return result;
}

/*
 * The upper layer is on a tmpfs, which has to be attached somewhere while the overlay is created. It is put
 * on the directory itself, which a descriptor keeps within reach.
 */
static int add_overlay(mount_list *mounts, const char *path, int64_t scratch_size)
{
    struct stat status;
    AUTO_FREE char *size = xprintf("size=%" PRId64, scratch_size);
    AUTO_CLOSE int lower = open(path, O_PATH | O_DIRECTORY | O_CLOEXEC);
    if (lower < 0 || fstat(lower, &status) < 0 ||
        mount("tmpfs", path, "tmpfs", 0, scratch_size ? size : NULL) < 0)
        return fail_errno("cannot put an overlay on %s", path);

    AUTO_CLOSE int scratch = open(path, O_PATH | O_DIRECTORY | O_CLOEXEC);
    AUTO_FREE char *lower_name = xprintf("/proc/self/fd/%d", lower);
    AUTO_FREE char *upper_name = xprintf("/proc/self/fd/%d/upper", scratch);
    AUTO_FREE char *work_name = xprintf("/proc/self/fd/%d/work", scratch);
    const char *settings[] = {"lowerdir", lower_name,  "upperdir", upper_name, "workdir",
                              work_name,  "userxattr", "",         NULL};

    if (mkdirat(scratch, "upper", status.st_mode & ACCESSPERMS) < 0 || mkdirat(scratch, "work", 0700) < 0 ||
        mounts_add_file_system(mounts, path, "overlay", NOSUID_NODEV, settings) < 0 ||
        umount2(path, MNT_DETACH) < 0)
        return fail_errno("cannot put an overlay on %s", path);
    return 0;
}

static const char *const private_directories[] = {"/tmp", "/dev"};

/* Whether an outer grant already makes this one visible, with the same rights. */
static bool is_redundant(const struct grants *grants, const struct path_grant *grant)
{
    struct grants earlier = {.paths = {.at = grants->paths.at, .count = (size_t)(grant - grants->paths.at)}};
    const struct path_grant *outer = grants_find(&earlier, grant->path);
    if (!outer)
        return false;

    /* A private directory between the two hides what the outer grant has there. */
    for (size_t i = 0; i < LENGTH(private_directories); i++)
        if (path_below(grant->path, private_directories[i]) &&
            !path_below(outer->path, private_directories[i]))
            return false;
    return streq(outer->path, grant->path) ||
           (outer->writable == grant->writable && outer->overlay == grant->overlay && !grant->device);
}

/* On the way to something in the host's /tmp, a write must fail, and not vanish into the private one. */
static int protect_tmp_parents(mount_list *mounts, const struct grants *grants, const char *path)
{
    const char *rest = path_below(path, "/tmp");
    if (!rest || !*rest)
        return 0;

    AUTO_FREE char *top = xmemdup(path, strlen("/tmp/") + strcspn(rest + 1, "/"));
    const struct path_grant *grant = grants_find(grants, top);
    return grant && !streq(grant->path, "/") ? 0 : add_skeleton(mounts, top);
}

/*
 * A mount point cannot be renamed or removed, but a directory above it can, and a new one put in its place.
 * So each writable directory on the way to a read-only grant becomes a mount point too.
 */
static int pin_parents(mount_list *mounts, const struct grants *grants, const char *path)
{
    AUTO_FREE char *parent = path_dirname(path);
    if (streq(parent, "/"))
        return 0;
    if (pin_parents(mounts, grants, parent) < 0)
        return -1;

    const struct path_grant *outer = grants_find(grants, parent);
    if (!outer || !outer->writable || outer->overlay || has_mount(mounts, parent))
        return 0;
    return mounts_add_granted(mounts,
                              &(struct path_grant){.path = parent, .writable = true, .directory = true});
}

/* A symbolic link on the way to a read-only grant could be replaced too, so it is mounted on itself. */
static int pin_links(mount_list *mounts, const struct grants *grants, const char *given_path, int depth)
{
    if (streq(given_path, "/") || depth > LINK_DEPTH_LIMIT)
        return 0;
    AUTO_FREE char *given_parent = path_dirname(given_path);
    if (pin_links(mounts, grants, given_parent, depth) < 0)
        return -1;

    AUTO_FREE char *parent = file_resolve(given_parent);
    AUTO_FREE char *link = path_absolute(parent, path_basename(given_path));
    AUTO_FREE char *target = file_link_target(link);
    if (!target)
        return 0;

    const struct path_grant *outer = grants_find(grants, link);
    if (outer && outer->writable && !outer->overlay && !has_mount(mounts, link)) {
        if (pin_parents(mounts, grants, link) < 0)
            return -1;
        int fd = open_tree(AT_FDCWD, link, OPEN_TREE_CLONE | OPEN_TREE_CLOEXEC | AT_SYMLINK_NOFOLLOW);
        if (fd < 0)
            return fail_errno("cannot protect the link %s", link);
        vec_push(mounts, (struct jail_mount){.path = xstrdup(link), .fd = fd});
    }

    AUTO_FREE char *next = path_absolute(parent, target);
    return pin_links(mounts, grants, next, depth + 1);
}

static int add_private_file_systems(mount_list *mounts, int64_t scratch_size)
{
    AUTO_FREE char *size = xprintf("%" PRId64, scratch_size);
    const char *scratch[] = {"mode", "1777", scratch_size ? "size" : NULL, size, NULL};

    if (add_skeleton(mounts, "/dev") < 0 || mounts_add_kernel(mounts) < 0 ||
        mounts_add_file_system(mounts, "/dev/shm", "tmpfs", NOSUID_NODEV, scratch) < 0)
        return -1;
    return mounts_add_file_system(mounts, "/tmp", "tmpfs", NOSUID_NODEV, scratch);
}

static int create_mounts(const struct grants *grants, int64_t scratch_size, mount_list *mounts)
{
    const struct path_grant *root_grant = grants_find(grants, "/");
    int result = root_grant ? mounts_add_granted(mounts, root_grant) : add_skeleton(mounts, "/");
    if (result < 0 || add_private_file_systems(mounts, scratch_size) < 0)
        return -1;

    if (protect_tmp_parents(mounts, grants, grants->directory) < 0)
        return -1;
    vec_each(grant, &grants->paths)
        if (protect_tmp_parents(mounts, grants, grant->path) < 0)
            return -1;

    vec_each(grant, &grants->paths) {
        if (streq(grant->path, "/") || is_redundant(grants, grant))
            continue;
        if (!grant->writable && pin_parents(mounts, grants, grant->path) < 0)
            return -1;
        if ((grant->overlay ? add_overlay(mounts, grant->path, scratch_size)
                            : mounts_add_granted(mounts, grant)) < 0)
            return -1;
    }
    vec_each(grant, &grants->paths)
        if (!grant->writable && !grant->implied && pin_links(mounts, grants, grant->given_path, 0) < 0)
            return -1;
    return 0;
}

static void write_setting(const char *path, struct bytes text)
{
    mounts_make_parents(path);
    AUTO_CLOSE int fd = open(path, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0644);
    if (fd >= 0) /* otherwise the host's own was granted */
        fd_write(fd, text.data, text.size);
}

static void add_links_and_settings(const struct grants *grants)
{
    mounts_link_devices();
    mounts_make_parents(grants->directory);
    mkdir(grants->directory, 0755);

    /* A grant that was named through a link must also be reachable by that name. */
    vec_each(grant, &grants->paths) {
        if (access(grant->given_path, F_OK) == 0)
            continue;
        mounts_make_parents(grant->given_path);
        if (symlink(grant->path, grant->given_path) < 0)
            continue; /* it can still be reached by its real path */
    }

    if (!grants_find(grants, "/etc")) {
        write_setting("/etc/hosts", buf_bytes(&grants->hosts));
        write_setting("/etc/nsswitch.conf", bytes_of("hosts: files dns\n"));
    }
}

int root_build(const struct grants *grants, int64_t scratch_size)
{
    AUTO(mount_list) mount_list mounts = {0};
    if (mounts_begin() < 0 || create_mounts(grants, scratch_size, &mounts) < 0 ||
        mounts_enter_root(&mounts) < 0 || mounts_attach(&mounts) < 0)
        return -1;
    add_links_and_settings(grants);

    struct mount_attr read_only = {.attr_set = MOUNT_ATTR_RDONLY};
    vec_each(entry, &mounts)
        if (entry->skeleton && mount_setattr(entry->fd, "", AT_EMPTY_PATH, &read_only, sizeof(read_only)) < 0)
            return fail_errno("cannot make %s read-only", entry->path);
    return chdir(grants->directory) < 0 ? fail_errno("cannot enter %s", grants->directory) : 0;
}
