/* The life of a process: fork, exec, signals and exit, and the calls by which it acts on other processes. */
#include <errno.h>
#include <signal.h>
#include <sys/ptrace.h>
#include <sys/wait.h>

#include "base/glob.h"
#include "collect/record/tracker/core_files.h"
#include "collect/record/tracker/crashes.h"
#include "collect/record/tracker/handlers.h"
#include "collect/record/tracker/inputs.h"
#include "collect/record/tracker/paths.h"
#include "collect/record/tracker/printed.h"

/* The kernel runs at most this many nested #! lines. Each adds an interpreter and perhaps one argument. */
#define SCRIPT_DEPTH_LIMIT 5
#define INTERPRETER_WORD_LIMIT (2 * SCRIPT_DEPTH_LIMIT)

void tracker_set_cwd(struct tracker *tracker, const struct call *call)
{
    const struct file_object *directory = &call->operands[0].object;
    bool known = directory->path && !directory->path_unknown;

    replace_string(&get_process(tracker, call->pid)->cwd, known ? xstrdup(directory->path) : NULL);
}

/* The first operand is the working directory after the call, and the rule's text is the path. */
void report_chdir(struct tracker *tracker, const struct call *call)
{
    if (!call_errno(call)) {
        tracker_set_cwd(tracker, call);
        return;
    }

    struct call failed = *call;
    failed.operands[0].text = call->operands[OPERAND_OTHER].text;
    report_lookup(tracker, &failed);
}

void tracker_peak(struct tracker *tracker, const struct call *call, uint64_t copied)
{
    struct process_memory *memory = &get_process(tracker, call->pid)->memory;

    memory->peak = MAX(memory->peak, call->resident);
    memory->copied = MAX(memory->copied, copied);
}

/* At an exec or an exit. An address space that is shared is reported by the parent alone. */
static void end_address_space(struct tracker *tracker, const struct call *call, struct process_memory *memory)
{
    if (memory->peak && !memory->shared) {
        struct event event = {.type = EVENT_PEAK, .pid = call->pid, .time = call->time};
        event.peak.resident = memory->peak;
        event.peak.copied = memory->copied;
        tracker_emit(tracker, &event);
    }
    process_memory_reset(memory);
}

void tracker_fork(struct tracker *tracker, const struct call *call, uint32_t parent_pid, bool shares_memory)
{
    /* The pid is still in the table if the exit of its last owner was lost. */
    tracked_process_free(map_remove(&tracker->processes, KEY(call->pid)));

    const struct tracked_process *parent = get_process(tracker, parent_pid);
    const struct process_image *image = &parent->memory.image;
    struct tracked_process *child = get_process(tracker, call->pid);

    child->cwd = parent->cwd ? xstrdup(parent->cwd) : NULL;
    child->memory.shared = shares_memory;
    child->memory.image = (struct process_image){
        .program = image->program,
        .code_start = image->code_start,
        .loader_base = image->loader_base,
    };
    regions_copy(&child->memory.image.code, &image->code);

    struct event event = call_event(call, EVENT_FORK);
    event.fork = (struct fork_fields){
        .ppid = parent_pid,
        .borrowing = shares_memory,
        .resident = call->resident,
    };
    tracker_emit(tracker, &event);
}

/* For a script, the kernel has replaced argv[0] with the words of the #! line and the script's name. Returns
 * the size of those words, without the name. */
static size_t interpreter_size(struct bytes arguments, const char *script)
{
    int index = 0;

    list_each(word, arguments) {
        if (index > 0 && index <= INTERPRETER_WORD_LIMIT && streq(word, script))
            return (size_t)(word - arguments.data);
        index++;
    }
    return 0;
}

/* The file that an exec event names. For a script, that is the script and not its interpreter. */
static struct resolved_path resolve_program(struct tracker *tracker, const struct call *call, bool scripted)
{
    if (scripted || !call->operands[1].object.path)
        return tracker_resolve(tracker, call, 0, PATH_FOLLOW | PATH_STAT);

    struct resolved_path program = path_of_object(&call->operands[1].object);
    const char *requested = tracker_resolve(tracker, call, 0, PATH_LEXICAL).path;
    program.requested = streq(requested, program.path) ? "" : requested;
    return program;
}

static struct process_image load_image(struct tracker *tracker, const struct call *call,
                                       const struct exec *exec)
{
    const struct file_object *file = &call->operands[1].object;
    AUTO_FREE char *proc_link = xprintf("/proc/%u/exe", call->pid);
    struct binary_id id = {
        .path = file->path ?: "",
        .device = file->device,
        .inode = file->inode,
        .fallback = proc_link,
    };

    return (struct process_image){
        .program = binaries_get(&tracker->binaries, &id),
        .code_start = exec->code_start,
        .loader_base = exec->loader_base,
    };
}

static bool is_wanted_variable(const strings *patterns, const char *variable)
{
    const char *equals = strchr(variable, '=');
    if (!equals)
        return false;

    AUTO_FREE char *name = xmemdup(variable, (size_t)(equals - variable));
    vec_each(pattern, patterns)
        if (glob_match_word(*pattern, name))
            return true;
    return false;
}

static void select_variables(const strings *patterns, struct bytes environment, struct buf *selected)
{
    /* Part of a value would pass for the whole, so a variable that lacks its NUL is left out. */
    while (environment.size && environment.data[environment.size - 1])
        environment.size--;

    list_each(variable, environment)
        if (is_wanted_variable(patterns, variable))
            buf_item(selected, variable);
}

