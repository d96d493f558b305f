/*
 * /proc shows the path of a file as it is in the namespace of the file's mount, and statx gives that mount's
 * id. With the namespace's mountinfo, these give the path from the root of the file system, which is what
 * tracker/mount_views.c translates.
 *
 * Every call that can change a table stops the thread, and starts a new generation. A table, and a thread's
 * view of which table it has, are read again when they are next needed. So is a table that lacks a mount,
 * since processes outside the recording mount things too.
 */
#include "collect/record/ptrace/mount_tables.h"

#include <fcntl.h>
#include <stdio.h>
#include <unistd.h>

#include "base/file.h"
#include "base/path.h"
#include "sys/mounts.h"

#define OWN_NAMESPACE 0

struct namespace_table {
    uint32_t id;
    uint64_t generation;
    struct buf text; /* the root directory of the thread that it was read for, and then its mountinfo */
    mounts table;
};

struct mount_tables {
    uint64_t generation;
    struct map namespaces; /* a struct namespace_table by id */
    bool own_changed;      /* the recorder's table is no longer the one that it read at its start */
    bool any_other_root;   /* some thread has had `other_root` */

    /* The recorder's own. */
    uint64_t namespace_inode;
    struct statx root;
};

static struct namespace_table *table_of(struct mount_tables *tables, uint32_t id)
{
    struct namespace_table *table = map_make(&tables->namespaces, KEY(id), sizeof(*table));

    table->id = id;
    return table;
}

static const struct mount_entry *find_mount(const mounts *table, uint64_t mount_id)
{
    vec_each(mount, table)
        if (mount->id == mount_id)
            return mount;
    return NULL;
}

/* mountinfo shows only what is below the thread's root directory, and from there. So after a chroot, the
 * mounts that are missing are kept from the table as it was. */
static void replace_table(struct namespace_table *known, const char *root, char *mountinfo)
{
    mounts fresh = {0};

    mounts_parse(mountinfo, &fresh);
    vec_each(mount, &fresh)
        if (!streq(root, "/"))
            replace_string(&mount->point, xprintf("%s%s", root, path_below(mount->point, "/")));

    vec_each(mount, &known->table) {
        if (path_below(mount->point, root) || find_mount(&fresh, mount->id))
            continue;
        vec_push(&fresh, *mount);
        *mount = (struct mount_entry){0};
    }
    mounts_cleanup(&known->table);
    known->table = fresh;
}

/* Reads the table through the thread `tid`. Returns whether it has changed. */
static bool read_table(struct mount_tables *tables, struct namespace_table *known, pid_t tid)
{
    AUTO(buf) struct buf text = {0};
    AUTO_FREE char *root = process_link(tid, "root");
    if (!root)
        return false;

    buf_item(&text, root);
    if (process_read(tid, "mountinfo", &text) < 0)
        return false;

    known->generation = tables->generation;
    if (bytes_equal(buf_bytes(&text), buf_bytes(&known->text)))
        return false;

    known->text.size = 0;
    buf_add(&known->text, text.data, text.size);
    replace_table(known, root, buf_text(&text) + strlen(root) + 1);
    return true;
}

struct mount_tables *mount_tables_new(void)
{
    struct mount_tables *tables = NEW(struct mount_tables);
    struct stat status = {0};

    tables->generation = 1;
    stat("/proc/self/ns/mnt", &status);
    tables->namespace_inode = status.st_ino;
    statx(AT_FDCWD, "/", 0, STATX_INO | STATX_MNT_ID, &tables->root);
    read_table(tables, table_of(tables, OWN_NAMESPACE), getpid());
    return tables;
}

void mount_tables_invalidate(struct mount_tables *tables)
{
    tables->generation++;
}

void mount_tables_note_rename(struct mount_tables *tables)
{
    if (tables->any_other_root)
        mount_tables_invalidate(tables);
}

static void send_table(struct tracer *tracer, const struct namespace_table *known)
{
    /* The caller may be building a message in tracer->message. */
    AUTO(buf) struct buf message = {0};

    message_begin(&message, TRACE_MOUNTS, 0)->mount_namespace = known->id;
    vec_each(mount, &known->table) {
        struct mount_facts facts = {
            .id = mount->id, .parent = mount->parent, .device = mount->device, .magic = mount->magic};
        size_t item = message_begin_item(&message, ITEM_MOUNT, 0);

        buf_add(&message, &facts, sizeof(facts));
        buf_item(&message, mount->root);
        buf_item(&message, mount->point);
        message_end_item(&message, item);
    }
    tracer_send(tracer, &message);
}

