/*
 * Builds the jail's root directory, in three steps.
 *
 * 1. While the host is visible, create_mounts() makes a detached mount for each grant, /proc and the like.
 * 2. pivot_root() switches to the first of them and the host is unmounted, so no link can lead back to it.
 * 3. The other mounts are attached, outermost first, and the usual files in /dev and /etc are added.
 */
#include "run/jail/root.h"

#include <fcntl.h>
#include <inttypes.h>
#include <sys/mount.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "base/error.h"
#include "base/file.h"
#include "base/path.h"

#define NOSUID_NODEV (MOUNT_ATTR_NOSUID | MOUNT_ATTR_NODEV)
#define LINK_DEPTH_LIMIT 40

/* A mount that is created in step 1 and attached in step 3. */
struct jail_mount {
    const char *path;
    int fd;
    bool directory;
    bool skeleton; /* a tmpfs that only holds mount points, and becomes read-only at the end */
    size_t order;  /* keeps the sort stable */
};

typedef VEC(struct jail_mount) mount_list;

static void mount_list_cleanup(mount_list *mounts)
{
    vec_each(entry, mounts) {
        fd_cleanup(&entry->fd);
        free((char *)entry->path);
    }
    free(mounts->at);
}

/* `settings` are pairs of a name and a value, which is "" for a flag, and end with NULL. */
static int add_file_system(mount_list *mounts, const char *path, const char *type, unsigned attributes,
                           const char *const *settings)
{
    AUTO_CLOSE int context = fsopen(type, FSOPEN_CLOEXEC);
    for (; context >= 0 && *settings; settings += 2)
        fsconfig(context, *settings[1] ? FSCONFIG_SET_STRING : FSCONFIG_SET_FLAG, settings[0],
                 *settings[1] ? settings[1] : NULL, 0);

    int fd = -1;
    if (context >= 0 && fsconfig(context, FSCONFIG_CMD_CREATE, NULL, NULL, 0) == 0)
        fd = fsmount(context, FSMOUNT_CLOEXEC, attributes);
    vec_push(mounts, (struct jail_mount){.path = xstrdup(path), .fd = fd, .directory = true});
    return fd < 0 ? fail_errno("cannot mount a new %s", path) : 0;
}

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
    int result = add_file_system(mounts, path, "tmpfs", NOSUID_NODEV, (const char *[]){"mode", "755", NULL});
    mounts->at[mounts->count - 1].skeleton = true;
    return result;
}

static int add_granted(mount_list *mounts, const struct path_grant *grant)
{
    struct mount_attr attributes = {.attr_set = MOUNT_ATTR_NOSUID};
    if (!grant->device)
        attributes.attr_set |= MOUNT_ATTR_NODEV;
    /* A device can be written through a read-only mount, which keeps its node from being changed. */
    if (grant->device || !grant->writable)
        attributes.attr_set |= MOUNT_ATTR_RDONLY;
    int fd = open_tree(AT_FDCWD, grant->path, OPEN_TREE_CLONE | OPEN_TREE_CLOEXEC | AT_RECURSIVE);
    vec_push(mounts,
             (struct jail_mount){.path = xstrdup(grant->path), .fd = fd, .directory = grant->directory});
    if (fd < 0 || mount_setattr(fd, "", AT_EMPTY_PATH | AT_RECURSIVE, &attributes, sizeof(attributes)) < 0)
        return fail_errno("cannot grant %s", grant->path);
    return 0;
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
        add_file_system(mounts, path, "overlay", NOSUID_NODEV, settings) < 0 || umount2(path, MNT_DETACH) < 0)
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
    return add_granted(mounts, &(struct path_grant){.path = parent, .writable = true, .directory = true});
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
    const char *terminals[] = {"ptmxmode", "666", NULL};
    const char *none[] = {NULL};

    if (add_skeleton(mounts, "/dev") < 0 ||
        add_file_system(mounts, "/proc", "proc", NOSUID_NODEV | MOUNT_ATTR_NOEXEC | MOUNT_ATTR_RDONLY, none) <
            0 ||
        add_file_system(mounts, "/dev/pts", "devpts", MOUNT_ATTR_NOSUID, terminals) < 0 ||
        add_file_system(mounts, "/dev/shm", "tmpfs", NOSUID_NODEV, scratch) < 0)
        return -1;
    return add_file_system(mounts, "/tmp", "tmpfs", NOSUID_NODEV, scratch);
}

