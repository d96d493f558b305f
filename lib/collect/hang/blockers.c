/* Chooses by the call's shape. The waits for children and for System V objects are here too. */
#include "collect/hang/blockers.h"

#include <sys/wait.h>

/* The idtype of waitid(2) for a pidfd, which older C libraries lack. */
#define WAIT_FOR_PIDFD 3

/* `wanted` is a pid as the caller knows it, in its own pid namespace; or not positive, for any child. */
static void add_children(awaited_list *list, const struct host_view *view, pid_t parent, pid_t wanted)
{
    const pids *children = map_get(&view->children, KEY(parent));
    struct awaited *awaited = awaited_add(list, BLOCKER_KIND_CHILD, NULL);
    if (!children)
        return;

    vec_each(child, children)
        if (wanted > 0 ? thread_own_id(*child) == wanted : process_is_live(*child))
            awaited_add_holder(awaited, *child);
}

static void add_waitid(awaited_list *list, const struct host_view *view, const struct blocked_call *call)
{
    int type = (int)call->arguments[0], id = (int)call->arguments[1];

    if (type == WAIT_FOR_PIDFD)
        awaited_add_pidfd(list, call->tid, id);
    else
        add_children(list, view, call->pid, type == P_PID ? id : 0);
}

static void add_ipc(awaited_list *list, const struct blocked_call *call)
{
    const char *object = starts_with(call->name, "sem") ? "semaphore set" : "message queue";
    awaited_add(list, BLOCKER_KIND_IPC, xprintf("%s %d", object, (int)call->arguments[0]));
}

void blockers_find(awaited_list *list, struct host_view *view, const struct blocked_call *call)
{
    if (call->state != 'S' && call->state != 'D')
        return;

    switch (call->shape) {
    case SHAPE_TRANSFER:
    case SHAPE_MULTIPLEX:
        blockers_of_descriptors(list, view, call);
        break;
    case SHAPE_CONNECT:
        blockers_of_connect(list, view, call);
        break;
    case SHAPE_OPEN:
    case SHAPE_PATH:
        blockers_of_path(list, call);
        break;
    case SHAPE_FLOCK:
    case SHAPE_FCNTL:
        blockers_of_file_lock(list, view, call);
        break;
    case SHAPE_FUTEX:
        blockers_of_futex(list, call);
        break;
    case SHAPE_WAIT4:
        add_children(list, view, call->pid, (pid_t)call->arguments[0]);
        break;
    case SHAPE_WAITID:
        add_waitid(list, view, call);
        break;
    case SHAPE_VFORK:
        add_children(list, view, call->pid, 0);
        break;
    case SHAPE_IPC:
        add_ipc(list, call);
        break;
    case SHAPE_SLEEP:
    case SHAPE_SIGNAL:
    case SHAPE_OTHER:
        break;
    }
}
