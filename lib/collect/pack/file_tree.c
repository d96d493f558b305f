/* Keeps the tree of file_tree.h, and saves the contents of its files. */
#include "collect/pack/file_tree.h"

#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <linux/magic.h>
#include <sys/fsuid.h>
#include <sys/statfs.h>
#include <sys/syscall.h>
#include <sys/sysmacros.h>
#include <unistd.h>

#include "base/file.h"
#include "evidence/stream/file_kind.h"

/* This leaves room for each of them to have a pack_result too, and for the new files of tree_index.c. */
#define NODE_LIMIT (PACK_PATH_COUNT_LIMIT * 2 / 5)
#define OWNER_SHIFT 6
#define GROUP_SHIFT 3

struct file_identity {
    uint64_t device, inode, mount_id;
};

static struct file_identity identity_of(const struct statx *status)
{
    return (struct file_identity){.device = makedev(status->stx_dev_major, status->stx_dev_minor),
                                  .inode = status->stx_ino,
                                  .mount_id = status->stx_mnt_id};
}

void file_tree_take_rights(struct file_tree *tree)
{
    const struct credentials *user = tree->setup->credentials;
    if (tree->has_rights || !user->switches_user)
        return;

    syscall(SYS_setgroups, user->groups.count, user->groups.at);
    setfsgid(user->gid);
    setfsuid(user->uid);
    tree->has_rights = true;
}

void file_tree_give_back_rights(struct file_tree *tree)
{
    if (tree->has_rights) {
        setfsuid(geteuid());
        setfsgid(getegid());
    }
    tree->has_rights = false;
}

bool file_tree_stat(struct file_tree *tree, const char *live, struct statx *status)
{
    file_tree_take_rights(tree);
    return statx(AT_FDCWD, live, AT_SYMLINK_NOFOLLOW | AT_NO_AUTOMOUNT,
                 STATX_BASIC_STATS | STATX_BTIME | STATX_MNT_ID, status) == 0;
}

enum file_kind file_tree_kind_of(const struct statx *status)
{
    /* A pack does not tell one device from another, or from an anonymous inode. */
    enum file_kind kind = file_kind_of_mode(status->stx_mode, 0);

    return kind == FILE_KIND_ANONYMOUS ? FILE_KIND_DEVICE : kind;
}

static uint16_t access_of(const struct credentials *user, const struct statx *status)
{
    int shift = 0;

    if (status->stx_uid == user->uid || user->uid == 0)
        shift = OWNER_SHIFT;
    else if (status->stx_gid == user->gid || group_member(status->stx_gid))
        shift = GROUP_SHIFT;
    return (status->stx_mode >> shift) & S_IRWXO;
}

/* An inode number is used again once its file is gone, which takes a call that touches the file. */
static void join_hard_links(struct file_tree *tree, struct tree_node *node, const struct statx *status)
{
    struct file_identity identity = identity_of(status);
    struct tree_node *first = map_get(&tree->hard_links, KEY(identity));

    if (first && (first->touched || (first->size == node->size && first->mtime == node->mtime)))
        node->file = first;
    else if (status->stx_nlink > 1)
        map_put(&tree->hard_links, KEY(identity))->value = node;
}

static struct shown_attributes attributes_of(const struct file_tree *tree, struct statx status)
{
    if (tree->view.files)
        shown_files_edit_statx(tree->view.files, tree->view.clock, &status);

    return (struct shown_attributes){.inode = status.stx_ino,
                                     .blocks = status.stx_blocks,
                                     .size = status.stx_size,
                                     .atime = statx_time(status.stx_atime),
                                     .ctime = statx_time(status.stx_ctime),
                                     .btime = statx_time(status.stx_btime),
                                     .has_btime = status.stx_mask & STATX_BTIME,
                                     .uid = status.stx_uid,
                                     .gid = status.stx_gid,
                                     .links = status.stx_nlink,
                                     .mode = status.stx_mode & ALLPERMS};
}

/* `status` is NULL for a name that is missing. */
static struct tree_node *new_node(struct file_tree *tree, const char *live, const struct statx *status)
{
    struct tree_node *node = arena_alloc(&tree->arena, sizeof(*node));

    tree->node_count++;
    node->file = node;
    node->kind = status ? file_tree_kind_of(status) : FILE_KIND_MISSING;
    if (!status)
        return node;

    node->inode = status->stx_ino;
    node->size = status->stx_size;
    node->mtime = statx_time(status->stx_mtime);
    node->shown = attributes_of(tree, *status);
    node->access = access_of(tree->setup->credentials, status);

