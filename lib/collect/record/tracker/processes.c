#include "collect/record/tracker/tracker.h"

#include <errno.h>
#include <signal.h>
#include <sys/ptrace.h>
#include <sys/wait.h>

#define PID_LIMIT (1 << 22)  /* the kernel's own */
#define SCRIPT_DEPTH_LIMIT 5 /* the kernel's own, each with an interpreter and perhaps one argument */

struct process *tracker_process(struct tracker *tracker, uint32_t pid)
{
    tracker->ever = tracker->ever ?: xcalloc(PID_LIMIT / 8, 1);
    if (pid < PID_LIMIT)
        tracker->ever[pid / 8] |= 1 << pid % 8;
    return map_make(&tracker->processes, KEY(pid), sizeof(struct process));
}

bool tracker_ever_had(const struct tracker *tracker, uint32_t pid)
{
    return tracker->ever && pid && pid < PID_LIMIT && tracker->ever[pid / 8] >> pid % 8 & 1;
}

static void report_peak(struct tracker *tracker, const struct call *call, struct process *process)
{
    struct event event = {.type = EVENT_PEAK,
                          .pid = call->pid,
                          .time = call->time,
                          .peak = {.resident = process->peak, .copied = process->copied}};
    if (process->peak && !process->borrowing)
        tracker_emit(tracker, &event);
    free(process->image.code.at);
    free(process->crash);
    *process = (struct process){.custody = process->custody, .directory = process->directory};
}

void report_fork(struct tracker *tracker, const struct call *call, uint32_t parent, bool borrowing)
{
    struct event event = call_event(call, EVENT_FORK);
    event.fork = (struct fork_fields){.ppid = parent, .borrowing = borrowing, .resident = call->resident};
    free_process(map_remove(&tracker->processes, KEY(call->pid)));
    const struct image *image = &tracker_process(tracker, parent)->image;
    struct process *child = tracker_process(tracker, call->pid);
    *child = (struct process){.custody = tracker_process(tracker, parent)->custody,
                              .borrowing = borrowing,
                              .image = {.code = {0},
                                        .program = image->program,
                                        .code_start = image->code_start,
                                        .loader_base = image->loader_base}};
    const char *directory = tracker_process(tracker, parent)->directory;
    child->directory = directory ? xstrdup(directory) : NULL;
    regions_copy(&child->image.code, &image->code);
    tracker_emit(tracker, &event);
}

/* For a script the kernel replaced the first argument with the interpreter's words and the script's name. */
static size_t interpreter_size(struct bytes arguments, const char *script)
{
    int index = 0;
    list_each(word, arguments)
        if (index++ && index <= 2 * SCRIPT_DEPTH_LIMIT + 1 && streq(word, script))
            return (size_t)(word - arguments.data);
    return 0;
}

void report_exec(struct tracker *tracker, const struct call *call, const struct exec *exec)
{
    struct location asked =
        locate(tracker, call, 0, exec->scripted ? LOCATE_FOLLOW | LOCATE_IDENTIFY : LOCATE_UNRESOLVED);
    struct location program = asked;
    if (!exec->scripted) {
        program = locate_object(&call->operands[1].object);
        program.requested = streq(asked.path, program.path) ? "" : asked.path;
    }
    size_t prefix = exec->scripted ? interpreter_size(exec->arguments, call->operands[0].text ?: "") : 0;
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
    };
    const struct object *file = &call->operands[1].object;
    struct process *process = tracker_process(tracker, call->pid);
    AUTO_FREE char *link = xprintf("/proc/%u/exe", call->pid);
    report_peak(tracker, call, process);
    process->custody = custody_after_exec(tracker, process->custody, &event);
    if (!tracker->offline)
        process->image = (struct image){
            .code = {0},
            .program = binaries_get(&tracker->binaries, &(struct binary_id){.path = file->path ?: "",
                                                                            .device = file->device,
                                                                            .inode = file->inode,
                                                                            .fallback = link}),
            .code_start = exec->code_start,
            .loader_base = exec->loader_base};
    tracker_emit(tracker, &event);
    report_lower_read(tracker, call, program.lower);
    if (file->lost)
        tracker_blind(tracker, call, ASPECT_READS, NULL, "the file of a program could not be named");
}

