/*
 * Follows the mount namespaces that a live run makes, as sandboxes do.
 *
 * A sandbox may be gone before its lines are read, so its table of mounts cannot be taken from /proc. It is
 * worked out instead. A new namespace starts as a copy of its parent's, and each call that succeeds is
 * repeated on that copy (mount_table.c). places.c and the tracker then translate paths by the table, as they
 * do for eBPF.
 *
 * Namespace 0 is the recorder's own, and has no such table. A change to it is a blind spot, and so is any
 * change that is not modelled. The namespace is then given up, and its tasks' paths are taken as they stand.
 */
#include "collect/record/strace/handlers.h"

#include <linux/magic.h>
#include <linux/mount.h>
#include <linux/sched.h>
#include <unistd.h>

#include "base/path.h"
#include "collect/record/strace/places.h"

/* The kernel's ids of mounts are ints, so these cannot be taken for one. */
#define FIRST_INVENTED_ID (UINT64_C(1) << 32)

/* The life of a namespace. */

bool shares_our_mounts(uint32_t pid)
{
    AUTO_FREE char *ours = process_link(getpid(), "ns/mnt");
    AUTO_FREE char *theirs = process_link((pid_t)pid, "ns/mnt");
    return ours && theirs && streq(ours, theirs);
}

static bool has_tasks(const struct tasks *tasks, uint32_t mount_namespace)
{
    map_each(entry, &tasks->by_tid) {
        const struct task *task = entry->value;
        if (task->mount_namespace == mount_namespace)
            return true;
    }
    return false;
}

static void drop_ended(struct step *step)
{
    struct namespaces *namespaces = &step->interpreter->namespaces;
    size_t kept = 0;

    vec_each(live, &namespaces->live) {
        if (has_tasks(step->tasks, *live))
            namespaces->live.at[kept++] = *live;
        else
            mounts_cleanup(places_table(step, *live));
    }
    namespaces->live.count = kept;
}

/* Reports the blind spot, and moves the namespace's tasks and files to namespace 0. */
static void give_up(struct step *step, uint32_t mount_namespace, const char *what)
{
    tracker_blind(step->tracker, &step->call, ASPECT_READS | ASPECT_CHANGES, REMEDY_EBPF,
                  "a process %s, which strace cannot follow", what);
    if (!mount_namespace)
        return;

    map_each(entry, &step->tasks->by_tid) {
        struct task *task = entry->value;
        if (task->mount_namespace == mount_namespace)
            task->mount_namespace = 0;
    }
    map_each(entry, &step->tasks->descriptions) {
        struct description *description = entry->value;
        struct file_object *object = &description->object;
        if (object->mount_namespace != mount_namespace)
            continue;

        tasks_replace_path(step->tasks, object, object->ns_path ?: object->path, "");
        vec_push(&step->tasks->retired, (char *)object->ns_path);
        object->ns_path = NULL;
        object->mount_namespace = 0;
        place_cleanup(&description->place);
    }
}

/* Gives the task a description of its own for a directory, on the copy of the mount that it was on. */
static void move_directory(struct step *step, struct task *task, uint32_t slot)
{
    static const struct description usual_root = {.object = {.path = "/", .kind = "directory"}};
    const struct descriptor *descriptor = fd_table_get(task->directories, slot);
    const struct description *old = descriptor ? descriptor->description : &usual_root;
    struct description *moved = tasks_describe(step->tasks, &old->object);

    AUTO(place) struct place located = {0};
    if (!old->object.mount_namespace && !old->object.path_unknown)
        located = mount_table_locate(places_table(step, task->mount_namespace), old->object.path);
    places_assign(step, moved, task->mount_namespace, located.mount ? &located : &old->place);
    fd_table_set(step->tasks, task->directories, slot, moved, false);
}