    if (node->kind == FILE_KIND_DIRECTORY)
        file_tree_note_directory(tree, node, status);
    else if (node->kind == FILE_KIND_FILE)
        join_hard_links(tree, node, status);
    else if (node->kind == FILE_KIND_LINK)
        node->target = file_link_target(live);

    if (node->kind == FILE_KIND_LINK && (!node->target || !*node->target))
        node->kind = FILE_KIND_MISSING;
    return node;
}

struct file_tree *file_tree_new(const struct pack_setup *setup, struct journal *journal,
                                struct replayed_view view)
{
    struct file_tree *tree = NEW(struct file_tree);
    struct statx status = {.stx_mode = S_IFDIR | ACCESSPERMS};

    tree->setup = setup;
    tree->journal = journal;
    tree->view = view;
    tree->spare_room = SPARE_ROOM;
    file_tree_stat(tree, "/", &status);
    tree->root = new_node(tree, "/", &status);
    file_tree_give_back_rights(tree);
    return tree;
}

static void release_node(void *value)
{
    struct tree_node *node = value;

    map_clear(&node->children, release_node);
    free(node->target);
    free(node->first_emitted);
}

void file_tree_free(struct file_tree *tree)
{
    release_node(tree->root);
    map_clear(&tree->directories, NULL);
    map_clear(&tree->hard_links, NULL);
    arena_cleanup(&tree->arena);
    free(tree);
}

void file_tree_path(const struct tree_node *node, struct buf *path)
{
    if (!node->parent)
        return;

    file_tree_path(node->parent, path);
    buf_char(path, '/');
    buf_puts(path, node->name);
}

static bool has_room_for(struct file_tree *tree, const struct tree_node *directory, struct bytes name,
                         const char *live)
{
    size_t length = name.size + 1;

    for (const struct tree_node *node = directory; node->parent; node = node->parent)
        length += strlen(node->name) + 1;

    if (length >= PATH_MAX || strlen(live) >= PATH_MAX)
        journal_gap(tree->journal, false, "the run used a path of %d bytes or more, which is not in the pack",
                    PATH_MAX);
    else if (tree->node_count >= NODE_LIMIT)
        journal_gap(tree->journal, false,
                    "the run used more than %s paths, and the later ones are not in the pack",
                    show_count(NODE_LIMIT).text);
    else
        return name.size <= NAME_MAX;
    return false;
}

struct tree_node *file_tree_child(struct file_tree *tree, struct tree_node *directory, struct bytes name,
                                  const char *live)
{
    struct tree_node *node = map_get(&directory->children, name);
    if (node || !has_room_for(tree, directory, name, live))
        return node;

    struct statx status;
    bool exists = file_tree_stat(tree, live, &status);
    if (!exists && errno != ENOENT)
        return NULL;

    node = new_node(tree, live, exists ? &status : NULL);
    struct map_entry *entry = map_put(&directory->children, name);
    entry->value = node;
    node->parent = directory;
    node->name = entry->key;
    return node;
}

struct tree_node *file_tree_find_directory(const struct file_tree *tree, const struct statx *status)
{
    struct file_identity identity = identity_of(status);

    return map_get(&tree->directories, KEY(identity));
}

void file_tree_note_directory(struct file_tree *tree, struct tree_node *directory, const struct statx *status)
{
    struct file_identity identity = identity_of(status);

    map_put(&tree->directories, KEY(identity))->value = directory;
}

static void move_child(struct map *children, struct tree_node *child)
{
    struct map_entry *entry = map_put(children, bytes_of(child->name));

    entry->value = child;
    child->name = entry->key;
}

void file_tree_list(struct file_tree *tree, struct tree_node *directory, const char *live)
{
    if (directory->listed)
        return;

    file_tree_take_rights(tree);
    DIR *listing = opendir(live);
    if (!listing)
        return;

    /* The map is made anew, so that it has the order of the listing. */
    struct map ordered = {0};
    directory->listed = true;
    for (const struct dirent *entry; (entry = readdir(listing));) {
        if (streq(entry->d_name, ".") || streq(entry->d_name, ".."))
            continue;

        AUTO_FREE char *path = xprintf("%s/%s", live, entry->d_name);
        struct tree_node *child = file_tree_child(tree, directory, bytes_of(entry->d_name), path);
        if (child)
            move_child(&ordered, child);
        else
            directory->listed = false;
    }
    closedir(listing);

    map_each(entry, &directory->children)
        move_child(&ordered, entry->value);
    map_clear(&directory->children, NULL);
    directory->children = ordered;
}

