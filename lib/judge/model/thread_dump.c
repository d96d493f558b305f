#include "judge/model/thread_dump.h"

/* These are above what the recorder writes. */
#define THREAD_LIMIT 16384
#define OBJECT_LIMIT 64

static const size_t *find_index(const struct map *indexes, uint64_t id)
{
    return map_get(indexes, KEY(id));
}

static void set_index(struct map *indexes, uint64_t id, size_t index)
{
    *(size_t *)map_make(indexes, KEY(id), sizeof(index)) = index;
}

const struct dumped_thread *thread_dump_thread(const struct thread_dump *dump, uint64_t tid)
{
    const size_t *index = find_index(&dump->by_tid, tid);
    return index ? &dump->threads.at[*index] : NULL;
}

const struct dumped_process *thread_dump_process(const struct thread_dump *dump, uint64_t pid)
{
    const size_t *index = find_index(&dump->by_pid, pid);
    return index ? &dump->processes.at[*index] : NULL;
}

static void add_thread(struct thread_dump *dump, const struct event *event)
{
    struct dumped_thread thread = {.tid = event->tid ?: event->pid};
    if (dump->threads.count == THREAD_LIMIT || find_index(&dump->by_tid, thread.tid))
        return;

    if (!find_index(&dump->by_pid, event->pid)) {
        set_index(&dump->by_pid, event->pid, dump->processes.count);
        vec_push(&dump->processes, (struct dumped_process){.pid = event->pid});
    }
    thread.process = *find_index(&dump->by_pid, event->pid);
    thread.event = event_clone(event);

    set_index(&dump->by_tid, thread.tid, dump->threads.count);
    vec_push(&dump->processes.at[thread.process].threads, dump->threads.count);
    vec_push(&dump->threads, thread);
}

static void add_to_thread(struct thread_dump *dump, const struct event *event)
{
    const size_t *index = find_index(&dump->by_tid, event->tid ?: event->pid);
    if (!index)
        return;

    struct dumped_thread *thread = &dump->threads.at[*index];
    if (event->type == EVENT_STACK)
        event_keep(&thread->stack, event);
    else if (thread->objects.count < OBJECT_LIMIT)
        vec_push(&thread->objects, event_clone(event));
}

void thread_dump_observe(struct thread_dump *dump, const struct event *event)
{
    if (event->type == EVENT_SNAPSHOT) {
        thread_dump_cleanup(dump);
        dump->snapshot = event_clone(event);
    } else if (event->type == EVENT_THREAD && dump->snapshot) {
        add_thread(dump, event);
    } else if (event->type == EVENT_BLOCKED || event->type == EVENT_STACK) {
        add_to_thread(dump, event);
    }
}

void thread_dump_cleanup(struct thread_dump *dump)
{
    vec_each(thread, &dump->threads) {
        free(thread->event);
        free(thread->stack);
        events_cleanup(&thread->objects);
    }
    vec_each(process, &dump->processes)
        free(process->threads.at);

    free(dump->snapshot);
    free(dump->threads.at);
    free(dump->processes.at);
    map_cleanup(&dump->by_tid);
    map_cleanup(&dump->by_pid);
    *dump = (struct thread_dump){0};
}