void enter_new_namespace(struct step *step, struct task *task, uint64_t flags)
{
    struct namespaces *namespaces = &step->interpreter->namespaces;
    if (!(flags & CLONE_NEWNS) || !namespaces->followed ||
        tracker_mounts_keep_paths(step->tracker, step->task->pid))
        return;

    AUTO(mounts) mounts table = {0};
    if (task->mount_namespace)
        mount_table_copy(&table, places_table(step, task->mount_namespace));
    else
        mounts_read(&table);

    /* If we are in a chroot, annotations start at a root that we cannot see. */
    if (!mounts_find(&table, "/", NULL))
        return;

    /* A less privileged namespace only receives changes from its parent. */
    if (flags & CLONE_NEWUSER)
        vec_each(mount, &table)
            mount->shared = false;

    task->mount_namespace = ++namespaces->count;
    vec_push(&namespaces->live, task->mount_namespace);
    mount_views_set_table(tracker_mount_views(step->tracker), task->mount_namespace, &table);
    move_directory(step, task, DIRECTORY_WORKING);
    move_directory(step, task, DIRECTORY_ROOT);
    drop_ended(step);
}

/* Calls that change the table. Each returns false if the change is not modelled. */

/* Loads the operands by the rule of a call that has its paths in the same arguments. */
static void load_paths_as(struct step *step, const char *name)
{
    step->call.syscall = syscall_find(name);
    step_load_operands(step);
}

static mounts *own_table(const struct step *step)
{
    return places_table(step, step->task->mount_namespace);
}

static uint64_t *last_mount_id(struct step *step)
{
    uint64_t *last = &step->interpreter->namespaces.last_mount_id;

    *last = MAX(*last, FIRST_INVENTED_ID);
    return last;
}

/* Returns 0 for a file system whose files may be stored anywhere, such as an overlay or a disk. */
static uint32_t magic_of_type(const char *text)
{
    AUTO(buf) struct buf type = {0};
    uint32_t magic = syntax_string(text, &type) == STRING_WHOLE ? mount_type_magic(buf_text(&type)) : 0;

    return magic == OVERLAYFS_SUPER_MAGIC ? 0 : magic;
}

/* The flags are tested in the order in which the kernel does. */
static bool follow_mount(struct step *step)
{
    uint64_t flags = step->call.values[ARG4];
    AUTO(place) struct place source = {0};
    AUTO(place) struct place target = {0};

    if (flags & MS_REMOUNT)
        return true;

    load_paths_as(step, "link");
    if (!places_find_operand(step, 1, &target))
        return false;

    if (flags & MS_BIND)
        return places_find_operand(step, 0, &source) &&
               mount_table_bind(own_table(step), &source, &target, flags & MS_REC, last_mount_id(step));
    if (flags & (MS_PRIVATE | MS_SLAVE))
        return mount_table_make_private(own_table(step), &target, flags & MS_REC);
    if (flags & (MS_SHARED | MS_UNBINDABLE | MS_MOVE))
        return false;

    uint32_t magic = magic_of_type(step->text->arguments[ARG3]);
    uint64_t device = FIRST_INVENTED_DEVICE + step->interpreter->namespaces.device_count++;
    return magic && mount_table_add(own_table(step), &target, device, magic, last_mount_id(step));
}

static bool follow_unmount(struct step *step)
{
    AUTO(place) struct place target = {0};

    load_paths_as(step, "unlink");
    return places_find_operand(step, 0, &target) && mount_table_unmount(own_table(step), &target);
}

/* pivot_root takes along each working directory and root that was the old root. */
static void move_off_old_root(struct step *step, const struct place *old_root, const struct place *new_root)
{
    uint32_t mount_namespace = step->task->mount_namespace;

    map_each(entry, &step->tasks->by_tid) {
        const struct task *task = entry->value;
        if (task->mount_namespace != mount_namespace)
            continue;

        map_each(slot, &task->directories->descriptors) {
            struct description *directory = ((struct descriptor *)slot->value)->description;
            if (directory->place.mount == old_root->mount &&
                streq(directory->place.fs_path, old_root->fs_path))
                places_assign(step, directory, mount_namespace, new_root);
        }
    }
}

