/*
 * Does for each call what the action of its rule says, as bpf/record.bpf.c does. Paths and descriptors are
 * gathered on entry, before the call can change them, and sent when it has returned. A stop costs far more
 * than anything that is done during it, so the return is awaited only if it can tell something.
 *
 * Most threads stop only where our seccomp filter says. A process stops at every call instead, which is
 * several times slower, if:
 *
 * - it was running already, so that it has no filter of ours;
 * - it has a filter with a supervisor. That takes precedence over ours, and can let a call run;
 * - it is not dumpable, so that only its calls show what becomes of its descriptors.
 */
#include "collect/record/ptrace/calls.h"

#include <errno.h>
#include <linux/audit.h>
#include <linux/close_range.h>
#include <linux/fs.h>
#include <linux/seccomp.h>
#include <sys/prctl.h>

#include "collect/record/ptrace/address_space.h"
#include "collect/record/ptrace/aio.h"
#include "collect/record/ptrace/describe.h"
#include "collect/record/ptrace/lifecycle.h"
#include "collect/record/ptrace/memory.h"
#include "collect/record/ptrace/mount_tables.h"
#include "collect/record/ptrace/opens.h"
#include "collect/record/ptrace/operands.h"
#include "collect/record/ptrace/packing.h"
#include "collect/record/ptrace/replacements.h"
#include "collect/record/ptrace/sockets.h"
#include "collect/record/ptrace/tasks.h"
#include "collect/record/ptrace/traffic.h"
#include "collect/record/ptrace/transfers.h"

#define MAX_ARGUMENTS (ARG6 - ARG1 + 1)

/* Entry. */

/* Turns socketcall(number, arguments), which 32-bit programs use, into the call that it stands for. */
static void unpack_socketcall(struct traced_task *task)
{
    struct pending_call *call = &task->call;
    uint64_t number = call->values[ARG1], address = call->values[ARG2];
    AUTO(buf) struct buf arguments = {0};

    call->rule = number < SOCKETCALL_LIMIT ? FIRST_SOCKETCALL_RULE + number : UNKNOWN_RULE;

    /* Most of these calls have fewer than six arguments, so the array may end early. */
    if (!memory_append(task, address, MAX_ARGUMENTS * sizeof(uint32_t), &arguments) && !arguments.size)
        call->rule = UNKNOWN_RULE;
    for (size_t i = 0; i < MAX_ARGUMENTS; i++) {
        call->values[ARG1 + i] = 0;
        if ((i + 1) * sizeof(uint32_t) <= arguments.size)
            memcpy(&call->values[ARG1 + i], arguments.data + i * sizeof(uint32_t), sizeof(uint32_t));
    }
}

/* A seccomp stop has the number and the arguments where an entry stop does. */
static void load_call(const struct tracer *tracer, struct traced_task *task,
                      const struct __ptrace_syscall_info *info)
{
    struct pending_call *call = &task->call;

    call->denied = false;
    call->compat = !(info->arch & __AUDIT_ARCH_64BIT);
    call->rule = UNKNOWN_RULE;
    if (info->entry.nr < SYSCALL_LIMIT)
        call->rule = info->entry.nr + (call->compat ? FIRST_COMPAT_RULE : 0);

    for (int where = ARG1; where <= ARG6; where++)
        call->values[where] = info->entry.args[where - ARG1] & (call->compat ? UINT32_MAX : UINT64_MAX);
    call->values[FROM_CWD] = (uint64_t)AT_FDCWD;

    if (pending_syscall(tracer, task)->rule.action == ACTION_SOCKETCALL)
        unpack_socketcall(task);
}

/* A count must be whole, so a call has none if some of its uses do not stop. */
static bool is_counted(const struct tracer *tracer, const struct pending_call *call)
{
    return tracer->setup->plans[call->rule].stop == STOP_ALWAYS ||
           tracer->setup->scope->kind != SCOPE_COMMAND;
}

/* A thread can stop at a call that the filter would have let pass; see the top of this file. */
static bool is_wanted(struct tracer *tracer, struct traced_task *task)
{
    const struct call_plan *plan = &tracer->setup->plans[task->call.rule];
    enum event_type type = plan->syscall->type;

    if (plan->syscall->rule.action == ACTION_LOOKUP && plan->stop == STOP_NEVER) {
        describe_view(tracer, task);
        return task->view.mount_namespace;
    }
    if (task->process->hidden && (type == EVENT_CLOSE || type == EVENT_DESCRIPTOR))
        return true;
    return plan->stop == STOP_ALWAYS || plan->stop == STOP_SOMETIMES;
}

