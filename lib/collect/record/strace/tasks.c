#include "collect/record/strace/tasks.h"

#include <linux/sched.h>

#include "base/path.h"

struct description *tasks_describe(struct tasks *tasks, const struct file_object *object)
{
    uint64_t key = ++tasks->description_count;
    struct description *description = map_make(&tasks->descriptions, KEY(key), sizeof(*description));
    description->object = *object;
    description->object.path = xstrdup(object->path);
    description->object.key = key;
    description->object.lower = NULL;
    if (object->endpoint) {
        description->endpoint = *object->endpoint;
        description->object.endpoint = &description->endpoint;
    }
    return description;
}

static void release(struct tasks *tasks, struct description *description)
{
    if (!description || --description->references)
        return;
    map_remove(&tasks->descriptions, KEY(description->object.key));
    vec_push(&tasks->retired, (char *)description->object.path);
    vec_push(&tasks->retired, description);
}

void tasks_move(struct tasks *tasks, const char *from, const char *to, bool exchanged)
{
    map_each(entry, &tasks->descriptions) {
        struct file_object *object = &((struct description *)entry->value)->object;
        const char *below = path_below(object->path, from),
                   *covered = to ? path_below(object->path, to) : NULL;
        if (object->removed || (below && covered))
            continue;
        if ((below && to) || (covered && exchanged)) {
            vec_push(&tasks->retired, (char *)object->path);
            object->path = xprintf("%s%s", below ? to : from, below ?: covered);
        } else if (below || covered) {
            object->removed = true;
        }
    }
}

struct descriptor *table_get(const struct table *table, uint32_t fd)
{
    return map_get(&table->descriptors, KEY(fd));
}

void table_set(struct tasks *tasks, struct table *table, uint32_t fd, struct descriptor descriptor)
{
    struct descriptor *slot = map_make(&table->descriptors, KEY(fd), sizeof(*slot));
    descriptor.description->references++;
    release(tasks, slot->description);
    *slot = descriptor;
    if (fd < TABLE_HISTORY) {
        table->ever_open |= UINT64_C(1) << fd;
        table->maybe_open &= ~(UINT64_C(1) << fd);
    }
}

static void close_one(struct tasks *tasks, struct table *table, uint32_t fd, enum closing closing)
{
    struct descriptor *descriptor = table_get(table, fd);
    if (descriptor && closing == CLOSE_LATER) {
        descriptor->cloexec = true;
    } else if (descriptor && (closing == CLOSE_NOW || descriptor->cloexec)) {
        release(tasks, descriptor->description);
        free(map_remove(&table->descriptors, KEY(fd)));
    }
}

void table_close(struct tasks *tasks, struct table *table, uint32_t first, uint32_t last,
                 enum closing closing)
{
    if (first == last) {
        close_one(tasks, table, first, closing);
        return;
    }
    /* Backwards, since a removal moves the last entry into the gap. */
    for (size_t i = table->descriptors.entries.count; i--;) {
        uint32_t fd = *(uint32_t *)table->descriptors.entries.at[i].key;
        if (fd >= first && fd <= last)
            close_one(tasks, table, fd, closing);
    }
}

static struct table *inherit(struct tasks *tasks, struct table *from, bool shared)
{
    struct table *table = shared && from ? from : NEW(struct table);
    table->references++;
    if (!from || shared)
        return table;

    map_each(entry, &from->descriptors)
        table_set(tasks, table, *(uint32_t *)entry->key, *(struct descriptor *)entry->value);
    table->ever_open = from->ever_open;
    table->maybe_open = from->maybe_open;
    table->raced = from->raced;
    return table;
}

static void leave(struct tasks *tasks, struct table *table)
{
    if (--table->references)
        return;
    table_close(tasks, table, 0, UINT32_MAX, CLOSE_NOW);
    map_cleanup(&table->descriptors);
    free(table);
}

struct task *tasks_add(struct tasks *tasks, uint32_t tid, const struct task *parent, uint64_t flags)
{
    struct task *task = NEW(struct task);
    bool thread = parent && flags & CLONE_THREAD;
    *task =
        (struct task){.pid = thread ? parent->pid : tid,
                      .tid = tid,
                      .parent = thread   ? parent->parent
                                : parent ? parent->pid
                                         : 0,
                      .files = inherit(tasks, parent ? parent->files : NULL, flags & CLONE_FILES),
                      .directories = inherit(tasks, parent ? parent->directories : NULL, flags & CLONE_FS),
                      .heap_start = parent ? parent->heap_start : 0};
    task->files->raced |= task->files->references > 1;
    if (parent && flags & CLONE_PIDFD)
        parent->files->maybe_open = UINT64_MAX;
    tasks_remove(tasks, tid);
    map_put(&tasks->by_tid, KEY(tid))->value = task;
    return task;
}

void tasks_unshare(struct tasks *tasks, struct task *task, uint64_t flags)
{
    struct table *files = task->files, *directories = task->directories;
    task->files = inherit(tasks, files, !(flags & CLONE_FILES));
    task->directories = inherit(tasks, directories, !(flags & CLONE_FS));
    leave(tasks, files);
    leave(tasks, directories);
}

void tasks_remove(struct tasks *tasks, uint32_t tid)
{
    AUTO_FREE struct task *task = map_remove(&tasks->by_tid, KEY(tid));
    if (task) {
        leave(tasks, task->files);
        leave(tasks, task->directories);
    }
}

void tasks_sweep(struct tasks *tasks)
{
    while (tasks->retired.count)
        free(tasks->retired.at[--tasks->retired.count]);
}

void tasks_cleanup(struct tasks *tasks)
{
    while (tasks->by_tid.entries.count)
        tasks_remove(tasks, *(uint32_t *)tasks->by_tid.entries.at[0].key);
    map_cleanup(&tasks->by_tid);
    map_cleanup(&tasks->descriptions);
    tasks_sweep(tasks);
    free(tasks->retired.at);
}
