/*
 * The walk takes one name at a time, since each directory and link on the way belongs in the pack. A name
 * that the run has not displaced is taken from the tree, so most walks make no system call. Any other is
 * looked up on the file system, where it may lead back into the tree: to a directory that was moved, or
 * through a link.
 *
 * /proc is not packed, since a replay has its own. It is walked all the same, for links such as
 * /proc/self/fd/3.
 */
#include "collect/pack/path_walk.h"

#include <ctype.h>
#include <errno.h>
#include <fcntl.h>

#include "base/file.h"
#include "base/path.h"
#include "sys/elf_headers.h"

/* As in the kernel: MAXSYMLINKS, BINPRM_BUF_SIZE, and how many interpreters may follow each other. */
#define LINK_LIMIT 40
#define SCRIPT_HEADER_SIZE 256
#define INTERPRETER_LIMIT 5

struct path_walker {
    struct file_tree *tree;
    const struct path_request *request;
    struct buf *live;
    unsigned links;
    enum omission omitted; /* as the screen says of a link on the way */

    /* What `live` leads to. */
    enum file_kind kind;
    struct tree_node *original; /* its node, if it is from before the run */
    struct tree_node *name;     /* the node of its name, if that is in a directory from before the run */
    bool in_proc;
};

static void start_at_root(struct path_walker *walk)
{
    walk->live->size = 0;
    walk->kind = FILE_KIND_DIRECTORY;
    walk->original = walk->tree->root;
    walk->name = NULL;
    walk->in_proc = false;
}

/* Asks the file system what `live` leads to. Returns false if that cannot be known. */
static bool examine(struct path_walker *walk)
{
    const struct tree_node *name = walk->name;
    struct statx status;

    walk->original = NULL;
    walk->kind = FILE_KIND_MISSING;
    if (!file_tree_stat(walk->tree, buf_text(walk->live), &status))
        return errno == ENOENT;

    walk->kind = file_tree_kind_of(&status);
    if (walk->kind == FILE_KIND_DIRECTORY)
        walk->original = file_tree_find_directory(walk->tree, &status);
    else if (walk->kind == FILE_KIND_FILE && name && name->kind == FILE_KIND_FILE &&
             name->inode == status.stx_ino)
        walk->original = walk->name;
    return true;
}

static bool is_proc(const struct path_walker *walk, const struct tree_node *node)
{
    return node && node->parent == walk->tree->root && streq(node->name, "proc");
}

static bool start_at_descriptor(struct path_walker *walk, pid_t tid, int fd)
{
    start_at_root(walk);
    if (fd == AT_FDCWD)
        buf_printf(walk->live, "/proc/%d/cwd/.", tid);
    else
        buf_printf(walk->live, "/proc/%d/fd/%d/.", tid, fd);

    bool found = examine(walk) && walk->kind == FILE_KIND_DIRECTORY;
    walk->in_proc = is_proc(walk, walk->original);
    return found;
}

static bool step_up(struct path_walker *walk)
{
    buf_puts(walk->live, "/..");
    walk->name = NULL;
    if (walk->original && !walk->tree->has_moved_directory)
        walk->original = walk->original->parent ?: walk->original;
    else if (!examine(walk))
        return false;

    walk->in_proc = walk->original ? is_proc(walk, walk->original) : walk->in_proc;
    return true;
}

static bool step_in_proc(struct path_walker *walk, struct bytes name)
{
    bool at_top = is_proc(walk, walk->original);

    if (at_top && bytes_equal(name, bytes_of("self")))
        buf_printf(walk->live, "/%d", walk->request->pid);
    else if (at_top && bytes_equal(name, bytes_of("thread-self")))
        buf_printf(walk->live, "/%d/task/%d", walk->request->pid, walk->request->tid);
    else
        buf_printf(walk->live, "/%.*s", (int)name.size, name.data);

    walk->name = NULL;
    return examine(walk);
}