/* Reports that `fd` is about to be closed, while it still leads to its file. Returns whether it was open. */
static bool report_close(struct tracer *tracer, struct traced_task *task, int fd)
{
    struct descriptor_lookup found;
    if (fd < 0 || !descriptor_find(tracer, task, fd, &found))
        return false;

    if (S_ISSOCK(found.status.mode))
        traffic_report_step(tracer, task, fd, TRAFFIC_CLOSING);

    memcpy(tracer_begin(tracer, task, TRACE_CLOSE)->call.values, task->call.values,
           sizeof(task->call.values));
    describe_into(tracer, task, &found, &tracer->message, 0);
    tracer_send(tracer, &tracer->message);
    return true;
}

static void enter_close(struct tracer *tracer, struct traced_task *task)
{
    int fd = (int)task->call.values[ARG1];

    if (!report_close(tracer, task, fd) && !task->call.denied)
        tracer->counts[task->call.rule].errors++;
    descriptors_forget(task->process, (uint32_t)fd, (uint32_t)fd);
}

/* For dup2, dup3, chdir and fchdir. */
static void enter_replace(struct tracer *tracer, struct traced_task *task)
{
    const uint64_t *values = task->call.values;

    if (pending_syscall(tracer, task)->type == EVENT_DESCRIPTOR && (int)values[ARG1] != (int)values[ARG2])
        report_close(tracer, task, (int)values[ARG2]);
    task->call.denied = false;
    operands_gather(tracer, task);
}

static bool enter_fcntl(struct tracer *tracer, struct traced_task *task)
{
    uint32_t command = (uint32_t)task->call.values[ARG2];
    if (command != F_DUPFD && command != F_DUPFD_CLOEXEC && command != F_SETFD)
        return false;

    /* F_SETFD cannot fail on a descriptor that is open. */
    operands_gather(tracer, task);
    if (command == F_SETFD && task->call.descriptors[0].found)
        operands_send(tracer, task, 0);
    return command != F_SETFD;
}

/* Only on a file, a directory or a disk can an ioctl change stored data. */
static bool enter_ioctl(struct tracer *tracer, struct traced_task *task)
{
    struct pending_call *call = &task->call;
    uint32_t request = (uint32_t)call->values[ARG2];
    int source_fd = (int)call->values[ARG3];

    operands_gather(tracer, task);
    if (call->denied)
        return !task->process->files_kept;
    mode_t mode = call->descriptors[0].status.mode;
    if (!call->descriptors[0].found || !(S_ISREG(mode) || S_ISDIR(mode) || S_ISBLK(mode)))
        return false;

    if (request == FICLONERANGE) {
        memory_add_blob(task, call->values[ARG3], sizeof(struct file_clone_range), &call->message);
        source_fd = (int)memory_read_number(task, call->values[ARG3], sizeof(uint32_t));
    }
    if ((request == FICLONE || request == FICLONERANGE) && source_fd >= 0)
        describe_descriptor_into(tracer, task, source_fd, &call->message, 1);
    return true;
}

/* Returns whether the call's return is wanted. */
static bool enter_by_action(struct tracer *tracer, struct traced_task *task)
{
    const struct rule *rule = &pending_syscall(tracer, task)->rule;

    switch (rule->action) {
    case ACTION_TRANSFER:
    case ACTION_MESSAGE:
    case ACTION_MESSAGES:
        return transfer_entered(tracer, task);
    case ACTION_MEMORY:
    case ACTION_BRK:
    case ACTION_MMAP:
    case ACTION_MPROTECT:
        return mapping_entered(tracer, task);
    case ACTION_IOCTL:
        return enter_ioctl(tracer, task);
    case ACTION_COUNT:
    case ACTION_SECCOMP:
    case ACTION_LOOKUP:
        return true;
    default:
        break;
    }

    transfers_end_batches(task);
    switch (rule->action) {
    case ACTION_CLOSE:
        enter_close(tracer, task);
        return false;
    case ACTION_REPLACE:
        enter_replace(tracer, task);
        return true;
    case ACTION_FCNTL:
        return enter_fcntl(tracer, task);
    default:
        break;
    }

    operands_gather(tracer, task);
    if (rule->action == ACTION_EXEC)
        exec_entered(tracer, task);
    else if (rule_opens_file(rule))
        open_entered(tracer, task);
    return true;
}

