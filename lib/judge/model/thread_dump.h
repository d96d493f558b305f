/* The threads of the latest snapshot in the evidence. */
#pragma once

#include "base/map.h"
#include "evidence/stream/event.h"

struct dumped_thread {
    uint32_t tid;                /* the pid for a process's first thread */
    size_t process;              /* its index in `processes` */
    struct event *event, *stack; /* `stack` may be NULL */
    events objects;              /* the blocked events */
};

struct dumped_process {
    uint32_t pid;
    VEC(size_t) threads; /* indexes; there is at least one, and the first has the arguments */
};

struct thread_dump {
    struct event *snapshot; /* NULL if there is none */
    VEC(struct dumped_thread) threads;
    VEC(struct dumped_process) processes;
    struct map by_tid, by_pid; /* indexes (size_t) */
};

void thread_dump_observe(struct thread_dump *dump, const struct event *event);
/* These return NULL if the snapshot has no such thread or process. */
const struct dumped_thread *thread_dump_thread(const struct thread_dump *dump, uint64_t tid);
const struct dumped_process *thread_dump_process(const struct thread_dump *dump, uint64_t pid);
void thread_dump_cleanup(struct thread_dump *dump);

static inline const struct thread_fields *dumped_process_facts(const struct thread_dump *dump,
                                                               const struct dumped_process *process)
{
    return &dump->threads.at[process->threads.at[0]].event->thread;
}
