/* Turns ptrace's events into the messages of a process's life. */
#include "collect/record/ptrace/lifecycle.h"

#include <linux/sched.h>
#include <signal.h>
#include <sys/ptrace.h>
#include <sys/wait.h>
#include <unistd.h>

#include "collect/record/ptrace/address_space.h"
#include "collect/record/ptrace/describe.h"
#include "collect/record/ptrace/memory.h"
#include "collect/record/ptrace/mount_tables.h"
#include "collect/record/ptrace/tasks.h"
#include "collect/record/ptrace/traffic.h"
#include "collect/record/ptrace/transfers.h"

/* The most that is kept of the arguments, and of the environment. */
#define STRINGS_LIMIT ((size_t)MIB)

/* Fork. */

/* A task that we did not trace would still have our filter, and each call that stops would fail for it. */
static void keep_child_traced(struct tracer *tracer, struct traced_task *task, enum call_role role)
{
    uint64_t flags = task->call.flags & ~(uint64_t)CLONE_UNTRACED;

    if (role == CALL_ROLE_CLONE)
        task_set_argument(task, ARG1, flags);
    else
        task_request(PTRACE_POKEDATA, task->tid, task->call.values[ARG1], flags);
    tracer_report_hindered(tracer, task, HINDRANCE_OWN_TRACER);
}

void clone_entered(struct tracer *tracer, struct traced_task *task, enum call_role role)
{
    struct pending_call *call = &task->call;

    transfers_end_batches(task);
    call->flags = 0;
    if (role == CALL_ROLE_CLONE)
        call->flags = call->values[ARG1];
    else if (role == CALL_ROLE_CLONE3)
        call->flags = memory_read_number(task, call->values[ARG1], sizeof(uint64_t));
    else if (role == CALL_ROLE_VFORK)
        call->flags = CLONE_VM;

    if (call->flags & CLONE_UNTRACED)
        keep_child_traced(tracer, task, role);
}

struct traced_task *clone_succeeded(struct tracer *tracer, struct traced_task *parent, pid_t tid)
{
    uint64_t flags = parent->call.flags;

    /* The flags of clone3 are in memory, which may not have been readable. */
    if (parent->call.denied || !parent->call.awaited)
        flags = process_of_thread(tid) == parent->process->pid ? CLONE_THREAD : CLONE_NEWNS;
    parent->call.awaited = false;
    if (flags & CLONE_NEWNS)
        mount_tables_invalidate(tracer->mount_tables);
    if (flags & CLONE_THREAD)
        return task_add_thread(tracer, tid, parent);

    struct traced_task *child = task_add_process(tracer, tid, parent);
    if (flags & CLONE_FILES) {
        child->process->shares_files = true;
        parent->process->shares_files = true;
    }

    struct trace_message *message = tracer_begin(tracer, child, TRACE_FORK);
    message->process.parent = parent->process->pid;
    message->process.shares_memory = flags & CLONE_VM;
    message->resident = address_space_resident(tracer, tid);
    tracer_send(tracer, &tracer->message);
    return child;
}

/* Exec. */

void exec_entered(struct tracer *tracer, struct traced_task *task)
{
    /* The array of arguments follows the path. */
    unsigned argv = pending_syscall(tracer, task)->rule.operands[0].path + 1;

    /* The thread may come out of the call with another id. */
    pairing_end(&tracer->pairing);

    task->call.argument_count = memory_count_pointers(task, task->call.values[argv]);
    if (!task->process->awaiting_exec)
        address_space_report_peak(tracer, task);
}

static void report_descriptors(struct tracer *tracer, struct traced_task *task)
{
    AUTO(pids) pids fds = {0};

    descriptors_list(task, &fds);
    vec_each(fd, &fds)
        describe_inherited(tracer, task, *fd);
}

static void report_directory(struct tracer *tracer, struct traced_task *task)
{
    tracer_begin(tracer, task, TRACE_DIRECTORY);
    describe_descriptor_into(tracer, task, AT_FDCWD, &tracer->message, 0);
    tracer_send(tracer, &tracer->message);
}

void process_adopted(struct tracer *tracer, struct traced_task *task)
{
    tracer_begin(tracer, task, TRACE_ADOPTED);
    tracer_send(tracer, &tracer->message);
    report_directory(tracer, task);
    report_descriptors(tracer, task);
}

/* Appends /proc/PID/cmdline or the like. Returns false if some of it is missing. `count` gets the number of
 * its strings, even so. */
static bool append_strings(const struct traced_task *task, const char *name, struct buf *out, size_t *count)
{
    size_t start = out->size;
    bool whole = process_read(task->tid, name, out) == 0 && out->size - start <= STRINGS_LIMIT;

    *count = 0;
    for (size_t i = start; i < out->size; i++)
        *count += !out->data[i];
    out->size = MIN(out->size, start + STRINGS_LIMIT);
    return whole;
}

