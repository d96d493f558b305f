#include "judge/model/commands.h"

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
    struct bytes script = launch_of(exec->argv, exec->path).argv;
    if (streq(event->read.path, exec->path) ||
        (script.size && streq(path_basename(script.data), path_basename(event->read.path))))
        return;

    struct map_entry *entry = map_put(&commands->read_by_shells, bytes_of(event->read.path));
    if (!entry->value)
        entry->value = event_clone(event);
}

void commands_observe(struct commands *commands, const struct event *event)
{
    if (event->type == EVENT_FORK) {
        uint32_t ppid = (uint32_t)event->fork.ppid;
        struct process *parent = map_get(&commands->by_pid, KEY(ppid)),
                       *process = add_process(commands, event);
        process->parent = parent;
        process->exec = parent ? parent->exec : NULL;
        process->shell = parent && parent->shell;
    } else if (event->type == EVENT_EXEC) {
        struct process *process = commands_process(commands, event);
        if (process->exit) /* the pid is in use again, and the fork is not in the evidence */
            process = add_process(commands, event);
        struct command command = {.exec = event_clone(event), .process = process, .starter = process->exec};
        process->shell = event->exec.interpreter.size ? launch_of(event->exec.interpreter, "").shell
                                                      : launch_of(event->exec.argv, event->exec.path).shell;
        process->exec = command.exec;
        vec_push(&commands->all, command);
    } else if (event->type == EVENT_READ) {
        note_shell_read(commands, event);
    } else if (event->type == EVENT_CRASH) {
        event_keep(&commands_process(commands, event)->crash, event);
    } else if (event->type == EVENT_HINDERED) {
        for (struct process *process = commands_process(commands, event); process && !process->hindered;
             process = process->parent)
            process->hindered = event_clone(event);
    } else if (event->type == EVENT_EXIT) {
        struct process *process = commands_process(commands, event);
        event_keep(&(process->exit ? add_process(commands, event) : process)->exit, event);
    }
}

void commands_cleanup(struct commands *commands)
{
    vec_each(process, &commands->processes) {
        free((*process)->exit);
        free((*process)->crash);
        free((*process)->hindered);
        free(*process);
    }
    vec_each(command, &commands->all)
        free(command->exec);
    free(commands->processes.at);
    free(commands->all.at);
    map_clear(&commands->by_pid, NULL);
    map_cleanup(&commands->read_by_shells);
}
