/*
 * Replays fork, exec, exit and the events that open, copy and close descriptors, to keep a descriptor table
 * for each process as the kernel did. Each entry holds a copy of the event that says what the descriptor
 * refers to.
 */
#include "evidence/replay/process_state.h"

#include <errno.h>

#include "base/map.h"

struct open_fd {
    uint64_t fd;
    bool cloexec;
    struct event *event; /* the open, connect, accept, bind or descriptor event that describes it */
};

struct live_process {
    uint32_t pid, ppid;
    struct event *exec;
    struct map fds; /* struct open_fd, by its number */
};

struct process_state {
    struct sink sink;
    struct time_arg when;
    int64_t time;         /* `when` as a date, or 0 before the first event */
    struct map processes; /* pid to struct live_process */
};

static void free_fd(void *value)
{
    struct open_fd *entry = value;
    if (!entry)
        return;
    free(entry->event);
    free(entry);
}

static void free_process(void *value)
{
    struct live_process *process = value;
    if (!process)
        return;
    map_clear(&process->fds, free_fd);
    free(process->exec);
    free(process);
}

static struct open_fd *fd_at(const struct live_process *process, size_t index)
{
    return process->fds.entries.at[index].value;
}

/* This moves the last entry of the map into the hole, so loops that call it must run backwards. */
static void close_fd(struct live_process *process, uint64_t fd)
{
    free_fd(map_remove(&process->fds, KEY(fd)));
}

static void close_fds(struct live_process *process, uint64_t first, uint64_t last)
{
    close_fd(process, first);
    if (last <= first)
        return;

    for (size_t i = process->fds.entries.count; i--;)
        if (fd_at(process, i)->fd > first && fd_at(process, i)->fd <= last)
            close_fd(process, fd_at(process, i)->fd);
}

static void close_on_exec(struct live_process *process)
{
    for (size_t i = process->fds.entries.count; i--;)
        if (fd_at(process, i)->cloexec)
            close_fd(process, fd_at(process, i)->fd);
}

static void install_fd(struct live_process *process, uint64_t fd, bool cloexec, const struct event *event)
{
    /* Copy first: `event` may belong to the entry that is replaced. */
    struct open_fd copy = {.fd = fd, .cloexec = cloexec, .event = event_clone(event)};

    close_fd(process, fd);
    *(struct open_fd *)map_make(&process->fds, KEY(fd), sizeof(copy)) = copy;
}

/* The number of the open file, which all copies of a descriptor share. */
static uint64_t handle_of(const struct event *event)
{
    switch (event->type) {
    case EVENT_OPEN:
        return event->open.handle;
    case EVENT_DESCRIPTOR:
        return event->descriptor.handle;
    default:
        return event->connect.handle;
    }
}

static void set_event_fd(struct event *event, uint64_t fd)
{
    switch (event->type) {
    case EVENT_OPEN:
        event->open.fd = fd;
        break;
    case EVENT_DESCRIPTOR:
        event->descriptor.fd = fd;
        break;
    default:
        event->connect.fd = fd;
    }
}

static void on_open(struct live_process *process, const struct event *event)
{
    if (event->open.error || event->open.registered)
        return;

    bool cloexec = strstr(event->open.flags, "O_CLOEXEC") && !event->open.inherited;
    install_fd(process, event->open.fd, cloexec, event);
}

static void on_socket(struct live_process *process, const struct event *event)
{
    if (event->connect.error && event->connect.error != EINPROGRESS)
        return;

    /* The event does not say, so assume close-on-exec. A later `descriptor` event corrects that. */
    bool cloexec = true;
    install_fd(process, event->connect.fd, cloexec, event);
}

static void on_descriptor(struct live_process *process, const struct event *event)
{
    const struct close_fields *descriptor = &event->descriptor;

    /* A range comes from close_range() with CLOSE_RANGE_CLOEXEC. */
    if (descriptor->through) {
        for (size_t i = 0; i < process->fds.entries.count; i++)
            if (fd_at(process, i)->fd >= descriptor->fd && fd_at(process, i)->fd <= descriptor->through)
                fd_at(process, i)->cloexec = true;
        return;
    }

    /* If another descriptor has the same open file, its event says more about it than this one. The search
     * goes backwards, since it is usually one that was just opened. */
    const struct event *description = event;
    for (size_t i = process->fds.entries.count; i-- && description == event;)
        if (handle_of(fd_at(process, i)->event) == descriptor->handle)
            description = fd_at(process, i)->event;
    install_fd(process, descriptor->fd, descriptor->cloexec, description);
}

