#include "model/commands.h"

static struct process *add_process(struct commands *commands, const struct event *event)
{
    struct process *process = NEW(struct process);
    *process = (struct process){event->pid, .began = event->time, .index = commands->processes.count};
    vec_push(&commands->processes, process);
    map_put(&commands->by_pid, KEY(event->pid))->value = process;
    return process;
}

struct process *commands_process(struct commands *commands, const struct event *event)
{
    return map_get(&commands->by_pid, KEY(event->pid)) ?: add_process(commands, event);
}

void commands_observe(struct commands *commands, const struct event *event)
{
    if (event->type == EVENT_FORK) {
        uint32_t ppid = (uint32_t)event->fork.ppid;
        struct process *parent = map_get(&commands->by_pid, KEY(ppid)),
                       *process = add_process(commands, event);
        process->parent = parent;
        process->exec = parent ? parent->exec : NULL;
    } else if (event->type == EVENT_EXEC) {
        struct process *process = commands_process(commands, event);
        if (process->exit) /* the pid is in use again, and the fork is not in the evidence */
            process = add_process(commands, event);
        struct command command = {event_clone(event), process};
        process->exec = command.exec;
        vec_push(&commands->all, command);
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
}