static void enter_prctl(struct tracer *tracer, struct traced_task *task)
{
    struct traced_process *process = task->process;
    if ((int)task->call.values[ARG1] != PR_SET_DUMPABLE)
        return;

    /* What a dumpable process opens is not kept, and a change of user can hide it again without a prctl. */
    if (task->call.values[ARG2]) {
        process->files_kept = false;
        return;
    }

    describe_for_later(tracer, task);
    if (!process->hidden)
        task_interrupt_siblings(tracer, task);
    process->hidden = true;
}

static void enter_by_role(struct tracer *tracer, struct traced_task *task, enum call_role role)
{
    if (role == CALL_ROLE_AFFINITY || call_role_makes_task(role))
        pairing_end(&tracer->pairing);

    if (role == CALL_ROLE_PRCTL)
        enter_prctl(tracer, task);
    else if (role == CALL_ROLE_MOUNTS)
        describe_view(tracer, task); /* after a chroot, part of the table can no longer be read */
    else if (call_role_makes_task(role))
        clone_entered(tracer, task, role);
}

void call_entered(struct tracer *tracer, struct traced_task *task, const struct __ptrace_syscall_info *info)
{
    struct pending_call *call = &task->call;

    load_call(tracer, task, info);
    const struct call_plan *plan = &tracer->setup->plans[call->rule];
    call->awaited = false;
    call->packing_awaits = false;
    if (task->process->awaiting_exec && plan->syscall->rule.action != ACTION_EXEC)
        return;

    if (is_counted(tracer, call))
        tracer->counts[call->rule].calls++;

    call->awaited = replacements_note_entry(tracer, task);
    call->wanted = is_wanted(tracer, task);
    if (call->wanted) {
        enter_by_role(tracer, task, plan->role);
        call->awaited |= enter_by_action(tracer, task);
    }

    if (tracer->packing)
        packing_call_entered(tracer, task);

    /* Without a filter the return stops anyway, and it shows whether the call failed. */
    call->only_counted =
        !call->awaited && is_counted(tracer, call) && plan->syscall->rule.action != ACTION_CLOSE;
}

/* Return. */

static bool is_error(int64_t result)
{
    return result < 0 && result >= -MAX_ERRNO;
}

/* What may have been missed of a call whose paths or addresses the kernel would not show. */
static unsigned hidden_aspects(const struct tracer *tracer, const struct traced_task *task, int64_t result)
{
    const struct syscall *syscall = pending_syscall(tracer, task);
    const unsigned behaviour =
        ASPECT_READS | ASPECT_CHANGES | ASPECT_COMMANDS | ASPECT_NETWORK | ASPECT_PACKETS;

    if (!is_error(result)) {
        bool only_reads = syscall->type == EVENT_OPEN && syscall->flags &&
                          !(task->call.flags & (O_ACCMODE | O_CREAT | O_TRUNC));
        return only_reads ? ASPECT_READS : syscall->rule.aspects & behaviour;
    }

    /* Of the calls that fail, these matter: an attempt to connect, and one on a file that exists. */
    if (syscall->type == EVENT_CONNECT && result != -EFAULT)
        return ASPECT_NETWORK | ASPECT_PACKETS;
    bool absent = result == -ENOENT || result == -ENOTDIR || result == -ENAMETOOLONG || result == -EFAULT;
    return (syscall->type == EVENT_OPEN || syscall->type == EVENT_EXEC) && !absent ? ASPECT_READS : 0;
}

static struct bytes gathered_blob(const struct traced_task *task)
{
    const struct trace_message *message = message_header(&task->call.message);

    for (const struct trace_item *item = NULL; (item = message_next_item(message, item));)
        if (item->kind == ITEM_BLOB)
            return item_data(item);
    return (struct bytes){0};
}

/* For connect and bind, whose socket has its addresses only now. */
static void add_addressed_socket(struct tracer *tracer, struct traced_task *task, int64_t result)
{
    int fd = (int)task->call.values[ARG1];
    bool connecting = pending_syscall(tracer, task)->type == EVENT_CONNECT;
    struct descriptor_lookup found;
    if (fd < 0 || !descriptor_find(tracer, task, fd, &found))
        return;

    if (connecting && !found.from_memory)
        socket_note_peer(tracer, &found, gathered_blob(task));
    describe_into(tracer, task, &found, &task->call.message, 0);
    if (connecting && (!result || result == -EINPROGRESS || result <= -ERESTARTSYS || result == -EINTR))
        traffic_report_step(tracer, task, fd, TRAFFIC_CONNECTING);
}

