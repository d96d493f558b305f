/* The mounts are made with the kernel's newer calls, fsopen(2) and the like, which can leave one detached. */
#include "run/jail/mount_list.h"

#include <fcntl.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "base/error.h"
#include "base/file.h"
#include "base/path.h"

#define KEYS_PATH "/proc/keys"

int mounts_begin(void)
{
    return mount(NULL, "/", NULL, MS_REC | MS_PRIVATE, NULL) < 0 ? fail_errno("cannot have mounts of its own")
                                                                 : 0;
}

void mount_list_cleanup(mount_list *mounts)
{
    vec_each(entry, mounts) {
        fd_cleanup(&entry->fd);
        free((char *)entry->path);
    }
    free(mounts->at);
}

int mounts_add_file_system(mount_list *mounts, const char *path, const char *type, unsigned attributes,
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

int mounts_add_granted(mount_list *mounts, const struct path_grant *grant)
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

/* No namespace has keys of its own, so /proc/keys would name those of the user outside. */
static int hide_keys(mount_list *mounts)
{
    if (!file_exists(KEYS_PATH))
        return 0;
    if (mounts_add_granted(mounts, &(struct path_grant){.path = "/dev/null", .device = true}) < 0)
        return -1;

    struct jail_mount *cover = &mounts->at[mounts->count - 1];
    free((char *)cover->path);
    cover->path = xstrdup(KEYS_PATH);
    return 0;
}

int mounts_add_kernel(mount_list *mounts)
{
    const char *terminals[] = {"ptmxmode", "666", NULL};
    const char *none[] = {NULL};

    if (mounts_add_file_system(mounts, "/proc", "proc", NOSUID_NODEV | MOUNT_ATTR_NOEXEC | MOUNT_ATTR_RDONLY,
                               none) < 0 ||
        hide_keys(mounts) < 0)
        return -1;
    return mounts_add_file_system(mounts, "/dev/pts", "devpts", MOUNT_ATTR_NOSUID, terminals);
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

int mounts_enter_root(mount_list *mounts)
{
    sort_mounts(mounts);

    /* pivot_root() needs the new root attached somewhere, and the host's /proc will do. */
    if (!mounts->at || move_mount(mounts->at[0].fd, "", AT_FDCWD, "/proc", MOVE_MOUNT_F_EMPTY_PATH) < 0 ||
        fchdir(mounts->at[0].fd) < 0 || syscall(SYS_pivot_root, ".", ".") < 0 || umount2(".", MNT_DETACH) < 0)
        return fail_errno("cannot change the root directory");
    return 0;
}

void mounts_make_parents(const char *path)
{
    AUTO_FREE char *parent = path_dirname(path);
    if (access(parent, F_OK) == 0 || errno == ENAMETOOLONG)
        return;
    mounts_make_parents(parent);
    mkdir(parent, 0755);
}

static void make_mount_point(const struct jail_mount *entry)
{
    mounts_make_parents(entry->path);
    if (entry->directory)
        mkdir(entry->path, 0755);
    else
        mknod(entry->path, S_IFREG | 0644, 0);
}

int mounts_attach(const mount_list *mounts)
{
    for (const struct jail_mount *entry = mounts->at + 1; entry < mounts->at + mounts->count; entry++) {
        make_mount_point(entry);
        if (move_mount(entry->fd, "", AT_FDCWD, entry->path, MOVE_MOUNT_F_EMPTY_PATH) < 0)
            return fail_errno("cannot mount %s", entry->path);
    }
    return 0;
}

void mounts_link_devices(void)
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
}