static void on_fork(struct process_state *state, struct live_process *child, const struct event *event)
{
    child->ppid = (uint32_t)event->fork.ppid;
    const struct live_process *parent = map_get(&state->processes, KEY(child->ppid));
    if (!parent || parent == child)
        return;

    if (parent->exec)
        event_keep(&child->exec, parent->exec);
    map_each(each, &parent->fds) {
        const struct open_fd *entry = each->value;
        install_fd(child, entry->fd, entry->cloexec, entry->event);
    }
}

/* The event's process, or NULL if it is not known. Only a fork, an exec or an open makes it known. */
static struct live_process *find_process(struct process_state *state, const struct event *event)
{
    if (event->type != EVENT_FORK && event->type != EVENT_EXEC && event->type != EVENT_OPEN)
        return map_get(&state->processes, KEY(event->pid));

    struct live_process *process = map_make(&state->processes, KEY(event->pid), sizeof(*process));
    process->pid = event->pid;
    return process;
}

static int take_event(struct sink *sink, const struct event *event)
{
    struct process_state *state = CONTAINER_OF(sink, struct process_state, sink);
    if (!state->time && event->time)
        state->time = time_arg_resolve(state->when, event->time);
    if (event->time > state->time)
        return 0;

    /* A fork may reuse the pid of a process whose exit was not recorded. */
    if (event->type == EVENT_EXIT || event->type == EVENT_FORK)
        free_process(map_remove(&state->processes, KEY(event->pid)));
    struct live_process *process = find_process(state, event);
    if (!process)
        return 0;

    switch (event->type) {
    case EVENT_FORK:
        on_fork(state, process, event);
        break;
    case EVENT_EXEC:
        event_keep(&process->exec, event);
        process->ppid = (uint32_t)event->exec.ppid;
        close_on_exec(process);
        break;
    case EVENT_OPEN:
        on_open(process, event);
        break;
    case EVENT_CLOSE:
        close_fds(process, event->close.fd, event->close.through);
        break;
    case EVENT_DESCRIPTOR:
        on_descriptor(process, event);
        break;
    case EVENT_CONNECT:
    case EVENT_ACCEPT:
    case EVENT_BIND:
        on_socket(process, event);
        break;
    default:
        break;
    }
    return 0;
}

struct process_state *process_state_new(struct time_arg when)
{
    struct process_state *state = NEW(struct process_state);
    *state = (struct process_state){.sink = {take_event}, .when = when};
    return state;
}

struct sink *process_state_sink(struct process_state *state)
{
    return &state->sink;
}

static int compare_pids(const void *a, const void *b)
{
    return COMPARE((*(struct live_process *const *)a)->pid, (*(struct live_process *const *)b)->pid);
}

static int compare_fds(const void *a, const void *b)
{
    return COMPARE(((const struct open_fd *)a)->fd, ((const struct open_fd *)b)->fd);
}

static int emit_at_chosen_time(const struct process_state *state, const struct live_process *process,
                               struct event *event, struct sink *sink)
{
    event->time = state->time;
    event->pid = process->pid;
    event->tid = 0;
    return sink->take(sink, event);
}

static int report_process(const struct process_state *state, struct live_process *process, struct sink *sink)
{
    if (process->exec) {
        process->exec->exec.ppid = process->ppid;
        if (emit_at_chosen_time(state, process, process->exec, sink) < 0)
            return -1;
    }

    VEC(struct open_fd) sorted = {0};
    for (size_t i = 0; i < process->fds.entries.count; i++)
        vec_push(&sorted, *fd_at(process, i));
    vec_sort(&sorted, compare_fds);

    int result = 0;
    for (size_t i = 0; i < sorted.count && result == 0; i++) {
        set_event_fd(sorted.at[i].event, sorted.at[i].fd);
        result = emit_at_chosen_time(state, process, sorted.at[i].event, sink);
    }
    free(sorted.at);
    return result;
}

int process_state_report(struct process_state *state, struct sink *sink)
{
    VEC(struct live_process *) live = {0};
    map_each(entry, &state->processes)
        vec_push(&live, entry->value);
    vec_sort(&live, compare_pids);

    int result = 0;
    for (size_t i = 0; i < live.count && result == 0; i++)
        result = report_process(state, live.at[i], sink);
    free(live.at);
    return result;
}

void process_state_free(struct process_state *state)
{
    if (state)
        map_clear(&state->processes, free_process);
    free(state);
}