static void add_accepted_socket(struct tracer *tracer, struct traced_task *task, int fd)
{
    struct descriptor_lookup found;
    if (!descriptor_find_new(tracer, task, fd, &found))
        return;

    describe_into(tracer, task, &found, &task->call.message, 0);
    if (!tracer->setup->captures_traffic)
        return;

    /* If both ends are recorded, the flow is the client's. Its connect may not have returned yet. */
    map_each(entry, &tracer->tasks) {
        struct traced_task *other = entry->value;
        if (other->call.awaited && pending_syscall(tracer, other)->type == EVENT_CONNECT)
            traffic_report_step(tracer, other, (int)other->call.values[ARG1], TRAFFIC_CONNECTING);
    }
    traffic_report_step(tracer, task, fd, TRAFFIC_ACCEPTED);
}

/* Takes what a successful call has done to the descriptors, and describes the one that it gave. */
static void add_new_descriptor(struct tracer *tracer, struct traced_task *task, int fd)
{
    const struct syscall *syscall = pending_syscall(tracer, task);
    struct pending_call *call = &task->call;

    if (rule_opens_file(&syscall->rule)) {
        open_succeeded(tracer, task, fd);
    } else if (syscall->type == EVENT_ACCEPT) {
        add_accepted_socket(tracer, task, fd);
    } else if (syscall->type == EVENT_DESCRIPTOR) {
        descriptors_duplicate(task->process, (int)call->values[ARG1], fd);
        if (syscall->rule.action != ACTION_FCNTL)
            describe_descriptor_into(tracer, task, fd, &call->message, 0);
    } else if (syscall->type == EVENT_CLOSE && !(call->values[ARG3] & CLOSE_RANGE_CLOEXEC)) {
        descriptors_forget(task->process, (uint32_t)call->values[ARG1], (uint32_t)call->values[ARG2]);
    } else if (syscall->rule.action == ACTION_REPLACE) {
        describe_descriptor_into(tracer, task, AT_FDCWD, &call->message, 0);
    }
}

static void report_call(struct tracer *tracer, struct traced_task *task, int64_t result)
{
    const struct syscall *syscall = pending_syscall(tracer, task);

    if (syscall->type == EVENT_CONNECT || syscall->type == EVENT_BIND)
        add_addressed_socket(tracer, task, result);
    else if (!is_error(result))
        add_new_descriptor(tracer, task, (int)result);

    /* Any path or address in the event would be a guess. */
    if (task->call.denied) {
        tracer_report_gap(tracer, task, TRACE_GAP_NOT_DUMPABLE, hidden_aspects(tracer, task, result));
        return;
    }

    if (syscall->rule.by_name && !is_error(result) && task_can_race(task) &&
        operands_were_rewritten(tracer, task))
        tracer_report_gap(tracer, task, TRACE_GAP_PATH_REWRITTEN, syscall->rule.aspects);
    operands_send(tracer, task, result);
}

static void note_seccomp_filter(struct tracer *tracer, struct traced_task *task)
{
    const uint64_t *values = task->call.values;
    if ((uint32_t)values[ARG1] != SECCOMP_SET_MODE_FILTER ||
        !(values[ARG2] & SECCOMP_FILTER_FLAG_NEW_LISTENER))
        return;

    task->process->every_call = true;
    if (values[ARG2] & SECCOMP_FILTER_FLAG_TSYNC)
        task_interrupt_siblings(tracer, task);
}

static void note_pipe(struct tracer *tracer, struct traced_task *task)
{
    uint64_t both_ends = memory_read_number(task, task->call.values[ARG1], sizeof(both_ends));
    int ends[2];
    struct descriptor_lookup found;

    memcpy(ends, &both_ends, sizeof(ends));
    for (size_t i = 0; both_ends && i < LENGTH(ends); i++)
        descriptor_find_new(tracer, task, ends[i], &found);
}

