#include "run/jail/root.h"

#include <fcntl.h>
#include <inttypes.h>
#include <sys/mount.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "base/error.h"
#include "base/file.h"
#include "base/path.h"

#define SAFE (MOUNT_ATTR_NOSUID | MOUNT_ATTR_NODEV)
#define LINK_DEPTH_LIMIT 40

/* A mount that is made while the host can be seen, and attached once it cannot. */
struct piece {
    const char *path;
    int fd;
    bool directory;
    bool scaffold; /* it only holds places for others, and becomes read-only at the end */
    size_t order;
};

typedef VEC(struct piece) pieces;

static void pieces_cleanup(pieces *all)
{
    vec_each(piece, all) {
        fd_cleanup(&piece->fd);
        free((char *)piece->path);
    }
    free(all->at);
}

/* `settings` are pairs of a name and a value, and end with NULL. */
static int add_new(pieces *all, const char *path, const char *type, unsigned attributes,
                   const char *const *settings)
{
    AUTO_CLOSE int context = fsopen(type, FSOPEN_CLOEXEC);
    for (; context >= 0 && *settings; settings += 2)
        fsconfig(context, FSCONFIG_SET_STRING, settings[0], settings[1], 0);
    int fd = context < 0 || fsconfig(context, FSCONFIG_CMD_CREATE, NULL, NULL, 0) < 0
                 ? -1
                 : fsmount(context, FSMOUNT_CLOEXEC, attributes);
    vec_push(all, (struct piece){.path = xstrdup(path), .fd = fd, .directory = true});
    return fd < 0 ? fail_errno("cannot mount a new %s", path) : 0;
}

static bool has_piece(const pieces *all, const char *path)
{
    vec_each(piece, all)
        if (streq(piece->path, path))
            return true;
    return false;
}

static int add_scaffold(pieces *all, const char *path)
{
    if (has_piece(all, path))
        return 0;
    int result = add_new(all, path, "tmpfs", SAFE, (const char *[]){"mode", "755", NULL});
    all->at[all->count - 1].scaffold = true;
    return result;
}

/* A device is written to through a read-only mount just as well, and then its node cannot be changed. */
static int add_granted(pieces *all, const struct path_grant *grant)
{
    struct mount_attr attributes = {.attr_set = MOUNT_ATTR_NOSUID | (grant->device ? 0 : MOUNT_ATTR_NODEV) |
                                                (grant->writable && !grant->device ? 0 : MOUNT_ATTR_RDONLY)};
    int fd = open_tree(AT_FDCWD, grant->path, OPEN_TREE_CLONE | OPEN_TREE_CLOEXEC | AT_RECURSIVE);
    vec_push(all, (struct piece){.path = xstrdup(grant->path), .fd = fd, .directory = grant->directory});
    if (fd < 0 || mount_setattr(fd, "", AT_EMPTY_PATH | AT_RECURSIVE, &attributes, sizeof(attributes)) < 0)
        return fail_errno("cannot grant %s", grant->path);
    return 0;
}

static const char *const private_directories[] = {"/tmp", "/dev"};

/* Whether an outer grant already shows it, with the same rights. */
static bool is_implied(const struct grants *grants, const struct path_grant *grant)
{
    const struct path_grant *outer = grants_find(
        &(struct grants){.paths = {.at = grants->paths.at, .count = (size_t)(grant - grants->paths.at)}},
        grant->path);
    for (size_t i = 0; outer && i < LENGTH(private_directories); i++)
        if (path_below(grant->path, private_directories[i]) &&
            !path_below(outer->path, private_directories[i]))
            return false;
    return outer &&
           (streq(outer->path, grant->path) || (outer->writable == grant->writable && !grant->device));
}

/* On the way to something in the host's /tmp, a write must fail, and not vanish into the private one. */
static int add_way_through_tmp(pieces *all, const struct grants *grants, const char *path)
{
    const char *rest = path_below(path, "/tmp");
    if (!rest || !*rest)
        return 0;
    AUTO_FREE char *top = xmemdup(path, strlen("/tmp/") + strcspn(rest + 1, "/"));
    const struct path_grant *grant = grants_find(grants, top);
    return grant && !streq(grant->path, "/") ? 0 : add_scaffold(all, top);
}

/*
 * A mount point cannot be renamed or removed, but a directory above it can, and a new one put in its place.
 * So each writable directory on the way to a read-only grant becomes a mount point too.
 */
static int pin_parents(pieces *all, const struct grants *grants, const char *path)
{
    AUTO_FREE char *parent = path_dirname(path);
    if (streq(parent, "/"))
        return 0;
    if (pin_parents(all, grants, parent) < 0)
        return -1;

    const struct path_grant *outer = grants_find(grants, parent);
    if (!outer || !outer->writable || has_piece(all, parent))
        return 0;
    return add_granted(all, &(struct path_grant){.path = parent, .writable = true, .directory = true});
}

/* Likewise a symbolic link on that way could be replaced, so it is mounted on itself. */
static int pin_links(pieces *all, const struct grants *grants, const char *spelled, int depth)
{
    if (streq(spelled, "/") || depth > LINK_DEPTH_LIMIT)
        return 0;
    AUTO_FREE char *spelled_parent = path_dirname(spelled);
    if (pin_links(all, grants, spelled_parent, depth) < 0)
        return -1;

    AUTO_FREE char *parent = file_resolve(spelled_parent);
    AUTO_FREE char *link = path_absolute(parent, path_basename(spelled));
    AUTO_FREE char *target = file_link_target(link);
    if (!target)
        return 0;

    const struct path_grant *outer = grants_find(grants, link);
    if (outer && outer->writable && !has_piece(all, link)) {
        if (pin_parents(all, grants, link) < 0)
            return -1;
        int fd = open_tree(AT_FDCWD, link, OPEN_TREE_CLONE | OPEN_TREE_CLOEXEC | AT_SYMLINK_NOFOLLOW);
        if (fd < 0)
            return fail_errno("cannot protect the link %s", link);
        vec_push(all, (struct piece){.path = xstrdup(link), .fd = fd});
    }

    AUTO_FREE char *next = path_absolute(parent, target);
    return pin_links(all, grants, next, depth + 1);
}