static int create_mounts(const struct grants *grants, int64_t scratch_size, mount_list *mounts)
{
    const struct path_grant *root_grant = grants_find(grants, "/");
    int result = root_grant ? add_granted(mounts, root_grant) : add_skeleton(mounts, "/");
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
        if ((grant->overlay ? add_overlay(mounts, grant->path, scratch_size) : add_granted(mounts, grant)) <
            0)
            return -1;
    }
    vec_each(grant, &grants->paths)
        if (!grant->writable && !grant->implied && pin_links(mounts, grants, grant->given_path, 0) < 0)
            return -1;
    return 0;
}

static void make_parents(const char *path)
{
    AUTO_FREE char *parent = path_dirname(path);
    if (access(parent, F_OK) == 0)
        return;
    make_parents(parent);
    mkdir(parent, 0755);
}

static void make_mount_point(const struct jail_mount *entry)
{
    make_parents(entry->path);
    if (entry->directory)
        mkdir(entry->path, 0755);
    else
        mknod(entry->path, S_IFREG | 0644, 0);
}

static void write_setting(const char *path, struct bytes text)
{
    make_parents(path);
    AUTO_CLOSE int fd = open(path, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0644);
    if (fd >= 0) /* otherwise the host's own was granted */
        fd_write(fd, text.data, text.size);
}

static void add_links_and_settings(const struct grants *grants)
{
    static const struct {
        const char *target, *path;
    } links[] = {
        {"/proc/self/fd", "/dev/fd"}, {"fd/0", "/dev/stdin"},    {"fd/1", "/dev/stdout"},
        {"fd/2", "/dev/stderr"},      {"pts/ptmx", "/dev/ptmx"},
    };
    for (size_t i = 0; i < LENGTH(links); i++)
        if (symlink(links[i].target, links[i].path) < 0)
            break; /* the host's /dev was granted */

    make_parents(grants->directory);
    mkdir(grants->directory, 0755);

    /* A grant that was named through a link must also be reachable by that name. */
    vec_each(grant, &grants->paths) {
        if (access(grant->given_path, F_OK) == 0)
            continue;
        make_parents(grant->given_path);
        if (symlink(grant->path, grant->given_path) < 0)
            continue; /* it can still be reached by its real path */
    }

    if (!grants_find(grants, "/etc")) {
        write_setting("/etc/hosts", buf_bytes(&grants->hosts));
        write_setting("/etc/nsswitch.conf", bytes_of("hosts: files dns\n"));
    }
}

static int outer_first(const void *left, const void *right)
{
    const struct jail_mount *a = left, *b = right;
    return COMPARE(strlen(a->path), strlen(b->path)) ?: COMPARE(a->order, b->order);
}

/* Outer mounts are attached first, since a mount hides whatever was attached below its path before. */
static void sort_mounts(mount_list *mounts)
{
    vec_each(entry, mounts)
        entry->order = (size_t)(entry - mounts->at);
    vec_sort(mounts, outer_first);
}

int root_build(const struct grants *grants, int64_t scratch_size)
{
    AUTO(mount_list) mount_list mounts = {0};
    if (mount(NULL, "/", NULL, MS_REC | MS_PRIVATE, NULL) < 0)
        return fail_errno("cannot have mounts of its own");
    if (create_mounts(grants, scratch_size, &mounts) < 0)
        return -1;
    sort_mounts(&mounts);

    /* pivot_root() needs the new root attached somewhere, and the host's /proc will do. */
    if (!mounts.at || move_mount(mounts.at[0].fd, "", AT_FDCWD, "/proc", MOVE_MOUNT_F_EMPTY_PATH) < 0 ||
        fchdir(mounts.at[0].fd) < 0 || syscall(SYS_pivot_root, ".", ".") < 0 || umount2(".", MNT_DETACH) < 0)
        return fail_errno("cannot change the root directory");

    for (const struct jail_mount *entry = mounts.at + 1; entry < mounts.at + mounts.count; entry++) {
        make_mount_point(entry);
        if (move_mount(entry->fd, "", AT_FDCWD, entry->path, MOVE_MOUNT_F_EMPTY_PATH) < 0)
            return fail_errno("cannot mount %s", entry->path);
    }
    add_links_and_settings(grants);

    struct mount_attr read_only = {.attr_set = MOUNT_ATTR_RDONLY};
    vec_each(entry, &mounts)
        if (entry->skeleton && mount_setattr(entry->fd, "", AT_EMPTY_PATH, &read_only, sizeof(read_only)) < 0)
            return fail_errno("cannot make %s read-only", entry->path);
    return chdir(grants->directory) < 0 ? fail_errno("cannot enter %s", grants->directory) : 0;
}