static void return_from_success(struct tracer *tracer, struct traced_task *task, int64_t result)
{
    const struct call_plan *plan = &tracer->setup->plans[task->call.rule];

    if (plan->role == CALL_ROLE_MOUNTS) {
        mount_tables_invalidate(tracer->mount_tables);
        describe_view(tracer, task);
    } else if (plan->role == CALL_ROLE_PIPE) {
        note_pipe(tracer, task);
    }

    switch (plan->syscall->rule.action) {
    case ACTION_COUNT:
    case ACTION_LOOKUP:
    case ACTION_EXEC:
        break;
    case ACTION_SECCOMP:
        note_seccomp_filter(tracer, task);
        break;
    case ACTION_MEMORY:
    case ACTION_BRK:
    case ACTION_MMAP:
    case ACTION_MPROTECT:
        mapping_succeeded(tracer, task, result);
        break;
    case ACTION_AIO_SUBMIT:
        aio_report_requests(tracer, task, result);
        break;
    case ACTION_AIO_REAP:
        aio_report_results(tracer, task, result);
        break;
    default:
        report_call(tracer, task, result);
    }

    if (plan->syscall->type == EVENT_RENAME)
        mount_tables_note_rename(tracer->mount_tables);
}

/* Most lookups succeed, so the path is read only now. chdir starts at the directory that it did not leave. */
static void report_failed_lookup(struct tracer *tracer, struct traced_task *task, int64_t result)
{
    if (!is_failed_lookup(result))
        return;

    operands_gather(tracer, task);
    if (pending_syscall(tracer, task)->rule.action == ACTION_REPLACE)
        describe_descriptor_into(tracer, task, AT_FDCWD, &task->call.message, 0);
    if (!task->call.denied)
        operands_send(tracer, task, result);
}

static void return_from_failure(struct tracer *tracer, struct traced_task *task, int64_t result)
{
    const struct syscall *syscall = pending_syscall(tracer, task);
    enum action action = syscall->rule.action;

    /* An interrupted call will be made again, or has had no effect. A connect goes on regardless. */
    if (result <= -ERESTARTSYS && result >= -ERESTART_RESTARTBLOCK && syscall->type != EVENT_CONNECT)
        return;

    if (action == ACTION_LOOKUP || (action == ACTION_REPLACE && syscall->rule.text)) {
        report_failed_lookup(tracer, task, result);
    } else if (action == ACTION_REPORT || (action == ACTION_EXEC && !task->process->awaiting_exec)) {
        report_call(tracer, task, result);
    } else if (result == -EPERM && streq(syscall->name, "ptrace")) {
        tracer_report_hindered(tracer, task, HINDRANCE_PTRACE);
    }
}

void call_returned(struct tracer *tracer, struct traced_task *task, int64_t result)
{
    struct pending_call *call = &task->call;
    enum event_type type = pending_syscall(tracer, task)->type;
    bool awaited = call->awaited;

    if (call->packing_awaits)
        packing_call_returned(tracer, task, result);
    if (is_error(result) && (awaited ? is_counted(tracer, call) : call->only_counted))
        tracer->counts[call->rule].errors++;
    call->awaited = false;
    call->only_counted = false;
    if (awaited)
        replacements_note_return(tracer, task, result);
    if (!awaited || !call->wanted)
        return;

    if (type == EVENT_READ || type == EVENT_WRITE)
        transfer_returned(tracer, task, result);
    else if (is_error(result))
        return_from_failure(tracer, task, result);
    else
        return_from_success(tracer, task, result);
}

void call_cut_short(struct tracer *tracer, struct traced_task *task)
{
    const struct syscall *syscall = pending_syscall(tracer, task);
    const struct pending_call *call = &task->call;

    /* Whatever it read went with it. */
    unsigned affects = syscall->rule.aspects & (ASPECT_CHANGES | ASPECT_NETWORK);
    if (syscall->type == EVENT_OPEN && !(call->flags & (O_CREAT | O_TRUNC)))
        affects = 0;
    if (syscall->type == EVENT_ACCEPT || syscall->rule.action == ACTION_MPROTECT)
        affects = 0;

    if (syscall->type == EVENT_WRITE && call->descriptors[1].found) {
        mode_t mode = call->descriptors[1].status.mode;
        affects = S_ISREG(mode) || S_ISBLK(mode) ? ASPECT_CHANGES : 0;
        if (S_ISSOCK(mode))
            affects = ASPECT_NETWORK | ASPECT_PACKETS;
    }

    tracer_report_gap(tracer, task, TRACE_GAP_CUT_SHORT, affects);
    task->call.awaited = false;
}
