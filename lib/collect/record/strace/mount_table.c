/*
 * Changes a table of mounts as the kernel would.
 *
 * Propagation is not modelled. A change on a shared mount is repeated on its peers, which may be in any
 * namespace, so such a change is refused.
 */
#include "collect/record/strace/mount_table.h"

#include "base/path.h"

void place_cleanup(struct place *place)
{
    free(place->fs_path);
    *place = (struct place){0};
}

char *path_rebase(const char *path, const char *from, const char *to)
{
    const char *rest = path_below(path, from);
    if (!rest)
        return NULL;
    if (!*rest || streq(rest, "/"))
        return xstrdup(to);
    return xprintf("%s%s", streq(to, "/") ? "" : to, rest);
}

/* Lookups. */

const struct mount_entry *mount_table_get(const mounts *table, uint64_t id)
{
    vec_each(mount, table)
        if (mount->id == id)
            return mount;
    return NULL;
}

/* Returns NULL for the root of the namespace. */
static const struct mount_entry *parent_of(const mounts *table, const struct mount_entry *mount)
{
    return mount->parent == mount->id ? NULL : mount_table_get(table, mount->parent);
}

/* Whether `mount` is `top`, or is mounted somewhere on it. */
static bool is_in_tree(const mounts *table, const struct mount_entry *mount, const struct mount_entry *top)
{
    while (mount && mount != top)
        mount = parent_of(table, mount);
    return mount;
}

struct place mount_table_locate_on(const struct mount_entry *mount, const char *path)
{
    char *fs_path = mount ? path_rebase(path, mount->point, mount->root) : NULL;
    return (struct place){.mount = fs_path ? mount->id : 0, .fs_path = fs_path};
}

struct place mount_table_locate(const mounts *table, const char *path)
{
    return mount_table_locate_on(mounts_find(table, path, NULL), path);
}

char *mount_table_path(const mounts *table, const struct place *place)
{
    const struct mount_entry *mount = mount_table_get(table, place->mount);
    return mount ? path_rebase(place->fs_path, mount->root, mount->point) : NULL;
}

bool mount_table_shows(const mounts *table, const struct place *place)
{
    AUTO_FREE char *path = mount_table_path(table, place);
    const struct mount_entry *mount = path ? mounts_find(table, path, NULL) : NULL;
    return mount && mount->id == place->mount;
}

/* Mounting and unmounting act on the last of the mounts that are stacked at a place. This returns that one,
 * or the place's own mount if there are none. `path` is the place's. */
static const struct mount_entry *find_topmost(const mounts *table, const struct mount_entry *mount,
                                              const char *path)
{
    vec_each(above, table)
        if (above != mount && above->parent == mount->id && streq(above->point, path))
            return find_topmost(table, above, path);
    return mount;
}

/* Returns the mount whose root is at `target`, or NULL if that is no mount point. */
static const struct mount_entry *mounted_at(const mounts *table, const struct place *target)
{
    AUTO_FREE char *path = mount_table_path(table, target);
    if (!path)
        return NULL;

    const struct mount_entry *mount = find_topmost(table, mount_table_get(table, target->mount), path);
    return streq(mount->point, path) ? mount : NULL;
}

/* Returns the id of the mount that a new mount at `target` goes on, or 0 if it cannot be modelled. */
static uint64_t find_parent(const mounts *table, const struct place *target)
{
    const struct mount_entry *parent = mounted_at(table, target) ?: mount_table_get(table, target->mount);
    return parent && !parent->shared ? parent->id : 0;
}

/* Returns the path in that device's file system of what `mount` covers, to be freed, or NULL. */
static char *covered_fs_path(const mounts *table, const struct mount_entry *mount, uint64_t device)
{
    const struct mount_entry *parent = parent_of(table, mount);
    return parent && parent->device == device ? path_rebase(mount->point, parent->point, parent->root) : NULL;
}

bool mount_table_depends_on(const mounts *table, uint64_t device, const char *fs_path)
{
    vec_each(mount, table) {
        AUTO_FREE char *covered = covered_fs_path(table, mount, device);
        if ((covered && path_below(covered, fs_path)) ||
            (mount->device == device && path_below(mount->root, fs_path)))
            return true;
    }
    return false;
}

/* Changes. */

/* Adds `mount` with copies of its strings. */
static void append(mounts *table, struct mount_entry mount)
{
    mount.root = xstrdup(mount.root);
    mount.point = xstrdup(mount.point);
    mount.type = NULL;
    vec_push(table, mount);
}

void mount_table_copy(mounts *table, const mounts *from)
{
    vec_each(mount, from)
        append(table, *mount);
}