static void add_strings(const struct tracer *tracer, struct traced_task *task)
{
    const strings *variables = tracer->setup->options->variables;
    struct buf *out = &task->call.message;
    size_t item = message_begin_item(out, ITEM_BLOB, 0);
    size_t start = out->size;

    size_t argument_count, variable_count;
    bool arguments_cut = !append_strings(task, "cmdline", out, &argument_count);
    if (out->size > start && out->data[out->size - 1])
        buf_char(out, '\0');
    size_t arguments_size = out->size - start;

    bool environment_cut =
        variables && variables->count && !append_strings(task, "environ", out, &variable_count);
    message_end_item(out, item);

    /* Only for an interpreter does the kernel add arguments, apart from an empty one to an empty array. */
    struct trace_message *message = message_header(out);
    message->process.scripted = argument_count > MAX(task->call.argument_count, 1);
    message->process.arguments_size = arguments_size;
    message->process.arguments_cut = arguments_cut;
    message->process.environment_cut = environment_cut;
}

/* The command has come to its first program. From now on it cannot work without its tracer. */
static void begin_command(struct tracer *tracer, struct traced_task *task)
{
    AUTO(buf) struct buf status = {0};

    process_read(task->tid, "status", &status);
    tracer->withholds_privileges |= process_figure(buf_text(&status), "\nNoNewPrivs:") != 0;
    task_request(PTRACE_SETOPTIONS, task->tid, 0, TRACE_OPTIONS | PTRACE_O_EXITKILL);

    /* The attempts before this one were our own search of $PATH. */
    tracer->counts[task->call.rule] = (struct call_totals){.calls = 1};
    task->process->awaiting_exec = false;
    report_descriptors(tracer, task);
}

void exec_succeeded(struct tracer *tracer, struct traced_task *task, pid_t old_tid)
{
    struct traced_process *process = task->process;
    struct pending_call *call = &task->call;
    bool named = call->awaited && !call->denied;

    /* A process that was attached to during its exec has gathered nothing. */
    if (!call->awaited) {
        message_begin(&call->message, TRACE_CALL, call->rule);
        call->argument_count = SIZE_MAX;
    }
    call->awaited = false;
    process->hidden = false;
    process->files_kept = false;
    process->shares_files = false;
    process->heap_start = 0;
    memset(process->replacements, 0, sizeof(process->replacements));
    process->peak_reported = false;
    if (process->awaiting_exec)
        begin_command(tracer, task);

    AUTO(buf) struct buf status = {0};
    process_read(task->tid, "status", &status);

    struct trace_message *message = message_header(&call->message);
    *message = (struct trace_message){
        .size = message->size,
        .kind = TRACE_EXEC,
        .rule = message->rule,
        .pid = process->pid,
        .tid = task->tid,
        .process.parent = process_figure(buf_text(&status), "\nPPid:"),
        .process.old_tid = old_tid,
        .process.unprivileged = tracer->withholds_privileges,
    };

    named |= describe_descriptor_into(tracer, task, FD_OF_PROGRAM, &call->message, 1);
    describe_descriptor_into(tracer, task, AT_FDCWD, &call->message, OPERAND_OTHER);
    add_strings(tracer, task);
    tracer_send(tracer, &call->message);
    if (!named)
        tracer_report_gap(tracer, task, TRACE_GAP_NOT_DUMPABLE, ASPECT_READS | ASPECT_COMMANDS);
}

/* Signals and exit. */

void signal_arrived(struct tracer *tracer, struct traced_task *task, int number)
{
    siginfo_t info;
    if (task->process->awaiting_exec || task_request(PTRACE_GETSIGINFO, task->tid, 0, (uintptr_t)&info) < 0)
        return;

    /* si_pid shares its place with si_addr. */
    struct trace_message *message = tracer_begin(tracer, task, TRACE_SIGNAL);
    message->signal.number = number;
    message->signal.code = info.si_code;
    message->signal.detail = (uintptr_t)info.si_addr;
    tracer_send(tracer, &tracer->message);

    if (signal_is_crash((uint64_t)number) && thread_has_default_action(task->tid, number))
        address_space_report_crash(tracer, task);
}

void task_exiting(struct tracer *tracer, struct traced_task *task, int wait_status)
{
    struct traced_process *process = task->process;
    if (process->awaiting_exec || task->exiting)
        return;

    /* Reading the figures takes longer the more threads there are, so most threads leave that to the last. */
    task->exiting = true;
    process->exiting_threads++;
    if (process->exiting_threads < process->threads && task->tid != process->pid)
        return;

    address_space_report_peak(tracer, task);
    process->peak_reported = true;
    traffic_report_closing_all(tracer, task);

    /* That is where a core file would be, and chdir may not have stopped. */
    if (WIFSIGNALED(wait_status))
        report_directory(tracer, task);
}

void task_ended(struct tracer *tracer, struct traced_task *task, int wait_status)
{
    bool is_leader = task->tid == task->process->pid;
    if (task->process->awaiting_exec)
        return;

    if (is_leader && !task->process->peak_reported && tracer->setup->choice.memory)
        tracer_report_gap(tracer, task, TRACE_GAP_PEAK, ASPECT_MEMORY);
    tracer_begin(tracer, task, is_leader ? TRACE_EXIT : TRACE_THREAD_EXIT)->result = wait_status;
    tracer_send(tracer, &tracer->message);
}
