/*
 * Chooses the handler of a call, and holds the small ones.
 *
 * For most calls, the action of their rule (bpf/syscall_rules.h) decides. Those in `named_handlers` need more
 * than their rule says: they change state that eBPF reads from the kernel and that has to be modelled here,
 * or they have effects that strace cannot see.
 */
#include "collect/record/strace/handlers.h"

#include <errno.h>
#include <linux/sched.h>
#include <stdio.h>
#include <sys/mman.h>
#include <sys/wait.h>

#include "collect/record/strace/filter_check.h"

#define FILE_ASPECTS (ASPECT_READS | ASPECT_CHANGES)
/* strace prints a call that is newer than itself as this prefix and a number, with undecoded arguments. */
#define UNKNOWN_PREFIX "syscall_"

/* Calls whose effects strace cannot see. */

/* Reports a blind spot if the call succeeded. `what` says what the process did. */
static void report_unfollowable(struct step *step, unsigned aspects, const char *what)
{
    if (step->call.result >= 0)
        tracker_blind(step->tracker, &step->call, aspects, REMEDY_EBPF,
                      "a process %s, which strace cannot follow", what);
}

static void handle_uring(struct step *step)
{
    report_unfollowable(step, FILE_ASPECTS | ASPECT_NETWORK, "used io_uring");
    handle_new_descriptors(step);
}

static void handle_aio(struct step *step)
{
    report_unfollowable(step, ASPECT_CHANGES, "used Linux AIO");
}

/* strace does not know the call, but our own table may. */
static void handle_unknown(struct step *step)
{
    uint64_t number = syntax_number(step->text->name + strlen(UNKNOWN_PREFIX));
    const char *name = number < SYSCALL_LIMIT ? syscall_name((unsigned)number) : NULL;
    if (name && syscall_class_of(name) == SYSCALL_HARMLESS)
        return;

    unsigned aspects = name ? FILE_ASPECTS : FILE_ASPECTS | ASPECT_COMMANDS | ASPECT_NETWORK;
    report_unfollowable(step, aspects, "made a newer system call");
}

/* With -e inject= the result is strace's own, and the call may never have reached the kernel. */
static void handle_injected(struct step *step)
{
    tracker_blind(step->tracker, &step->call, ASPECT_ALL,
                  "give strace no -e inject= or -e fault=", "strace tampered with %s", step->text->name);
}

/* Other calls that returned. */

static void handle_unshare(struct step *step)
{
    uint64_t flags = step->call.values[ARG1];
    if (step->call.result < 0)
        return;

    /* A new mount or user namespace implies CLONE_FS. */
    tasks_unshare(step->tasks, step->task, flags & (CLONE_NEWNS | CLONE_NEWUSER) ? flags | CLONE_FS : flags);
    enter_new_namespace(step, step->task, flags);
}

static void handle_mmap(struct step *step)
{
    struct call *call = &step->call;
    uint64_t protection = call->values[ARG3], flags = call->values[ARG4];
    if (call_errno(call))
        return;

    if (!(flags & MAP_ANONYMOUS))
        step_load_operands(step);
    if (call->operands[0].object.path_unknown && flags & MAP_SHARED && protection & PROT_WRITE)
        report_undecoded(step, ASPECT_CHANGES, "file");
    tracker_call(step->tracker, call);
}

static void handle_mprotect(struct step *step)
{
    if (!call_errno(&step->call) && step->call.values[ARG3] & PROT_WRITE)
        tracker_call(step->tracker, &step->call);
}

/* The tracker wants the start of the heap as the second argument. A program's first brk returns it. */
static void handle_brk(struct step *step)
{
    if (call_errno(&step->call))
        return;

    if (!step->task->heap_start)
        step->task->heap_start = (uint64_t)step->call.result;
    step->call.values[ARG2] = step->task->heap_start;
    tracker_call(step->tracker, &step->call);
}

/* Updates the paths of open files too, so that later writes are attributed to the right name. */
static void report_rename_or_unlink(struct step *step)
{
    struct call *call = &step->call;
    bool renames = call->syscall->type == EVENT_RENAME;
    bool exchanged = renames && call_flags(call) & RENAME_EXCHANGE;

    /* The paths are resolved first, because the call itself can change where they lead. */
    struct resolved_path resolved = tracker_resolve(step->tracker, call, 0, 0);
    AUTO_FREE char *from = xstrdup(resolved.path);
    AUTO(entry_name) struct entry_name from_name = find_entry_name(step, &resolved);
    AUTO_FREE char *to = NULL;
    AUTO(entry_name) struct entry_name to_name = {0};
    if (renames) {
        resolved = tracker_resolve(step->tracker, call, 1, 0);
        to = xstrdup(resolved.path);
        to_name = find_entry_name(step, &resolved);
    }
    tracker_call(step->tracker, call);

    if (*from == '/')
        tasks_move(step->tasks, from, to, exchanged);
    if (renames)
        follow_rename(step, &from_name, &to_name, exchanged);
    else
        follow_removal(step, &from_name);
}