/* `tid` is a thread in that namespace. */
static void update_table(struct tracer *tracer, struct namespace_table *known, pid_t tid)
{
    struct mount_tables *tables = tracer->mount_tables;
    bool own = known->id == OWN_NAMESPACE;

    if (!read_table(tables, known, own ? getpid() : tid))
        return;
    send_table(tracer, known);

    /* Every thread's `other_root` depends on this. */
    if (own && !tables->own_changed) {
        tables->own_changed = true;
        mount_tables_invalidate(tables);
    }
}

bool mount_tables_refresh(struct tracer *tracer, struct traced_task *task)
{
    struct mount_tables *tables = tracer->mount_tables;
    struct task_view *view = &task->view;
    if (view->generation == tables->generation)
        return false;

    AUTO_FREE char *namespace_link = xprintf("%d/ns/mnt", task->tid);
    AUTO_FREE char *root_link = xprintf("%d/root", task->tid);
    struct stat status;
    struct statx root;
    if (fstatat(tracer->proc, namespace_link, &status, 0) < 0 ||
        statx(tracer->proc, root_link, AT_STATX_DONT_SYNC, STATX_INO | STATX_MNT_ID, &root) < 0)
        return false;

    view->mount_namespace = status.st_ino == tables->namespace_inode ? OWN_NAMESPACE : status.st_ino;
    struct namespace_table *known = table_of(tables, view->mount_namespace);
    if (known->generation != tables->generation)
        update_table(tracer, known, task->tid);

    view->generation = tables->generation;
    view->other_root = view->mount_namespace != OWN_NAMESPACE || tables->own_changed ||
                       root.stx_mnt_id != tables->root.stx_mnt_id || root.stx_ino != tables->root.stx_ino;
    tables->any_other_root |= view->other_root;
    return true;
}

bool mount_tables_know(const struct mount_tables *tables, uint64_t mount_id)
{
    map_each(entry, &tables->namespaces)
        if (find_mount(&((const struct namespace_table *)entry->value)->table, mount_id))
            return true;
    return false;
}

static bool locate_in(const struct mount_tables *tables, const struct namespace_table *known,
                      uint64_t mount_id, struct file_description *file)
{
    const struct mount_entry *mount = find_mount(&known->table, mount_id);
    if (mount && known->id == OWN_NAMESPACE && !tables->own_changed)
        return true;

    const char *rest = mount ? path_below(buf_text(&file->path), mount->point) : NULL;
    if (!rest)
        return false;

    file->fs_path.size = 0;
    if (!streq(mount->root, "/") || !*rest)
        buf_puts(&file->fs_path, mount->root);
    buf_puts(&file->fs_path, rest);

    file->facts.other_mounts = true;
    file->facts.mount_id = mount_id;
    file->facts.magic = mount->magic;
    file->facts.filesystem = mount->device;
    file->facts.mount_namespace = known->id;
    return true;
}

/* A file may have been opened before an unshare, or by a process in another namespace. The table of one that
 * no thread is known to be in any more cannot be brought up to date, and is not used. */
static bool locate_elsewhere(struct tracer *tracer, uint64_t mount_id, struct file_description *file)
{
    struct mount_tables *tables = tracer->mount_tables;
    struct namespace_table *own = table_of(tables, OWN_NAMESPACE);

    if (own->generation != tables->generation)
        update_table(tracer, own, 0);
    if (locate_in(tables, own, mount_id, file))
        return true;

    map_each(entry, &tracer->tasks) {
        struct traced_task *other = entry->value;
        if (!find_mount(&table_of(tables, other->view.mount_namespace)->table, mount_id))
            continue;

        /* Its `root` is not brought up to date here, so its view must stay out of date. */
        if (mount_tables_refresh(tracer, other))
            other->view.generation = 0;
        if (locate_in(tables, table_of(tables, other->view.mount_namespace), mount_id, file))
            return true;
    }
    return false;
}

bool mount_tables_locate(struct tracer *tracer, struct traced_task *task, uint64_t mount_id,
                         struct file_description *file)
{
    struct mount_tables *tables = tracer->mount_tables;
    struct namespace_table *known = table_of(tables, task->view.mount_namespace);

    if (locate_in(tables, known, mount_id, file) || locate_elsewhere(tracer, mount_id, file))
        return true;

    update_table(tracer, known, task->tid);
    return locate_in(tables, known, mount_id, file);
}