void tracker_exec(struct tracker *tracker, const struct call *call, const struct exec *exec)
{
    struct resolved_path program = resolve_program(tracker, call, exec->scripted);
    size_t prefix = exec->scripted ? interpreter_size(exec->arguments, call->operands[0].text ?: "") : 0;

    struct process_memory *memory = &get_process(tracker, call->pid)->memory;
    end_address_space(tracker, call, memory);
    if (!tracker->offline)
        memory->image = load_image(tracker, call, exec);

    AUTO(buf) struct buf variables = {0};
    if (tracker->variables)
        select_variables(tracker->variables, exec->environment, &variables);

    struct event event = call_event(call, EVENT_EXEC);
    event.exec = (struct exec_fields){
        .path = program.path,
        .argv = {exec->arguments.data + prefix, exec->arguments.size - prefix},
        .ppid = exec->parent,
        .interpreter = {exec->arguments.data, prefix},
        .requested = program.requested,
        .device = program.device,
        .inode = program.inode,
        .cut = exec->cut,
        .directory = exec->directory,
        .variables = buf_bytes(&variables),
        .variables_cut = exec->environment_cut,
    };
    tracker_emit(tracker, &event);

    report_lower_read(tracker, call, program.lower);
    if (call->operands[1].object.path_unknown)
        tracker_blind(tracker, call, ASPECT_READS, NULL, "the file of a program could not be named");
    note_program_inputs(tracker, call, &event.exec);
}

void report_failed_exec(struct tracker *tracker, const struct call *call)
{
    if (call_errno(call) == ENOENT || call_errno(call) == ENOTDIR) {
        report_missing_program(tracker, call);
        return;
    }

    struct resolved_path file = tracker_resolve(tracker, call, 0, PATH_FOLLOW | PATH_STAT);
    struct event event = call_event(call, EVENT_UNRUNNABLE);
    event.unrunnable = (struct truncate_fields){
        .path = file.path,
        .requested = file.requested,
        .error = call_errno(call),
        .device = file.device,
        .inode = file.inode,
    };
    tracker_emit(tracker, &event);
}

void tracker_exit(struct tracker *tracker, const struct call *call, int wait_status)
{
    /* Threads that end together can each find that they were the last, so this may come twice. */
    struct tracked_process *process = map_remove(&tracker->processes, KEY(call->pid));
    if (!process)
        return;
    report_unfinished_lines(tracker, call, &process->prints);
    if (tracker->stage)
        tracker->stage->process_ended(tracker->stage, call->pid);

    int signal = WIFSIGNALED(wait_status) ? WTERMSIG(wait_status) : 0;
    if (signal_is_crash(signal))
        report_crash(tracker, call, process, signal);
    if (signal && WCOREDUMP(wait_status))
        report_core_file(tracker, call, process->cwd);
    end_address_space(tracker, call, &process->memory);
    tracked_process_free(process);

    struct event event = {.type = EVENT_EXIT, .pid = call->pid, .time = call->time};
    event.exit.status = WEXITSTATUS(wait_status);
    event.exit.signal = signal;
    tracker_emit(tracker, &event);
}

void report_kill(struct tracker *tracker, const struct call *call)
{
    /* Signal 0 only asks whether the process exists. */
    uint32_t signal = (uint32_t)call_value(call);
    if (!signal)
        return;

    struct event event = call_event(call, EVENT_KILL);
    event.kill = (struct kill_fields){
        .target = (int32_t)call->values[1],
        .signal = signal,
        .error = call_errno(call),
    };
    tracker_emit(tracker, &event);
}

/* A positive si_code means that the kernel raised the signal. */
static bool has_fault_address(int signal, int code)
{
    return code > 0 && (signal == SIGSEGV || signal == SIGBUS || signal == SIGILL || signal == SIGFPE ||
                        signal == SIGTRAP);
}

static bool has_sender(int signal, int code)
{
    return code == SI_USER || code == SI_TKILL || code == SI_QUEUE || signal == SIGCHLD;
}

void tracker_signal(struct tracker *tracker, const struct call *call, int number, int code, uint64_t detail)
{
    struct event event = call_event(call, EVENT_DELIVER);

    event.deliver.signal = (uint64_t)number;
    if (has_sender(number, code))
        event.deliver.sender = (uint32_t)detail;

    /* The address is kept for the crash event, since a handler may raise the signal again without one. */
    if (has_fault_address(number, code)) {
        event.deliver.address = detail;
        get_process(tracker, call->pid)->memory.fault_address = detail;
    }
    tracker_emit(tracker, &event);
}

/* For a call whose effects cannot be followed. */
void report_hidden(struct tracker *tracker, const struct call *call)
{
    tracker_blind(tracker, call, call->syscall->rule.aspects, NULL, "a process %s", call->syscall->hides);
}

/* For ptrace and process_vm_writev, whose target may be a thread. */
void report_intrusion(struct tracker *tracker, const struct call *call)
{
    bool attaching = call->values[1] == PTRACE_ATTACH || call->values[1] == PTRACE_SEIZE;
    if (streq(call->syscall->name, "ptrace") && !attaching)
        return;

    uint32_t target = (uint32_t)call_value(call);
    uint32_t process = tracker->offline ? target : (uint32_t)process_of_thread((pid_t)target);
    if (process && !tracker_follows(tracker, process) && !tracker_follows(tracker, target))
        tracker_blind(tracker, call, HIJACK_ASPECTS, NULL,
                      "a process took control of one outside the recording, by %s", call->syscall->name);
}
