#include "evidence/replay/process_state.h"

#include <errno.h>

#include "base/map.h"

struct held {
    uint64_t fd;
    bool cloexec;
    struct event *event; /* that says what it is */
};

struct holder {
    uint32_t pid, ppid;
    struct event *exec;
    VEC(struct held) fds;
};

struct still {
    struct sink sink;
    struct moment moment;
    int64_t time;
    struct map holders;
};

static void free_holder(void *value)
{
    struct holder *holder = value;
    if (!holder)
        return;
    vec_each(held, &holder->fds)
        free(held->event);
    free(holder->fds.at);
    free(holder->exec);
    free(holder);
}

static void drop(struct holder *holder, uint64_t first, uint64_t last, bool only_cloexec)
{
    for (size_t i = holder->fds.count; i--;) {
        struct held *held = &holder->fds.at[i];
        if (held->fd >= first && held->fd <= last && (held->cloexec || !only_cloexec)) {
            free(held->event);
            *held = holder->fds.at[--holder->fds.count];
        }
    }
}

static void hold(struct holder *holder, uint64_t fd, bool cloexec, const struct event *event)
{
    struct event *copy = event_clone(event);
    drop(holder, fd, fd, false);
    vec_push(&holder->fds, (struct held){.fd = fd, .cloexec = cloexec, .event = copy});
}

static uint64_t handle_of(const struct event *event)
{
    return event->type == EVENT_OPEN         ? event->open.handle
           : event->type == EVENT_DESCRIPTOR ? event->descriptor.handle
                                             : event->connect.handle;
}

static void on_descriptor(struct holder *holder, const struct event *event)
{
    const struct close_fields *copy = &event->descriptor;
    const struct event *known = event;
    vec_each(held, &holder->fds) {
        held->cloexec |= copy->through && held->fd >= copy->fd && held->fd <= copy->through;
        known = handle_of(held->event) == copy->handle ? held->event : known;
    }
    if (!copy->through)
        hold(holder, copy->fd, copy->cloexec, known);
}

static void on_fork(struct still *still, struct holder *child, const struct event *event)
{
    child->ppid = (uint32_t)event->fork.ppid;
    const struct holder *parent = map_get(&still->holders, KEY(child->ppid));
    if (!parent || parent == child)
        return;
    if (parent->exec)
        event_keep(&child->exec, parent->exec);
    vec_each(held, &parent->fds)
        vec_push(&child->fds,
                 (struct held){.fd = held->fd, .cloexec = held->cloexec, .event = event_clone(held->event)});
}

static int take(struct sink *sink, const struct event *event)
{
    struct still *still = CONTAINER_OF(sink, struct still, sink);
    bool connected =
        (event->type == EVENT_CONNECT || event->type == EVENT_ACCEPT || event->type == EVENT_BIND) &&
        (!event->connect.error || event->connect.error == EINPROGRESS);
    if (!still->time && event->time)
        still->time = moment_resolve(still->moment, event->time);
    if (event->time > still->time)
        return 0;
    if (event->type == EVENT_EXIT || event->type == EVENT_FORK)
        free_holder(map_remove(&still->holders, KEY(event->pid)));
    bool begins = event->type == EVENT_FORK || event->type == EVENT_EXEC || event->type == EVENT_OPEN;
    struct holder *holder = begins ? map_make(&still->holders, KEY(event->pid), sizeof(*holder))
                                   : map_get(&still->holders, KEY(event->pid));
    if (!holder)
        return 0;
    holder->pid = event->pid;
    if (event->type == EVENT_FORK) {
        on_fork(still, holder, event);
    } else if (event->type == EVENT_EXEC) {
        event_keep(&holder->exec, event);
        holder->ppid = (uint32_t)event->exec.ppid;
        drop(holder, 0, UINT64_MAX, true);
    } else if (event->type == EVENT_OPEN && !event->open.error && !event->open.registered) {
        hold(holder, event->open.fd, strstr(event->open.flags, "O_CLOEXEC") && !event->open.inherited, event);
    } else if (event->type == EVENT_CLOSE) {
        drop(holder, event->close.fd, MAX(event->close.fd, event->close.through), false);
    } else if (event->type == EVENT_DESCRIPTOR) {
        on_descriptor(holder, event);
    } else if (connected) { /* a socket is taken to close on exec, unless it is copied or unmarked later */
        hold(holder, event->connect.fd, true, event);
    }
    return 0;
}

struct still *still_new(struct moment moment)
{
    struct still *still = NEW(struct still);
    *still = (struct still){.sink = {take}, .moment = moment};
    return still;
}

struct sink *still_sink(struct still *still)
{
    return &still->sink;
}

static int by_pid(const void *a, const void *b)
{
    return COMPARE((*(struct holder *const *)a)->pid, (*(struct holder *const *)b)->pid);
}

static int by_fd(const void *a, const void *b)
{
    return COMPARE(((const struct held *)a)->fd, ((const struct held *)b)->fd);
}

static int restate(const struct still *still, const struct holder *holder, struct event *event,
                   struct sink *sink)
{
    event->time = still->time;
    event->pid = holder->pid;
    event->tid = 0;
    return sink->take(sink, event);
}

static int report_holder(const struct still *still, struct holder *holder, struct sink *sink)
{
    if (holder->exec)
        holder->exec->exec.ppid = holder->ppid;
    if (holder->exec && restate(still, holder, holder->exec, sink) < 0)
        return -1;
    vec_sort(&holder->fds, by_fd);
    vec_each(held, &holder->fds) {
        struct event *event = held->event;
        *(event->type == EVENT_OPEN         ? &event->open.fd
          : event->type == EVENT_DESCRIPTOR ? &event->descriptor.fd
                                            : &event->connect.fd) = held->fd;
        if (restate(still, holder, event, sink) < 0)
            return -1;
    }
    return 0;
}

int still_report(struct still *still, struct sink *sink)
{
    VEC(struct holder *) live = {0};
    int result = 0;
    map_each(entry, &still->holders)
        vec_push(&live, entry->value);
    vec_sort(&live, by_pid);
    for (size_t i = 0; i < live.count && result == 0; i++)
        result = report_holder(still, live.at[i], sink);
    free(live.at);
    return result;
}

void still_free(struct still *still)
{
    if (still)
        map_clear(&still->holders, free_holder);
    free(still);
}
