/* Follows descriptors 0 to 2 through fork, open and dup. */
#include "judge/model/redirections.h"

#include "judge/model/activity.h"

#define CAPTURED_WRITE_LIMIT 32

static struct process_streams *slot_of(struct redirections *redirections, const struct process *process)
{
    while (redirections->by_process.count <= process->index)
        vec_push(&redirections->by_process, (struct process_streams){0});
    return &redirections->by_process.at[process->index];
}

const struct process_streams *redirections_of(const struct redirections *redirections,
                                              const struct process *process)
{
    static const struct process_streams unknown;

    if (process->index >= redirections->by_process.count)
        return &unknown;
    return &redirections->by_process.at[process->index];
}

static const char *intern(struct redirections *redirections, const char *path)
{
    return *path ? map_put(&redirections->paths, bytes_of(path))->key : NULL;
}

static void on_fork(struct redirections *redirections, const struct process *process)
{
    struct process_streams *streams = slot_of(redirections, process);
    if (!process->parent)
        return;

    memcpy(streams->current, redirections_of(redirections, process->parent)->current,
           sizeof(streams->current));
    memcpy(streams->given, streams->current, sizeof(streams->given));
}

static void on_exec(struct redirections *redirections, const struct process *process)
{
    struct process_streams *streams = slot_of(redirections, process);

    if (!process->parent && !streams->has_exec)
        memcpy(streams->current, redirections->inherited, sizeof(streams->current));
    memcpy(streams->given, streams->current, sizeof(streams->given));
    streams->has_exec = true;
}

static void redirect(struct redirections *redirections, const struct process *process, uint64_t fd,
                     const char *path)
{
    struct process_streams *streams = slot_of(redirections, process);

    streams->current[fd] = intern(redirections, path);
    if (!streams->has_exec)
        streams->given[fd] = streams->current[fd];
}

static void on_write(struct process_streams *streams, const struct event *event)
{
    int64_t time = clamp_time(event->write.last ?: event->time, 1, TIME_CEILING);
    bool is_standard = false;

    for (int fd = STDOUT_FILENO; fd <= STDERR_FILENO; fd++) {
        if (streams->given[fd] && streq(streams->given[fd], event->write.path)) {
            streams->last_write[fd] = time;
            is_standard = true;
        }
    }

    bool is_captured = path_is_pipe(event->write.path) || event->write.removed ||
                       file_kind_of(event->write.kind) == FILE_KIND_ANONYMOUS;
    if (is_standard && is_captured && streams->captured_writes.count < CAPTURED_WRITE_LIMIT)
        vec_push(&streams->captured_writes, time);
}

static bool is_relevant(const struct event *event)
{
    switch (event->type) {
    case EVENT_FORK:
    case EVENT_EXEC:
        return true;
    case EVENT_OPEN:
        return event->open.fd < STANDARD_FD_COUNT && !event->open.error && !event->open.registered;
    case EVENT_DESCRIPTOR:
        return event->descriptor.fd < STANDARD_FD_COUNT && *event->descriptor.path;
    case EVENT_WRITE:
        return event->write.bytes > 0;
    default:
        return false;
    }
}

void redirections_observe(struct redirections *redirections, const struct commands *commands,
                          const struct event *event)
{
    if (!is_relevant(event))
        return;
    if (event->type == EVENT_OPEN && event->open.inherited) {
        if (!redirections->inherited[event->open.fd])
            redirections->inherited[event->open.fd] = intern(redirections, event->open.path);
        return;
    }

    const struct process *process = map_get(&commands->by_pid, KEY(event->pid));
    if (!process)
        return;

    if (event->type == EVENT_FORK)
        on_fork(redirections, process);
    else if (event->type == EVENT_EXEC)
        on_exec(redirections, process);
    else if (event->type == EVENT_OPEN)
        redirect(redirections, process, event->open.fd, event->open.path);
    else if (event->type == EVENT_DESCRIPTOR)
        redirect(redirections, process, event->descriptor.fd, event->descriptor.path);
    else
        on_write(slot_of(redirections, process), event);
}

void redirections_cleanup(struct redirections *redirections)
{
    vec_each(streams, &redirections->by_process)
        free(streams->captured_writes.at);
    free(redirections->by_process.at);
    map_clear(&redirections->paths, NULL);
}
