/*
 * The kinds of stop are those of ptrace(2), for a tracee that was attached with PTRACE_SEIZE.
 *
 * A stopped thread can be killed at any moment, for instance by another thread's exit. It then skips to its
 * PTRACE_EVENT_EXIT stop. That stop must not be passed unseen, since only there do its registers show whether
 * the call that it was in has run.
 */
#include "collect/record/ptrace/stops.h"

#include <errno.h>
#include <signal.h>
#include <sys/wait.h>
#include <unistd.h>

#include "collect/record/gdb/stub.h"
#include "collect/record/ptrace/calls.h"
#include "collect/record/ptrace/lifecycle.h"
#include "collect/record/ptrace/packing.h"
#include "collect/record/ptrace/tasks.h"

/* With PTRACE_O_TRACESYSGOOD, the signal of a syscall-stop. */
#define SYSCALL_STOP_SIGNAL (SIGTRAP | 0x80)
#define EVENT_SHIFT 16

static int event_of(int wait_status)
{
    return wait_status >> EVENT_SHIFT;
}

static bool is_group_stop(int wait_status)
{
    return event_of(wait_status) == PTRACE_EVENT_STOP && WSTOPSIG(wait_status) != SIGTRAP;
}

/* The signal that is about to be delivered, or 0 for any other stop. */
static int pending_signal(int wait_status)
{
    return event_of(wait_status) || WSTOPSIG(wait_status) == SYSCALL_STOP_SIGNAL ? 0 : WSTOPSIG(wait_status);
}

void stop_pass(pid_t tid, int wait_status)
{
    if (is_group_stop(wait_status))
        task_request(PTRACE_LISTEN, tid, 0, 0);
    else if (WIFSTOPPED(wait_status))
        task_request(PTRACE_CONT, tid, 0, (uint64_t)pending_signal(wait_status));
}

static void resume(struct tracer *tracer, struct traced_task *task, int event, int signal)
{
    if (task->debugged)
        inferior_resume_task(&tracer->stub->inferior, task, event, signal);
    else
        task_resume(task, signal);
}

/* Returns false if the task is no longer stopped at a call, because it has been killed. */
static bool read_call(const struct traced_task *task, struct __ptrace_syscall_info *info)
{
    return task_request(PTRACE_GET_SYSCALL_INFO, task->tid, sizeof(*info), (uintptr_t)info) > 0 &&
           info->op != PTRACE_SYSCALL_INFO_NONE;
}

/* Returns whether to resume the task. If it has been killed, waitpid will report its next stop. */
static bool on_call(struct tracer *tracer, struct traced_task *task)
{
    struct pending_call *call = &task->call;
    struct __ptrace_syscall_info info;
    if (!read_call(task, &info))
        return false;

    /* A thread that stops at every call comes to the filter's stop after its entry. */
    if (info.op == PTRACE_SYSCALL_INFO_EXIT)
        call_returned(tracer, task, info.exit.rval);
    else if (info.op == PTRACE_SYSCALL_INFO_ENTRY || !call->entered)
        call_entered(tracer, task, &info);
    call->entered = info.op == PTRACE_SYSCALL_INFO_ENTRY;

    if (call->held)
        return false;

    /* That took long enough for the exit of another thread to come between. */
    return task->process->threads == 1 || read_call(task, &info);
}

static uint64_t event_message(pid_t tid)
{
    unsigned long message = 0;

    task_request(PTRACE_GETEVENTMSG, tid, 0, (uintptr_t)&message);
    return message;
}

/* A new task's first stop can be reported before its creator's. It has been kept waiting until now. */
static void add_child(struct tracer *tracer, struct traced_task *parent, pid_t tid)
{
    AUTO_FREE int *early_status = map_remove(&tracer->early_tasks, KEY(tid));

    struct traced_task *child = clone_succeeded(tracer, parent, tid);
    if (tracer->packing)
        packing_cloned(tracer, parent, child);
    if (tracer->stub)
        stub_task_began(tracer->stub, parent, child);
    if (early_status)
        vec_push(&tracer->reports, (struct wait_report){tid, *early_status});
}

/* A child that has ended is still listed until its parent has waited for it, but it is no longer traced. */
static bool is_new_tracee(const struct tracer *tracer, pid_t tid)
{
    AUTO(buf) struct buf status = {0};

    process_read(tid, "status", &status);
    return map_get(&tracer->early_tasks, KEY(tid)) ||
           process_figure(buf_text(&status), "\nTracerPid:") == (uint64_t)getpid();
}

/* A task that is killed as it forks never reports its child, which would wait for ever. */
static void add_unreported_children(struct tracer *tracer, struct traced_task *parent)
{
    AUTO(pids) pids children = {0};
    AUTO(buf) struct buf listed = {0};
    AUTO_FREE char *name = xprintf("task/%d/children", parent->tid);

    process_threads(parent->process->pid, &children);
    process_read(parent->tid, name, &listed);
    for (char *rest = buf_text(&listed), *word; (word = strsep(&rest, " ")) && *word;)
        vec_push(&children, (pid_t)strtol(word, NULL, 10));

    /* These may include another thread's, so the flags of this call do not say what they are. */
    parent->call.awaited = false;
    vec_each(child, &children)
        if (!task_find(tracer, *child) && is_new_tracee(tracer, *child))
            add_child(tracer, parent, *child);
}

