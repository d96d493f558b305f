/* Keeps the tasks, their tables of descriptors and their open files, and counts the references to them. */
#include "collect/record/strace/tasks.h"

#include <linux/sched.h>

#include "base/path.h"

/* Open file descriptions. */

struct description *tasks_describe(struct tasks *tasks, const struct file_object *object)
{
    uint64_t key = ++tasks->last_key;
    struct description *description = map_make(&tasks->descriptions, KEY(key), sizeof(*description));

    description->object = *object;
    description->object.path = xstrdup(object->path);
    description->object.key = key;
    description->object.lower = NULL;
    description->object.ns_path = NULL;
    description->object.mount_namespace = 0;
    if (object->endpoint) {
        description->endpoint = *object->endpoint;
        description->object.endpoint = &description->endpoint;
    }
    return description;
}

static void description_unref(struct tasks *tasks, struct description *description)
{
    description->references--;
    if (description->references)
        return;

    map_remove(&tasks->descriptions, KEY(description->object.key));
    vec_push(&tasks->retired, (char *)description->object.path);
    vec_push(&tasks->retired, (char *)description->object.ns_path);
    vec_push(&tasks->retired, description->place.fs_path);
    vec_push(&tasks->retired, description);
}

void tasks_replace_path(struct tasks *tasks, struct file_object *object, const char *prefix, const char *rest)
{
    vec_push(&tasks->retired, (char *)object->path);
    object->path = xprintf("%s%s", prefix, rest);
}

void tasks_move(struct tasks *tasks, const char *from, const char *to, bool exchanged)
{
    map_each(entry, &tasks->descriptions) {
        struct description *description = entry->value;
        struct file_object *object = &description->object;
        const char *below_from = path_below(object->path, from);
        const char *below_to = to ? path_below(object->path, to) : NULL;
        if (object->removed || (below_from && below_to))
            continue;

        if (below_from && to)
            tasks_replace_path(tasks, object, to, below_from);
        else if (below_to && exchanged)
            tasks_replace_path(tasks, object, from, below_to);
        else if (below_from || below_to)
            object->removed = true;
    }
}

void tasks_free_retired(struct tasks *tasks)
{
    vec_each(pointer, &tasks->retired)
        free(*pointer);
    tasks->retired.count = 0;
}

/* Tables of descriptors. */

struct descriptor *fd_table_get(const struct fd_table *table, uint32_t fd)
{
    return map_get(&table->descriptors, KEY(fd));
}

void fd_table_set(struct tasks *tasks, struct fd_table *table, uint32_t fd, struct description *description,
                  bool cloexec)
{
    struct descriptor *slot = map_make(&table->descriptors, KEY(fd), sizeof(*slot));

    /* The new reference comes first, since the slot may hold the same description already. */
    description->references++;
    if (slot->description)
        description_unref(tasks, slot->description);
    *slot = (struct descriptor){.description = description, .cloexec = cloexec};

    if (fd < FD_HISTORY_LIMIT) {
        table->ever_open |= UINT64_C(1) << fd;
        table->maybe_open &= ~(UINT64_C(1) << fd);
    }
}

static void close_one(struct tasks *tasks, struct fd_table *table, uint32_t fd, enum close_mode mode)
{
    struct descriptor *descriptor = fd_table_get(table, fd);
    if (!descriptor)
        return;

    if (mode == CLOSE_ON_EXEC) {
        descriptor->cloexec = true;
    } else if (mode == CLOSE_NOW || descriptor->cloexec) {
        description_unref(tasks, descriptor->description);
        free(map_remove(&table->descriptors, KEY(fd)));
    }
}

void fd_table_close(struct tasks *tasks, struct fd_table *table, uint32_t first, uint32_t last,
                    enum close_mode mode)
{
    if (first == last) {
        close_one(tasks, table, first, mode);
        return;
    }

    /* Go backwards, since a removal moves the last entry into the gap. */
    for (size_t i = table->descriptors.entries.count; i--;) {
        uint32_t fd = *(uint32_t *)table->descriptors.entries.at[i].key;
        if (fd >= first && fd <= last)
            close_one(tasks, table, fd, mode);
    }
}

/* Returns a reference to `from` if it is `shared`, to a copy if it is not, and to an empty table for NULL. */
static struct fd_table *fd_table_inherit(struct tasks *tasks, struct fd_table *from, bool shared)
{
    if (from && shared) {
        from->references++;
        return from;
    }

    struct fd_table *table = NEW(struct fd_table);
    table->references = 1;
    if (!from)
        return table;

    map_each(entry, &from->descriptors) {
        const struct descriptor *descriptor = entry->value;
        fd_table_set(tasks, table, *(uint32_t *)entry->key, descriptor->description, descriptor->cloexec);
    }
    table->ever_open = from->ever_open;
    table->maybe_open = from->maybe_open;
    table->was_shared = from->was_shared;
    return table;
}

static void fd_table_unref(struct tasks *tasks, struct fd_table *table)
{
    table->references--;
    if (table->references)
        return;

    fd_table_close(tasks, table, 0, UINT32_MAX, CLOSE_NOW);
    map_cleanup(&table->descriptors);
    free(table);
}

/* Tasks. */

struct task *tasks_add(struct tasks *tasks, uint32_t tid, const struct task *parent, uint64_t flags)
{
    struct task *task = NEW(struct task);

    task->pid = task->tid = tid;
    task->files = fd_table_inherit(tasks, parent ? parent->files : NULL, flags & CLONE_FILES);
    task->directories = fd_table_inherit(tasks, parent ? parent->directories : NULL, flags & CLONE_FS);
    task->files->was_shared |= task->files->references > 1;

    if (parent) {
        task->heap_start = parent->heap_start;
        task->mount_namespace = parent->mount_namespace;
        if (flags & CLONE_THREAD) {
            task->pid = parent->pid;
            task->parent = parent->parent;
        } else {
            task->parent = parent->pid;
        }

        /* The parent gets a descriptor whose number is not parsed, so it may be any. */
        if (flags & CLONE_PIDFD)
            parent->files->maybe_open = UINT64_MAX;
    }

    /* The tid may be reused from a task whose exit the log does not show. */
    tasks_remove(tasks, tid);
    map_put(&tasks->by_tid, KEY(tid))->value = task;
    return task;
}

struct task *tasks_find(const struct tasks *tasks, uint32_t tid)
{
    return map_get(&tasks->by_tid, KEY(tid));
}

void tasks_unshare(struct tasks *tasks, struct task *task, uint64_t flags)
{
    struct fd_table *files = task->files, *directories = task->directories;

    task->files = fd_table_inherit(tasks, files, !(flags & CLONE_FILES));
    task->directories = fd_table_inherit(tasks, directories, !(flags & CLONE_FS));
    fd_table_unref(tasks, files);
    fd_table_unref(tasks, directories);
}

void task_end_batches(struct task *task)
{
    memset(task->batches, 0, sizeof(task->batches));
}

void tasks_remove(struct tasks *tasks, uint32_t tid)
{
    AUTO_FREE struct task *task = map_remove(&tasks->by_tid, KEY(tid));
    if (!task)
        return;

    fd_table_unref(tasks, task->files);
    fd_table_unref(tasks, task->directories);
}

void tasks_cleanup(struct tasks *tasks)
{
    while (tasks->by_tid.entries.count)
        tasks_remove(tasks, *(uint32_t *)tasks->by_tid.entries.at[0].key);

    map_cleanup(&tasks->by_tid);
    map_cleanup(&tasks->descriptions);
    tasks_free_retired(tasks);
    free(tasks->retired.at);
}
