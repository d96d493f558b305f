/* The processes of a run and the programs that they started. */
#pragma once

#include "base/map.h"
#include "evidence/stream/event.h"

struct file_node;

struct process {
    uint32_t pid;
    struct process *parent;   /* NULL for the first, and for those that were already running */
    const struct event *exec; /* its latest program, or its parent's until it starts one */
    struct event *exit, *crash;
    struct event *hindered; /* the first sign that the tracer got in its way, or in a descendant's */
    bool shell;
    int64_t began;
    size_t index; /* in `processes` */
};

struct command {
    struct event *exec;
    struct process *process;
    const struct event *starter;  /* the exec of the program that started it, or NULL */
    const struct file_node *file; /* of its program, where the model of files has it */
};

struct commands {
    VEC(struct process *) processes;
    VEC(struct command) all; /* in the order in which they started */
    struct map by_pid;       /* the latest process with each */
    struct map
        read_by_shells; /* the first read of each file by a shell whose own script it is not, by path */
};

void commands_observe(struct commands *commands, const struct event *event);
/* The process that an event belongs to, at the time that it is observed. */
struct process *commands_process(struct commands *commands, const struct event *event);
void commands_cleanup(struct commands *commands);

static inline bool process_succeeded(const struct process *process)
{
    return process->exit && !process->exit->exit.status && !process->exit->exit.signal;
}