static bool step_down(struct path_walker *walk, struct bytes name)
{
    struct tree_node *directory = walk->original;

    buf_char(walk->live, '/');
    buf_add(walk->live, name.data, name.size);
    walk->name = directory ? file_tree_child(walk->tree, directory, name, buf_text(walk->live)) : NULL;
    if (directory && !walk->name)
        return false;
    if (!walk->name || walk->name->displaced)
        return examine(walk);

    walk->kind = walk->name->kind;
    walk->original = walk->kind == FILE_KIND_MISSING ? NULL : walk->name;
    walk->in_proc = is_proc(walk, walk->original);
    return true;
}

/* Returns false if the path cannot be followed to its last name. That name itself may be missing. */
static bool follow(struct path_walker *walk, const char *rest, bool follows_last)
{
    if (*rest == '/')
        start_at_root(walk);

    for (struct bytes name; path_next(&rest, &name);) {
        struct path_walker before = *walk;
        size_t directory_size = walk->live->size;
        bool stepped = false;

        if (walk->kind != FILE_KIND_DIRECTORY)
            return false;
        if (bytes_equal(name, bytes_of("..")))
            stepped = step_up(walk);
        else
            stepped = walk->in_proc ? step_in_proc(walk, name) : step_down(walk, name);
        if (!stepped)
            return false;
        if (walk->kind != FILE_KIND_LINK || (!*rest && !follows_last))
            continue;

        struct tree_node *link = walk->original;
        AUTO_FREE char *looked_up = walk->original ? NULL : file_link_target(buf_text(walk->live));
        const char *target = walk->original ? walk->original->target : looked_up;
        if (!target || walk->links == LINK_LIMIT || (walk->in_proc && ends_with(target, " (deleted)")))
            return false;

        /* The screen is slow beside the rest of a walk, so it is asked only if contents may be saved. */
        if (walk->original && walk->request->use > USE_STAT)
            before.omitted = walk->omitted ?: file_tree_screen(walk->tree, walk->original);
        before.links = walk->links + 1;
        *walk = before;
        walk->live->size = directory_size;
        if (!follow(walk, target, true))
            return false;
        if (link && walk->original)
            file_tree_note_alias(walk->tree, link, walk->original);
    }
    return true;
}

/* libselinux reads /proc/filesystems in ls, cp, tar and many more, to no effect. */
static void note_proc_read(const struct path_walker *walk)
{
    const char *rest = path_below(buf_text(walk->live), "/proc");

    if (rest && *rest && !isdigit((uint8_t)rest[1]) && !starts_with(rest, "/sys/kernel/random/") &&
        !streq(rest, "/filesystems"))
        journal_gap(walk->tree->journal, true,
                    "the run read /proc%s, which a replay takes from its own machine", rest);
}

static void use_directory(struct path_walker *walk, enum packed_use use)
{
    struct file_tree *tree = walk->tree;
    const char *live = buf_text(walk->live);
    struct statx status;

    if (use != USE_LOOK && use != USE_STAT && file_tree_stat(tree, live, &status))
        file_tree_note_directory(tree, walk->original, &status);

    /* Whether it can be removed depends on its entries, and where it is moved to they are changes. */
    if (use == USE_REMOVE)
        file_tree_list(tree, walk->original, live);
    if (use == USE_MOVE) {
        file_tree_save_below(tree, walk->original, live);
        tree->has_moved_directory = true;
    }
}

static void use_original(struct path_walker *walk, enum packed_use use)
{
    bool needs_contents = use == USE_READ || use == USE_RUN || use == USE_MODIFY || use == USE_MOVE;
    bool discards_contents = use == USE_OVERWRITE || use == USE_REMOVE;

    if (walk->kind == FILE_KIND_DIRECTORY)
        use_directory(walk, use);
    else if (walk->kind == FILE_KIND_FILE && (needs_contents || discards_contents))
        file_tree_save(walk->tree, walk->original, buf_text(walk->live), walk->omitted, needs_contents);
    else if (needs_contents || use == USE_OVERWRITE)
        walk->original->used = true;
}