void file_tree_note_alias(struct file_tree *tree, struct tree_node *link, struct tree_node *target)
{
    if (!tree->setup->screen || link->was_followed)
        return;
    link->was_followed = true;

    /* A link in a tree that is left out, such as node_modules, says nothing about where it leads. */
    if (!file_tree_screen(tree, link->parent)) {
        link->next_alias = target->first_alias;
        target->first_alias = link;
    }
}

void file_tree_names(const struct tree_node *node, strings *names)
{
    AUTO(buf) struct buf path = {0};

    file_tree_path(node, &path);
    strings_add(names, buf_text(&path));

    for (size_t length = path.size; node->parent; length -= strlen(node->name) + 1, node = node->parent) {
        for (const struct tree_node *link = node->first_alias; link; link = link->next_alias) {
            struct buf name = {0};

            file_tree_path(link, &name);
            buf_puts(&name, path.data + length);
            vec_push(names, buf_take(&name));
        }
    }
}

enum omission file_tree_screen(const struct file_tree *tree, const struct tree_node *node)
{
    const struct pack_screen *screen = tree->setup->screen;
    AUTO(strings) strings names = {0};
    enum omission omitted = OMISSION_NONE;
    if (!screen)
        return OMISSION_NONE;

    file_tree_names(node, &names);
    vec_each(name, &names)
        omitted = omitted ?: screen->by_path(screen, *name);
    return omitted;
}

int file_tree_open(struct file_tree *tree, const char *live)
{
    struct statfs file_system;
    struct stat status;

    /* O_NONBLOCK keeps us from waiting for a lease, or on a FIFO that has just taken the file's place. */
    file_tree_take_rights(tree);
    AUTO_CLOSE int fd = open(live, O_RDONLY | O_NONBLOCK | O_NOCTTY | O_CLOEXEC);
    if (fd < 0 || fstat(fd, &status) < 0 || fstatfs(fd, &file_system) < 0)
        return -1;

    /* Reading such a file can take its data away from the command. */
    errno = EINVAL;
    if (!S_ISREG(status.st_mode) || file_system.f_type == TRACEFS_MAGIC ||
        file_system.f_type == DEBUGFS_MAGIC || file_system.f_type == PROC_SUPER_MAGIC)
        return -1;

    /* The command may look at the atime before it reads. This is refused unless we own the file. */
    fcntl(fd, F_SETFL, O_NONBLOCK | O_NOATIME);
    return fd_take(&fd);
}

void file_tree_ban(struct file_tree *tree, const char *live)
{
    AUTO_CLOSE int fd = file_tree_open(tree, live);

    if (fd >= 0)
        journal_ban(tree->journal, fd);
}

/* A call that touched the file may have failed, and left it as it was. */
static bool is_original(const struct tree_node *file, int fd)
{
    struct stat status;

    return !file->touched || (fstat(fd, &status) == 0 && (uint64_t)status.st_size == file->size &&
                              file_time(status.st_mtim) == file->mtime);
}

void file_tree_save(struct file_tree *tree, struct tree_node *node, const char *live, enum omission omitted,
                    bool needed)
{
    struct tree_node *file = node->file;
    if (file->saved || file->used)
        return;

    AUTO_CLOSE int fd = file_tree_open(tree, live);
    if (fd >= 0 && !is_original(file, fd))
        return;
    file->used = needed;
    if (!tree->setup->keeps_contents)
        return;

    AUTO(strings) strings names = {0};
    struct stored_contents stored = {.omitted = omitted ?: file_tree_screen(tree, node) ?: file_tree_screen(tree, file)};
    file_tree_names(node, &names);
    if (fd < 0)
        stored.omitted = OMISSION_UNREADABLE;
    else if (stored.omitted)
        journal_ban(tree->journal, fd);
    else
        stored = journal_store(tree->journal, fd, &names, needed ? NULL : &tree->spare_room);

    file->omitted = stored.omitted;
    file->saved = !stored.omitted;
    if (file->saved) {
        file->sha256 = stored.sha256;
        file->shown.size = stored.size;
    }
}

void file_tree_save_below(struct file_tree *tree, struct tree_node *directory, const char *live)
{
    file_tree_list(tree, directory, live);

    map_each(entry, &directory->children) {
        struct tree_node *child = entry->value;
        AUTO_FREE char *path = xprintf("%s/%s", live, child->name);

        if (child->kind == FILE_KIND_FILE && !child->displaced)
            file_tree_save(tree, child, path, OMISSION_NONE, true);
        else if (child->kind == FILE_KIND_DIRECTORY && !child->displaced)
            file_tree_save_below(tree, child, path);
    }
}