/* Handles ACTION_REPORT and ACTION_SUCCESS, for which the rule says all that the tracker needs. */
static void handle_reported(struct step *step)
{
    struct call *call = &step->call;
    const struct syscall *syscall = call->syscall;

    step_load_operands(step);
    if (report_undecoded_paths(step, syscall->rule.aspects))
        return;

    if (call->result == 0 && (syscall->type == EVENT_RENAME || syscall->type == EVENT_UNLINK))
        report_rename_or_unlink(step);
    else if (call->result >= 0 || syscall->rule.action == ACTION_REPORT)
        tracker_call(step->tracker, call);
}

/* No claim needs these calls, so a path that the log does not show is no blind spot. */
static void handle_lookup(struct step *step)
{
    if (!is_failed_lookup(step->call.result))
        return;

    step_load_operands(step);
    tracker_call(step->tracker, &step->call);
}

/* Calls that never returned. */

/* Keeps the status for interpreter_finish(), in case no notice of the exit follows. */
static void handle_exit(struct step *step)
{
    bool whole_process = !streq(step->text->name, "exit");
    struct task *task = whole_process ? tasks_find(step->tasks, step->task->pid) : step->task;
    if (!task)
        return;

    task->exited_at = step->call.time;
    task->wait_status = W_EXITCODE((uint8_t)step->call.values[ARG1], 0);
}

static void handle_unreturned_write(struct step *step)
{
    const struct syscall *syscall = step->call.syscall;
    const char *descriptor = step->text->arguments[syscall->rule.operands[1].fd];
    const struct file_object *file = &step_description(step, descriptor)->object;

    if (file->endpoint) {
        step->call.result = -EINTR;
        handle_transfer(step);
    } else if (file_kind_of(file->kind) == FILE_KIND_FILE) {
        struct event event = call_event(&step->call, EVENT_UNCONFIRMED);
        event.unconfirmed = (struct truncate_fields){
            .path = file->path,
            .device = file->device,
            .inode = file->inode,
            .call = syscall->name,
            .kind = file->kind,
            .removed = file->removed,
        };
        tracker_emit(step->tracker, &event);
    }
}

/* Adds the file that an operand names and, in case the call follows it, the target of a link there. */
static bool add_operand_paths(struct step *step, int index, struct buf *paths)
{
    static const unsigned ways[] = {0, PATH_FOLLOW};

    for (size_t i = 0; i < LENGTH(ways); i++) {
        struct resolved_path file = tracker_resolve(step->tracker, &step->call, index, ways[i]);
        if (!file.certain)
            return false;
        buf_item(paths, file.path);
    }
    return true;
}

static void handle_unreturned_change(struct step *step)
{
    const struct syscall *syscall = step->call.syscall;
    bool has_two_paths = syscall->type == EVENT_RENAME || syscall->type == EVENT_LINK;
    AUTO_FREE char *reason = xprintf("a thread was ended during %s", syscall->name);
    AUTO(buf) struct buf paths = {0};
    struct blind_spot spot = {
        .time = step->call.time, .pid = step->call.pid, .affects = ASPECT_CHANGES, .reason = reason};

    step_load_operands(step);
    if (add_operand_paths(step, 0, &paths) && (!has_two_paths || add_operand_paths(step, 1, &paths)))
        spot.paths = buf_bytes(&paths);
    tracker_blind_always(step->tracker, spot);
}

/* A call that was cut short by the end of its thread may have done its work, or part of it. */
static void handle_unreturned(struct step *step)
{
    const struct syscall *syscall = step->call.syscall;
    if (!syscall)
        return;

    if (syscall->rule.action == ACTION_EXIT) {
        handle_exit(step);
    } else if (syscall->type == EVENT_CONNECT) {
        step->call.result = -EINTR;
        handle_connect(step);
    } else if (syscall->type == EVENT_WRITE) {
        handle_unreturned_write(step);
    } else if (syscall->rule.by_name) {
        handle_unreturned_change(step);
    }
}