static void note_change(const struct path_walker *walk, enum packed_use use)
{
    bool may_create = use == USE_MODIFY || use == USE_OVERWRITE || use == USE_CREATE;
    bool displaces = use == USE_REMOVE || use == USE_MOVE || (may_create && walk->kind == FILE_KIND_MISSING);

    if (walk->original && (displaces || use == USE_MODIFY || use == USE_OVERWRITE))
        walk->original->file->touched = true;
    if (walk->name && displaces) {
        walk->name->displaced = true;
        walk->name->used |= walk->name->kind == FILE_KIND_MISSING;
        walk->name->parent->touched = true;
    }
}

static void note_mtime(const struct path_walker *walk, struct path_outcome *outcome)
{
    const struct tree_node *original = walk->original ? walk->original->file : NULL;
    bool has_time =
        walk->kind == FILE_KIND_FILE || walk->kind == FILE_KIND_DIRECTORY || walk->kind == FILE_KIND_LINK;
    struct statx status;

    if (!has_time || (original && !original->touched) ||
        !file_tree_stat(walk->tree, buf_text(walk->live), &status))
        return;
    outcome->mtime = statx_time(status.stx_mtime);
    outcome->is_new = !original || outcome->mtime != original->mtime;
}

/* Returns the program that the kernel will load to run this one, or NULL. The caller frees it. */
static char *interpreter_of(const struct path_walker *walk)
{
    char header[SCRIPT_HEADER_SIZE + 1] = {0};

    if (walk->kind != FILE_KIND_FILE)
        return NULL;
    AUTO_CLOSE int fd = file_tree_open(walk->tree, buf_text(walk->live));
    if (fd < 0 || fd_read_at(fd, header, SCRIPT_HEADER_SIZE, 0) < 0)
        return NULL;
    if (!starts_with(header, "#!"))
        return elf_loader_of(fd);

    const char *name = header + strlen("#!");
    name += strspn(name, " \t");
    return xmemdup(name, strcspn(name, " \t\n"));
}

static bool walk_and_use(struct path_walker *walk, int directory, const char *path)
{
    const struct path_request *request = walk->request;

    if (*path != '/' && !start_at_descriptor(walk, request->tid, directory))
        return false;
    if (!follow(walk, path, request->follows))
        return false;
    if (!walk->live->size)
        buf_char(walk->live, '/');

    if (walk->in_proc) {
        if (request->use == USE_READ && walk->kind == FILE_KIND_FILE)
            note_proc_read(walk);
        return false;
    }
    if (walk->original)
        use_original(walk, request->use);
    note_change(walk, request->use);
    return true;
}

void path_walk(struct file_tree *tree, const struct path_request *request, struct path_outcome *outcome)
{
    struct path_walker walk = {.tree = tree, .request = request, .live = &outcome->live};
    bool found = walk_and_use(&walk, request->directory, request->path);

    outcome->is_new = false;
    if (found && (request->use == USE_STAT || request->use == USE_READ))
        note_mtime(&walk, outcome);

    /* The kernel opens a script's interpreter and a program's loader without any call. */
    for (int depth = 0; found && request->use == USE_RUN && depth <= INTERPRETER_LIMIT; depth++) {
        AUTO_FREE char *interpreter = interpreter_of(&walk);

        walk = (struct path_walker){.tree = tree, .request = request, .live = &outcome->live};
        found = interpreter && *interpreter && walk_and_use(&walk, AT_FDCWD, interpreter);
    }
    file_tree_give_back_rights(tree);
}

void path_walk_listing(struct file_tree *tree, pid_t tid, int fd)
{
    AUTO(buf) struct buf live = {0};
    struct path_walker walk = {.tree = tree, .live = &live};

    if (fd >= 0 && start_at_descriptor(&walk, tid, fd) && walk.original && !walk.in_proc) {
        walk.original->used = true;
        file_tree_list(tree, walk.original, buf_text(&live));
    }
    file_tree_give_back_rights(tree);
}
