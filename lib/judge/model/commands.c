/* Builds the process tree from fork, exec and exit events. */
#include "judge/model/commands.h"

#include <errno.h>

#include "base/path.h"
#include "judge/model/launchers.h"

static struct process *add_process(struct commands *commands, const struct event *event)
{
    struct process *process = NEW(struct process);
    *process = (struct process){.pid = event->pid, .began = event->time, .index = commands->processes.count};
    vec_push(&commands->processes, process);
    map_put(&commands->by_pid, KEY(event->pid))->value = process;
    return process;
}

struct process *commands_process(struct commands *commands, const struct event *event)
{
    return map_get(&commands->by_pid, KEY(event->pid)) ?: add_process(commands, event);
}

static void note_shell_read(struct commands *commands, const struct event *event)
{
    const struct process *process = map_get(&commands->by_pid, KEY(event->pid));
    if (!process || !process->shell || !event->read.bytes || file_kind_of(event->read.kind) != FILE_KIND_FILE)
        return;

    const struct exec_fields *exec = &process->exec->exec;
    struct bytes script = inner_command_of(exec->argv, exec->path).argv;
    bool is_own_script = streq(event->read.path, exec->path) ||
                         (script.size && streq(path_basename(script.data), path_basename(event->read.path)));
    if (is_own_script)
        return;

    struct map_entry *entry = map_put(&commands->read_by_shells, bytes_of(event->read.path));
    if (!entry->value)
        entry->value = event_clone(event);
}

static void on_fork(struct commands *commands, const struct event *event)
{
    uint32_t ppid = (uint32_t)event->fork.ppid;
    struct process *parent = map_get(&commands->by_pid, KEY(ppid));
    struct process *process = add_process(commands, event);

    if (parent) {
        process->parent = parent;
        process->exec = parent->exec;
        process->shell = parent->shell;
    }
}

/* If the pid's process has already exited, the pid is in use again and the fork is not in the evidence. */
static struct process *live_process(struct commands *commands, const struct event *event)
{
    struct process *process = commands_process(commands, event);
    return process->exit ? add_process(commands, event) : process;
}

static void on_exec(struct commands *commands, const struct event *event)
{
    struct process *process = live_process(commands, event);
    struct command command = {.exec = event_clone(event), .process = process, .starter = process->exec};

    if (event->exec.interpreter.size)
        process->shell = inner_command_of(event->exec.interpreter, "").shell;
    else
        process->shell = inner_command_of(event->exec.argv, event->exec.path).shell;
    process->exec = command.exec;
    vec_push(&commands->all, command);
}

/* A process that fails because of the tracer can make its ancestors fail too. */
static void on_hindered(struct commands *commands, const struct event *event)
{
    struct process *process = commands_process(commands, event);

    for (; process && !process->hindered; process = process->parent)
        process->hindered = event_clone(event);
}

static void on_printed(struct commands *commands, const struct event *event)
{
    struct process *process = commands_process(commands, event);
    struct bytes line = event->printed.line;

    process->printed_more |= event->printed.missed;
    if (!line.size)
        return;
    buf_add(&process->printed, line.data, line.size);
    buf_char(&process->printed, '\0');
}

void commands_observe(struct commands *commands, const struct event *event)
{
    switch (event->type) {
    case EVENT_FORK:
        on_fork(commands, event);
        break;
    case EVENT_EXEC:
        on_exec(commands, event);
        break;
    case EVENT_READ:
        note_shell_read(commands, event);
        break;
    case EVENT_WRITE:
        if (event->write.error == EPIPE && file_kind_of(event->write.kind) == FILE_KIND_PIPE)
            commands_process(commands, event)->broke_pipe = true;
        break;
    case EVENT_CRASH:
        event_keep(&commands_process(commands, event)->crash, event);
        break;
    case EVENT_PRINTED:
        on_printed(commands, event);
        break;
    case EVENT_HINDERED:
        on_hindered(commands, event);
        break;
    case EVENT_EXIT:
        event_keep(&live_process(commands, event)->exit, event);
        break;
    default:
        break;
    }
}

void commands_cleanup(struct commands *commands)
{
    vec_each(process, &commands->processes) {
        free((*process)->exit);
        free((*process)->crash);
        free((*process)->hindered);
        buf_cleanup(&(*process)->printed);
        free(*process);
    }
    vec_each(command, &commands->all)
        free(command->exec);

    free(commands->processes.at);
    free(commands->all.at);
    map_clear(&commands->by_pid, NULL);
    map_cleanup(&commands->read_by_shells);
}