bool mount_table_make_private(mounts *table, const struct place *target, bool recursive)
{
    const struct mount_entry *top = mount_table_get(table, target->mount);

    vec_each(mount, table)
        if (mount == top || (recursive && is_in_tree(table, mount, top)))
            mount->shared = false;
    return top;
}

bool mount_table_add(mounts *table, const struct place *target, uint64_t device, uint32_t magic,
                     uint64_t *last_id)
{
    AUTO_FREE char *point = mount_table_path(table, target);
    uint64_t parent = find_parent(table, target);
    if (!point || !parent)
        return false;

    append(table, (struct mount_entry){
                      .id = ++*last_id,
                      .parent = parent,
                      .device = device,
                      .root = "/",
                      .point = point,
                      .magic = magic,
                  });
    return true;
}

/* A recursive bind, which copies the mounts at and below the path `from` to the path `to`. */
struct tree_copy {
    const mounts *table;
    const char *from, *to;
    uint64_t *last_id;
    mounts copies;
};

static void copy_children(struct tree_copy *tree, uint64_t original, uint64_t copy)
{
    vec_each(child, tree->table) {
        if (child->parent != original || child->id == original || !path_below(child->point, tree->from))
            continue;

        AUTO_FREE char *point = path_rebase(child->point, tree->from, tree->to);
        struct mount_entry mount = *child;
        mount.id = ++*tree->last_id;
        mount.parent = copy;
        mount.point = point;
        append(&tree->copies, mount);
        copy_children(tree, child->id, mount.id);
    }
}

bool mount_table_bind(mounts *table, const struct place *source, const struct place *target, bool recursive,
                      uint64_t *last_id)
{
    AUTO_FREE char *from = mount_table_path(table, source);
    AUTO_FREE char *to = mount_table_path(table, target);
    uint64_t parent = find_parent(table, target);
    if (!from || !to || !parent)
        return false;

    struct mount_entry top = *mount_table_get(table, source->mount);
    top.id = ++*last_id;
    top.parent = parent;
    top.root = source->fs_path;
    top.point = to;

    /* The copies are kept apart at first, since the target may be inside the tree that is being copied. */
    struct tree_copy tree = {.table = table, .from = from, .to = to, .last_id = last_id};
    append(&tree.copies, top);
    if (recursive)
        copy_children(&tree, source->mount, top.id);
    mount_table_copy(table, &tree.copies);
    mounts_cleanup(&tree.copies);
    return true;
}

static void remove_tree(mounts *table, const struct mount_entry *top)
{
    mounts kept = {0};

    vec_each(mount, table)
        if (!is_in_tree(table, mount, top))
            append(&kept, *mount);
    mounts_cleanup(table);
    *table = kept;
}

bool mount_table_unmount(mounts *table, const struct place *target)
{
    const struct mount_entry *top = mounted_at(table, target);
    if (!top || !parent_of(table, top))
        return false;

    vec_each(mount, table)
        if (is_in_tree(table, mount, top) && parent_of(table, mount)->shared)
            return false;

    remove_tree(table, top);
    return true;
}

void mount_table_detach_from(mounts *table, uint64_t device, const char *fs_path)
{
    for (size_t i = 0; i < table->count;) {
        AUTO_FREE char *covered = covered_fs_path(table, &table->at[i], device);
        if (covered && streq(covered, fs_path)) {
            remove_tree(table, &table->at[i]);
            i = 0;
        } else {
            i++;
        }
    }
}

bool mount_table_pivot(mounts *table, const struct place *root, const struct place *new_root,
                       const struct place *put_old)
{
    const struct mount_entry *old_top = mount_table_get(table, root->mount);
    const struct mount_entry *new_top = mount_table_get(table, new_root->mount);
    AUTO_FREE char *new_path = mount_table_path(table, new_root);
    AUTO_FREE char *put_path = mount_table_path(table, put_old);
    uint64_t put_parent = find_parent(table, put_old);

    /* After a chroot, the call would replace some other mount than the root of the namespace. */
    if (!old_top || parent_of(table, old_top) || !new_path || !put_path || !put_parent)
        return false;
    AUTO_FREE char *old_path = path_rebase(put_path, new_path, "/");
    if (!old_path || !streq(new_top->point, new_path))
        return false;

    vec_each(mount, table) {
        bool rises = is_in_tree(table, mount, new_top);
        replace_string(&mount->point, rises ? path_rebase(mount->point, new_path, "/")
                                            : path_rebase(mount->point, "/", old_path));
    }
    vec_each(mount, table) {
        if (mount == old_top)
            mount->parent = put_parent;
        else if (mount == new_top)
            mount->parent = mount->id;
    }
    return true;
}