/* Dispatch. */

static const struct named_handler {
    const char *name;
    void (*handle)(struct step *step);
} named_handlers[] = {
    {"close_range", handle_close_range},
    {"dup", handle_dup},
    {"dup2", handle_dup},
    {"dup3", handle_dup},
    {"fcntl", handle_fcntl},
    {"fcntl64", handle_fcntl},
    {"lseek", handle_seek},
    {"_llseek", handle_seek},
    {"pidfd_getfd", handle_new_descriptors},
    {"unshare", handle_unshare},

    {"chdir", handle_chdir},
    {"fchdir", handle_chdir},
    {"chroot", handle_chdir},

    {"connect", handle_connect},
    {"bind", handle_bind},
    {"accept", handle_accept},
    {"accept4", handle_accept},
    {"getsockname", handle_getsockname},

    {"io_uring_setup", handle_uring},
    {"io_submit", handle_aio},

    {"mount", handle_mount},
    {"move_mount", handle_mount},
    {"open_tree", handle_mount},
    {"open_tree_attr", handle_mount},
    {"fsmount", handle_mount},
    {"pivot_root", handle_mount},
    {"setns", handle_mount},
    {"umount", handle_mount},
    {"umount2", handle_mount},
};

static const struct named_handler *find_named_handler(const char *name)
{
    for (size_t i = 0; i < LENGTH(named_handlers); i++)
        if (streq(named_handlers[i].name, name))
            return &named_handlers[i];
    return NULL;
}

static void dispatch_by_action(struct step *step)
{
    const struct syscall *syscall = step->call.syscall;

    switch (syscall->rule.action) {
    case ACTION_REPORT:
    case ACTION_SUCCESS:
        if (syscall->type == EVENT_OPEN)
            handle_open(step);
        else
            handle_reported(step);
        break;
    case ACTION_TRANSFER:
    case ACTION_MESSAGE:
    case ACTION_MESSAGES:
        handle_transfer(step);
        break;
    case ACTION_LOOKUP:
        handle_lookup(step);
        break;
    case ACTION_CLOSE:
        handle_close(step);
        break;
    case ACTION_EXEC:
        handle_exec(step);
        break;
    case ACTION_IOCTL:
        handle_ioctl(step);
        break;
    case ACTION_MEMORY:
        if (!call_errno(&step->call))
            tracker_call(step->tracker, &step->call);
        break;
    case ACTION_BRK:
        handle_brk(step);
        break;
    case ACTION_MMAP:
        handle_mmap(step);
        break;
    case ACTION_MPROTECT:
        handle_mprotect(step);
        break;
    default:
        break;
    }
}

/* I/O is not coalesced across a call that is reported, since their order may matter. */
static bool ends_batches(enum action action)
{
    switch (action) {
    case ACTION_REPORT:
    case ACTION_SUCCESS:
    case ACTION_CLOSE:
    case ACTION_REPLACE:
    case ACTION_EXEC:
        return true;
    default:
        return false;
    }
}

void dispatch_call(struct step *step)
{
    struct interpreter *interpreter = step->interpreter;
    struct call *call = &step->call;
    const char *name = step->text->name;
    bool returned = syntax_result(step->text->result, &call->result);

    if (interpreter->awaiting_exec) {
        if (!streq(name, "execve") || !returned || call->result != 0)
            return;
        interpreter->awaiting_exec = false;
    }

    bool unknown = starts_with(name, UNKNOWN_PREFIX);
    call->syscall = unknown ? NULL : syscall_find(name);
    for (size_t i = 1; i <= ARGUMENT_LIMIT; i++)
        call->values[i] = syntax_number(step->text->arguments[i]);

    tracker_count(step->tracker, name, 1, call_errno(call) != 0);
    if (call->syscall && ends_batches(call->syscall->rule.action))
        task_end_batches(step->task);

    if (!returned) {
        handle_unreturned(step);
        return;
    }
    if (strstr(step->text->result, "(INJECTED")) {
        handle_injected(step);
        return;
    }

    if (interpreter->filter_check)
        filter_check_call(interpreter->filter_check, step);
    if (call_errno(&step->call) == EPERM && streq(name, "ptrace"))
        tracker_hindered(step->tracker, &step->call, HINDRANCE_PTRACE);

    const struct named_handler *named = find_named_handler(name);
    if (named)
        named->handle(step);
    else if (unknown)
        handle_unknown(step);
    else if (call->syscall)
        dispatch_by_action(step);
    else
        handle_new_descriptors(step);
}