/* Every search of $PATH fails with ENOENT a few times, which says nothing. */
void report_failed_exec(struct tracker *tracker, const struct call *call)
{
    if (call_errno(call) == ENOENT || call_errno(call) == ENOTDIR) {
        report_absent(tracker, call);
        return;
    }
    struct location location = locate(tracker, call, 0, LOCATE_FOLLOW | LOCATE_IDENTIFY);
    struct event event = call_event(call, EVENT_UNRUNNABLE);
    event.unrunnable = (struct truncate_fields){.path = location.path,
                                                .requested = location.requested,
                                                .error = call_errno(call),
                                                .device = location.device,
                                                .inode = location.inode};
    tracker_emit(tracker, &event);
}

void report_exit(struct tracker *tracker, const struct call *call, int wait_status)
{
    /* Threads that end together can each find that they were the last. */
    AUTO_FREE struct process *process = map_remove(&tracker->processes, KEY(call->pid));
    if (!process)
        return;
    struct event event = {.type = EVENT_EXIT,
                          .pid = call->pid,
                          .time = call->time,
                          .exit = {.status = WEXITSTATUS(wait_status),
                                   .signal = WIFSIGNALED(wait_status) ? WTERMSIG(wait_status) : 0}};
    if (signal_is_crash(event.exit.signal))
        report_crash(tracker, call, process, (int)event.exit.signal);
    if (WIFSIGNALED(wait_status) && WCOREDUMP(wait_status))
        report_core_file(tracker, call, process->directory);
    report_peak(tracker, call, process);
    free(process->directory);
    tracker_emit(tracker, &event);
}

void report_kill(struct tracker *tracker, const struct call *call)
{
    struct event event = call_event(call, EVENT_KILL);
    event.kill = (struct kill_fields){
        .target = (int32_t)call->values[1], .signal = (uint32_t)call_value(call), .error = call_errno(call)};
    if (event.kill.signal) /* 0 only asks whether the process exists */
        tracker_emit(tracker, &event);
}

void report_delivery(struct tracker *tracker, const struct call *call, int number, int code, uint64_t detail)
{
    bool fault = code > 0 && (number == SIGSEGV || number == SIGBUS || number == SIGILL || number == SIGFPE ||
                              number == SIGTRAP);
    bool sent = code == SI_USER || code == SI_TKILL || code == SI_QUEUE || number == SIGCHLD;
    struct event event = call_event(call, EVENT_DELIVER);
    event.deliver = (struct deliver_fields){
        .signal = (uint64_t)number, .sender = sent ? (uint32_t)detail : 0, .address = fault ? detail : 0};
    if (fault) /* a handler may raise it again, and then it has no address */
        tracker_process(tracker, call->pid)->fault_address = detail;
    tracker_emit(tracker, &event);
}

void report_hidden(struct tracker *tracker, const struct call *call)
{
    if (call->syscall != &unseen_uring || !tracker->sees_uring)
        tracker_blind(tracker, call, call->syscall->rule.aspects, NULL, "a process %s", call->syscall->hides);
}

void report_intrusion(struct tracker *tracker, const struct call *call)
{
    uint32_t target = (uint32_t)call_value(call);
    bool attaching = call->values[1] == PTRACE_ATTACH || call->values[1] == PTRACE_SEIZE;
    if (streq(call->syscall->name, "ptrace") && !attaching)
        return;
    uint32_t owner = tracker->offline ? target : (uint32_t)process_of_thread((pid_t)target);
    if (owner && !map_get(&tracker->processes, KEY(owner)) && !map_get(&tracker->processes, KEY(target)))
        tracker_blind(tracker, call, ASPECT_READS | ASPECT_CHANGES | ASPECT_COMMANDS | ASPECT_NETWORK, NULL,
                      "a process took control of one outside the recording, by %s", call->syscall->name);
}