static int gather(const struct grants *grants, int64_t scratch_size, pieces *all)
{
    AUTO_FREE char *size = xprintf("%" PRId64, scratch_size);
    const char *scratch[] = {"mode", "1777", scratch_size ? "size" : NULL, size, NULL};
    const struct path_grant *whole = grants_find(grants, "/");
    if ((whole ? add_granted(all, whole) : add_scaffold(all, "/")) < 0 || add_scaffold(all, "/dev") < 0 ||
        add_new(all, "/proc", "proc", SAFE | MOUNT_ATTR_NOEXEC | MOUNT_ATTR_RDONLY, (const char *[]){NULL}) <
            0 ||
        add_new(all, "/dev/pts", "devpts", MOUNT_ATTR_NOSUID, (const char *[]){"ptmxmode", "666", NULL}) <
            0 ||
        add_new(all, "/dev/shm", "tmpfs", SAFE, scratch) < 0 ||
        add_new(all, "/tmp", "tmpfs", SAFE, scratch) < 0 ||
        add_way_through_tmp(all, grants, grants->directory) < 0)
        return -1;
    vec_each(grant, &grants->paths)
        if (add_way_through_tmp(all, grants, grant->path) < 0)
            return -1;
    vec_each(grant, &grants->paths) {
        if (streq(grant->path, "/") || is_implied(grants, grant))
            continue;
        if ((!grant->writable && pin_parents(all, grants, grant->path) < 0) || add_granted(all, grant) < 0)
            return -1;
    }
    vec_each(grant, &grants->paths)
        if (!grant->writable && !grant->implied && pin_links(all, grants, grant->spelled, 0) < 0)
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

static void make_place(const char *path, bool directory)
{
    make_parents(path);
    directory ? mkdir(path, 0755) : mknod(path, S_IFREG | 0644, 0);
}

static void write_setting(const char *path, struct bytes text)
{
    make_parents(path);
    AUTO_CLOSE int fd = open(path, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0644);
    if (fd >= 0) /* otherwise the host's own was granted */
        fd_write(fd, text.data, text.size);
}

static void furnish(const struct grants *grants)
{
    static const char *const links[][2] = {{"/proc/self/fd", "/dev/fd"},
                                           {"fd/0", "/dev/stdin"},
                                           {"fd/1", "/dev/stdout"},
                                           {"fd/2", "/dev/stderr"},
                                           {"pts/ptmx", "/dev/ptmx"}};
    for (size_t i = 0; i < LENGTH(links); i++)
        if (symlink(links[i][0], links[i][1]) < 0)
            break; /* the host's /dev was granted */
    make_place(grants->directory, true);
    vec_each(grant, &grants->paths) {
        if (access(grant->spelled, F_OK) == 0)
            continue;
        make_parents(grant->spelled);
        if (symlink(grant->path, grant->spelled) < 0)
            continue; /* it can still be reached by its real path */
    }
    if (!grants_find(grants, "/etc")) {
        write_setting("/etc/hosts", buf_bytes(&grants->hosts));
        write_setting("/etc/nsswitch.conf", bytes_of("hosts: files dns\n"));
    }
}

static int outer_first(const void *left, const void *right)
{
    const struct piece *a = left, *b = right;
    return COMPARE(strlen(a->path), strlen(b->path)) ?: COMPARE(a->order, b->order);
}

/* A mount hides those that were made below its place before it. */
static void sort_pieces(pieces *all)
{
    vec_each(piece, all)
        piece->order = (size_t)(piece - all->at);
    vec_sort(all, outer_first);
}

/* The host is detached first, so that no link in what is attached can lead a later step back to it. */
int root_build(const struct grants *grants, int64_t scratch_size)
{
    AUTO(pieces) pieces all = {0};
    if (mount(NULL, "/", NULL, MS_REC | MS_PRIVATE, NULL) < 0)
        return fail_errno("cannot have mounts of its own");
    if (gather(grants, scratch_size, &all) < 0)
        return -1;
    sort_pieces(&all);
    if (!all.at || move_mount(all.at[0].fd, "", AT_FDCWD, "/proc", MOVE_MOUNT_F_EMPTY_PATH) < 0 ||
        fchdir(all.at[0].fd) < 0 || syscall(SYS_pivot_root, ".", ".") < 0 || umount2(".", MNT_DETACH) < 0)
        return fail_errno("cannot change the root directory");
    for (const struct piece *piece = all.at + 1; piece < all.at + all.count; piece++) {
        make_place(piece->path, piece->directory);
        if (move_mount(piece->fd, "", AT_FDCWD, piece->path, MOVE_MOUNT_F_EMPTY_PATH) < 0)
            return fail_errno("cannot mount %s", piece->path);
    }
    furnish(grants);
    vec_each(piece, &all)
        if (piece->scaffold &&
            mount_setattr(piece->fd, "", AT_EMPTY_PATH, &(struct mount_attr){.attr_set = MOUNT_ATTR_RDONLY},
                          sizeof(struct mount_attr)) < 0)
            return fail_errno("cannot make %s read-only", piece->path);
    return chdir(grants->directory) < 0 ? fail_errno("cannot enter %s", grants->directory) : 0;
}
