/* The processes of a run, and its commands. A command is one exec. */
#pragma once

#include "base/map.h"
#include "evidence/stream/event.h"

struct file_node;

struct process {
    uint32_t pid;
    struct process *parent;   /* NULL for the first, and for those that were already running */
    const struct event *exec; /* its latest program, or its parent's until it starts one */
    struct event *exit, *crash;
    struct event *hindered; /* the first sign that the tracer interfered with it or with a descendant */
    bool shell;             /* it is a shell that runs what it reads */
    struct buf printed;     /* a list of the lines in its printed events */
    bool printed_more;      /* some of what it printed was not examined */
    bool broke_pipe;        /* it wrote to a pipe that nobody was reading any more */
    int64_t began;
    size_t index; /* in commands.processes; unlike the pid, it is never reused */
};

struct command {
    struct event *exec;
    struct process *process;
    const struct event *starter;  /* the exec of the program that started it, or NULL */
    const struct file_node *file; /* its program in the file model, or NULL */
};

struct commands {
    VEC(struct process *) processes;
    VEC(struct command) all; /* in the order in which they started */
    struct map by_pid;       /* the latest process that had each pid */
    /* The first read of each file by a shell whose own script it is not, by path. The shell may have sourced
     * it. */
    struct map read_by_shells;
};

void commands_observe(struct commands *commands, const struct event *event);
/* Returns the process of the event that is being observed, and adds it if it is new. */
struct process *commands_process(struct commands *commands, const struct event *event);
void commands_cleanup(struct commands *commands);

/* The command that started last. There must be one. */
static inline struct command *commands_latest(const struct commands *commands)
{
    return &commands->all.at[commands->all.count - 1];
}

static inline bool process_succeeded(const struct process *process)
{
    return process->exit && !process->exit->exit.status && !process->exit->exit.signal;
}