static bool follow_pivot(struct step *step)
{
    const struct place *root = &fd_table_get(step->task->directories, DIRECTORY_ROOT)->description->place;
    AUTO(place) struct place new_root = {0};
    AUTO(place) struct place put_old = {0};

    load_paths_as(step, "link");
    if (!places_find_operand(step, 0, &new_root) || !places_find_operand(step, 1, &put_old) ||
        !mount_table_pivot(own_table(step), root, &new_root, &put_old))
        return false;

    AUTO(place) struct place old_root = {.mount = root->mount, .fs_path = xstrdup(root->fs_path)};
    move_off_old_root(step, &old_root, &new_root);
    map_each(entry, &step->tasks->descriptions) {
        struct description *description = entry->value;
        if (description->object.mount_namespace == step->task->mount_namespace)
            places_refresh(step, description);
    }
    return true;
}

static bool follow_change(struct step *step)
{
    const char *name = step->text->name;

    if (streq(name, "mount"))
        return follow_mount(step);
    if (streq(name, "pivot_root"))
        return follow_pivot(step);
    return starts_with(name, "umount") && follow_unmount(step);
}

void handle_mount(struct step *step)
{
    uint32_t mount_namespace = step->task->mount_namespace;
    if (step->call.result < 0 || tracker_mounts_keep_paths(step->tracker, step->task->pid))
        return;

    if (mount_namespace)
        step->interpreter->namespaces.changed = true;
    if (!mount_namespace || !follow_change(step))
        give_up(step, mount_namespace, "changed its mounts or its namespace");
}

/* Renames and removals, which the mounts and the open files of every namespace feel. */

struct entry_name find_entry_name(struct step *step, const struct resolved_path *resolved)
{
    if (!step->interpreter->namespaces.live.count)
        return (struct entry_name){0};

    const char *path = resolved->ns_path ?: resolved->path;
    const struct mount_entry *mount = resolved->ns_path
                                          ? mounts_find(own_table(step), path, NULL)
                                          : mount_views_own_mount(tracker_mount_views(step->tracker), path);
    if (!mount)
        return (struct entry_name){0};
    return (struct entry_name){.device = mount->device,
                               .fs_path = mount_table_locate_on(mount, path).fs_path};
}

void entry_name_cleanup(struct entry_name *name)
{
    free(name->fs_path);
}

void follow_removal(struct step *step, const struct entry_name *name)
{
    if (!name->fs_path)
        return;

    drop_ended(step);
    vec_each(live, &step->interpreter->namespaces.live)
        mount_table_detach_from(places_table(step, *live), name->device, name->fs_path);
}

static void rename_places(struct step *step, const struct entry_name *from, const struct entry_name *to,
                          bool exchanged)
{
    map_each(entry, &step->tasks->descriptions) {
        struct description *description = entry->value;
        struct place *place = &description->place;
        if (!place->mount || description->object.removed)
            continue;

        const mounts *table = places_table(step, description->object.mount_namespace);
        const struct mount_entry *mount = mount_table_get(table, place->mount);
        if (!mount || mount->device != from->device)
            continue;

        char *renamed = path_rebase(place->fs_path, from->fs_path, to->fs_path);
        if (!renamed && exchanged)
            renamed = path_rebase(place->fs_path, to->fs_path, from->fs_path);
        if (renamed) {
            replace_string(&place->fs_path, renamed);
            places_refresh(step, description);
        }
    }
}

void follow_rename(struct step *step, const struct entry_name *from, const struct entry_name *to,
                   bool exchanged)
{
    if (!from->fs_path || !to->fs_path)
        return;

    drop_ended(step);
    vec_each(live, &step->interpreter->namespaces.live) {
        const mounts *table = places_table(step, *live);
        if (mount_table_depends_on(table, from->device, from->fs_path) ||
            (exchanged && mount_table_depends_on(table, to->device, to->fs_path)))
            give_up(step, *live, "renamed the source or the target of a mount");
    }

    if (!exchanged)
        follow_removal(step, to);
    rename_places(step, from, to, exchanged);
}