static void on_exit_stop(struct tracer *tracer, struct traced_task *task)
{
    enum call_role role = tracer->setup->plans[task->call.rule].role;
    int64_t result;

    /* The kernel puts ENOSYS in the result before it runs a call. */
    if (task->call.awaited && call_role_makes_task(role))
        add_unreported_children(tracer, task);
    else if (task->call.awaited && !task_read_result(task, &result))
        call_cut_short(tracer, task);
    else if (task->call.awaited && result != -ENOSYS)
        call_returned(tracer, task, result);

    task->call.awaited = false;
    task->call.held = false;
    task_exiting(tracer, task, (int)event_message(task->tid));
}

static void remove_task(struct tracer *tracer, struct traced_task *task)
{
    if (tracer->packing)
        packing_task_ended(tracer, task);
    if (tracer->stub)
        inferior_forget_task(&tracer->stub->inferior, task);
    task_remove(tracer, task);
}

/* Whichever thread made the call now has the leader's id. The leader is gone, and nothing reports that. */
static struct traced_task *on_exec(struct tracer *tracer, struct traced_task *leader)
{
    pid_t pid = leader->tid;
    struct traced_task *task = task_find(tracer, (pid_t)event_message(pid)) ?: leader;
    pid_t old_tid = task->tid;

    if (task != leader) {
        remove_task(tracer, leader);
        map_remove(&tracer->tasks, KEY(old_tid));
        map_put(&tracer->tasks, KEY(pid))->value = task;
        task->tid = pid;
    }
    exec_succeeded(tracer, task, old_tid);
    if (tracer->packing)
        packing_executed(tracer, task);
    if (tracer->stub)
        stub_task_began(tracer->stub, NULL, task);
    return task;
}

static void on_clone(struct tracer *tracer, struct traced_task *parent)
{
    pid_t tid = (pid_t)event_message(parent->tid);

    /* If the parent has been killed meanwhile, the message is that of its exit. */
    siginfo_t info;
    if (task_request(PTRACE_GETSIGINFO, parent->tid, 0, (uintptr_t)&info) < 0 ||
        info.si_code == (SIGTRAP | PTRACE_EVENT_EXIT << CHAR_BIT))
        return;

    if (!task_find(tracer, tid))
        add_child(tracer, parent, tid);
    resume(tracer, parent, PTRACE_EVENT_CLONE, 0);
}

static void on_end(struct tracer *tracer, struct traced_task *task, int wait_status)
{
    if (task->call.awaited)
        call_cut_short(tracer, task);
    pairing_end(&tracer->pairing);
    task_ended(tracer, task, wait_status);
    if (tracer->stub)
        stub_task_ended(tracer->stub, task, wait_status);
    remove_task(tracer, task);
}

/* The thread that has opened a forbidden file never returns from that call. */
static void kill_all(const struct tracer *tracer)
{
    map_each(entry, &tracer->tasks)
        kill(((const struct traced_task *)entry->value)->tid, SIGKILL);
}

static void on_signal_delivery(struct tracer *tracer, struct traced_task *task, int signal)
{
    signal_arrived(tracer, task, signal);
    if (tracer->cores.slots)
        cores_take_at_signal(&tracer->cores, task->tid, signal,
                             tracer->setup->scope->other_users ? RIGHTS_ROOT : RIGHTS_INVOKER);
}

static void on_stop(struct tracer *tracer, struct traced_task *task, int wait_status)
{
    int signal = pending_signal(wait_status);
    if (task->debugged && inferior_take_trap(&tracer->stub->inferior, task, signal))
        return;

    switch (event_of(wait_status)) {
    case PTRACE_EVENT_FORK:
    case PTRACE_EVENT_VFORK:
    case PTRACE_EVENT_CLONE:
        on_clone(tracer, task);
        return;
    case PTRACE_EVENT_EXEC:
        task = on_exec(tracer, task);
        break;
    case PTRACE_EVENT_EXIT:
        on_exit_stop(tracer, task);
        break;
    case PTRACE_EVENT_STOP:
        break;
    default:
        if (signal)
            on_signal_delivery(tracer, task, signal);
        else if (!on_call(tracer, task))
            return;
    }

    bool ends_all = tracer->violated || (tracer->stub && tracer->stub->ends_replay);
    if (ends_all && event_of(wait_status) != PTRACE_EVENT_EXIT)
        kill_all(tracer);
    else if (is_group_stop(wait_status) && !task->debugged)
        stop_pass(task->tid, wait_status);
    else
        resume(tracer, task, event_of(wait_status), signal);
}

void stop_handle(struct tracer *tracer, pid_t tid, int wait_status)
{
    struct traced_task *task = task_find(tracer, tid);

    if (!task) {
        *(int *)map_make(&tracer->early_tasks, KEY(tid), sizeof(int)) = wait_status;

        /* The exec or the exit of its creator may be waiting for it to end. */
        if (event_of(wait_status) == PTRACE_EVENT_EXIT)
            stop_pass(tid, wait_status);
    } else if (WIFSTOPPED(wait_status)) {
        /* A process that was attached to would stay bound to its CPU if the tracer were killed. */
        if (tracer->setup->scope->kind == SCOPE_COMMAND)
            pairing_note_stop(&tracer->pairing, tid);
        on_stop(tracer, task, wait_status);
    } else {
        on_end(tracer, task, wait_status);
    }
}
