/*
 * When one thread halts, the others are interrupted, and gdb is told once all are held. The tracer's main
 * loop goes on until then, since a thread may be waiting for another process, as in vfork.
 *
 * A thread is held only on its way back to user space: at the delivery of a signal, or at the stop of
 * PTRACE_INTERRUPT. At any other stop it is inside a system call that the tracer may be answering, so it is
 * interrupted again and resumed as usual. Thus gdb never changes registers in the middle of a call.
 *
 * PTRACE_SINGLESTEP would hide the entry and the return of a call from the tracer. So a step over a call is
 * made with PTRACE_SYSCALL, and the clock and random bytes are the recorded ones however the thread gets
 * there.
 */
#include "collect/record/gdb/inferior.h"

#include <limits.h>
#include <unistd.h>

#include "collect/record/ptrace/tasks.h"

#define PEEKED_SIGNALS 32

static struct debugged_task *add_task(struct traced_task *task)
{
    task->debugged = NEW(struct debugged_task);
    task->debugged->task = task;
    return task->debugged;
}

static struct debugged_task *add_thread(struct inferior *inferior, struct traced_task *task)
{
    struct debugged_task *thread = add_task(task);

    vec_push(&inferior->threads, thread);
    return thread;
}

void inferior_forget_task(struct inferior *inferior, struct traced_task *task)
{
    AUTO_FREE struct debugged_task *debugged = TAKE(task->debugged);
    size_t kept = 0;
    if (!debugged)
        return;

    vec_each(thread, &inferior->threads)
        if (*thread != debugged)
            inferior->threads.at[kept++] = *thread;
    inferior->threads.count = kept;
    free(debugged->inherited.at);
}

/* Halting. */

static void halt(struct inferior *inferior, struct debugged_task *halted, struct halt reason)
{
    halted->halt = reason;
    halted->halt.number = ++inferior->halt_count;
    if (inferior->stopping)
        return;

    inferior->stopping = true;
    vec_each(thread, &inferior->threads)
        if (*thread != halted && !(*thread)->held)
            task_request(PTRACE_INTERRUPT, (*thread)->task->tid, 0, 0);
}

static void hold(struct debugged_task *thread, int signal)
{
    thread->held = true;
    thread->stopped_by = signal;
}

void inferior_begin(struct inferior *inferior, struct traced_task *task)
{
    inferior->pid = task->process->pid;
    halt(inferior, add_thread(inferior, task), (struct halt){.kind = HALT_STEP});
}

void inferior_interrupt(struct inferior *inferior)
{
    vec_each(thread, &inferior->threads) {
        if (!(*thread)->resumed || (*thread)->halt.kind)
            continue;

        if (!(*thread)->held)
            task_request(PTRACE_INTERRUPT, (*thread)->task->tid, 0, 0);
        halt(inferior, *thread, (struct halt){.kind = HALT_INTERRUPT});
        return;
    }
}

void inferior_cloned(struct inferior *inferior, const struct traced_task *parent, struct traced_task *child)
{
    if (child->process->pid == inferior->pid && parent->debugged->role == DEBUGGED_THREAD) {
        add_thread(inferior, child)->resumed = inferior->resumes_new_threads;
        return;
    }

    struct debugged_task *added = add_task(child);
    added->role = parent->call.flags & CLONE_VM ? DEBUGGED_SHARER : DEBUGGED_COPY;
    vec_each(breakpoint, &inferior->breakpoints)
        if (added->role == DEBUGGED_COPY && breakpoint->inserted)
            vec_push(&added->inherited, *breakpoint);
}

void inferior_executed(struct inferior *inferior, struct traced_task *task)
{
    bool is_thread = task->debugged->role == DEBUGGED_THREAD;

    inferior_forget_task(inferior, task);
    if (!is_thread)
        return;

    inferior->breakpoints.count = 0;
    inferior->watches.count = 0;
    halt(inferior, add_thread(inferior, task), (struct halt){.kind = HALT_EXEC});
}

/* Traps. */

static bool has_instruction(const struct inferior *inferior, const struct traced_task *task, uint64_t address,
                            struct bytes instruction)
{
    AUTO(buf) struct buf found = {0};

    breakpoints_read_memory(&inferior->breakpoints, task->tid, address, instruction.size, &found);
    return bytes_equal(buf_bytes(&found), instruction);
}

/* Returns the breakpoint that has raised the signal, with the task moved back to it; or NULL. */
static const struct breakpoint *take_breakpoint_hit(const struct inferior *inferior,
                                                    const struct traced_task *task, const siginfo_t *info)
{
    uint64_t pc = processor_pc(task);
    const struct breakpoint *hit;

    /* A function that gdb calls returns to a breakpoint on the stack, which cannot be executed. */
    if (info->si_signo == SIGSEGV) {
        hit = breakpoints_find(&inferior->breakpoints, pc);
        return hit && hit->inserted && (uintptr_t)info->si_addr == pc ? hit : NULL;
    }

    hit = breakpoints_find(&inferior->breakpoints, pc - BREAKPOINT_PC_OFFSET);
    if (!hit || info->si_code != BREAKPOINT_SI_CODE ||
        (!hit->inserted && has_instruction(inferior, task, hit->address,
                                           (struct bytes){BREAKPOINT_INSTRUCTION, BREAKPOINT_SIZE})))
        return NULL;
    processor_set_pc(task, hit->address);
    return hit;
}

/* A step into a signal handler has the code SIGTRAP, and one over a call has TRAP_BRKPT on x86-64. */
static bool is_step_trap(const siginfo_t *info)
{
    return info->si_signo == SIGTRAP && info->si_code > 0 && info->si_code != BREAKPOINT_SI_CODE;
}

static void restore_lifted(const struct inferior *inferior, struct debugged_task *sharer)
{
    const struct breakpoint *breakpoint = breakpoints_find(&inferior->breakpoints, sharer->lifted);

    if (breakpoint && breakpoint->inserted)
        breakpoint_write(breakpoint, sharer->task->tid, true);
    sharer->lifted = 0;
}

/* A child steps over each breakpoint, which for that one instruction is missing for the inferior too. */
static bool take_trap_of_sharer(const struct inferior *inferior, struct debugged_task *sharer,
                                const siginfo_t *info)
{
    const struct traced_task *task = sharer->task;
    bool has_stepped = sharer->lifted && is_step_trap(info);

    restore_lifted(inferior, sharer);
    const struct breakpoint *hit =
        info->si_signo == SIGTRAP ? take_breakpoint_hit(inferior, task, info) : NULL;
    if (hit && hit->inserted) {
        sharer->lifted = hit->address;
        breakpoint_write(hit, task->tid, false);
        task_request(PTRACE_SINGLESTEP, task->tid, 0, 0);
    } else if (hit || has_stepped) {
        task_resume(task, 0);
    }
    return hit || has_stepped;
}

bool inferior_take_trap(struct inferior *inferior, struct traced_task *task, int signal)
{
    struct debugged_task *thread = task->debugged;
    siginfo_t info;

    if ((signal != SIGTRAP && signal != SIGSEGV) ||
        task_request(PTRACE_GETSIGINFO, task->tid, 0, (uintptr_t)&info) < 0)
        return false;
    if (thread->role != DEBUGGED_THREAD)
        return take_trap_of_sharer(inferior, thread, &info);

    const struct watched_range *watch =
        is_step_trap(&info) ? processor_take_watch_hit(task, &inferior->watches) : NULL;
    if (watch)
        halt(inferior, thread, (struct halt){.kind = HALT_WATCHPOINT, .address = watch->address});
    else if (take_breakpoint_hit(inferior, task, &info))
        halt(inferior, thread, (struct halt){.kind = HALT_BREAKPOINT});
    else if (thread->steps && is_step_trap(&info))
        halt(inferior, thread, (struct halt){.kind = HALT_STEP});
    else
        return false;

    /* The stop at the start of a handler only looks like the delivery of a signal. */
    hold(thread, signal == SIGTRAP && info.si_code == SIGTRAP ? 0 : SIGTRAP);
    return true;
}

/* The stop of an interrupt comes before the SIGTRAP of an instruction that has already been executed. */
static bool has_queued_trap(const struct traced_task *task)
{
    struct __ptrace_peeksiginfo_args range = {.nr = PEEKED_SIGNALS};
    siginfo_t queued[PEEKED_SIGNALS];
    long count = task_request(PTRACE_PEEKSIGINFO, task->tid, (uintptr_t)&range, (uintptr_t)queued);

    for (long i = 0; i < count; i++)
        if (queued[i].si_signo == SIGTRAP && queued[i].si_code > 0)
            return true;
    return false;
}

/* Running. */

static void update_watches(const struct inferior *inferior, struct debugged_task *thread)
{
    if (thread->has_watches || inferior->watches.count)
        processor_set_watches(thread->task, &inferior->watches);
    thread->has_watches = inferior->watches.count;
}

static void run(const struct inferior *inferior, struct debugged_task *thread, int signal)
{
    const struct traced_task *task = thread->task;
    const struct bytes call = {CALL_INSTRUCTION, sizeof(CALL_INSTRUCTION) - 1};

    if (!thread->steps) {
        task_resume(task, signal);
        return;
    }
    if (!signal && !thread->sent && !thread->steps_by_call)
        thread->steps_by_call =
            processor_restarts_call(task) || has_instruction(inferior, task, processor_pc(task), call);
    task_request(thread->steps_by_call ? PTRACE_SYSCALL : PTRACE_SINGLESTEP, task->tid, 0, (uint64_t)signal);
}

static void resume_thread(struct inferior *inferior, struct debugged_task *thread, int event, int signal)
{
    const struct traced_task *task = thread->task;
    bool is_in_call = !signal && event != PTRACE_EVENT_STOP;

    thread->held = false;
    if (signal && signal == thread->sent) {
        thread->sent = 0;
    } else if (signal && (!inferior->passed[signal] || thread->steps)) {
        halt(inferior, thread, (struct halt){.kind = HALT_SIGNAL, .signal = signal});
        hold(thread, signal);
        return;
    }

    thread->steps_by_call |= thread->steps && is_in_call;
    if (thread->steps && is_in_call && !event && !task->call.entered && !thread->halt.kind)
        halt(inferior, thread, (struct halt){.kind = HALT_STEP});

    if (thread->resumed && !inferior->stopping) {
        if (!thread->has_watches)
            update_watches(inferior, thread);
        run(inferior, thread, signal);
    } else if (event != PTRACE_EVENT_STOP) {
        task_request(PTRACE_INTERRUPT, task->tid, 0, 0);
        task_resume(task, signal);
    } else if (has_queued_trap(task)) {
        task_resume(task, 0);
    } else {
        hold(thread, 0);
    }
}

void inferior_resume_task(struct inferior *inferior, struct traced_task *task, int event, int signal)
{
    struct debugged_task *debugged = task->debugged;

    if (debugged->role == DEBUGGED_THREAD && event != PTRACE_EVENT_EXIT) {
        resume_thread(inferior, debugged, event, signal);
        return;
    }

    restore_lifted(inferior, debugged);
    vec_each(breakpoint, &debugged->inherited)
        breakpoint_write(breakpoint, task->tid, false);
    if (debugged->role != DEBUGGED_SHARER)
        inferior_forget_task(inferior, task);
    task_resume(task, signal);
}

/* SIGKILL, or the exit or exec of another thread, takes a thread out of its stop. waitpid will say so. */
static bool is_being_killed(const struct traced_task *task)
{
    siginfo_t info;

    return task_request(PTRACE_GETSIGINFO, task->tid, 0, (uintptr_t)&info) < 0 ||
           info.si_code == (SIGTRAP | PTRACE_EVENT_EXIT << CHAR_BIT);
}

bool inferior_is_stopped(struct inferior *inferior)
{
    vec_each(thread, &inferior->threads)
        if (!(*thread)->held)
            return false;
    vec_each(thread, &inferior->threads)
        if (is_being_killed((*thread)->task))
            return false;
    return inferior->threads.count;
}

static bool is_watched(const struct inferior *inferior, uint64_t address)
{
    vec_each(watch, &inferior->watches)
        if (watch->address == address)
            return true;
    return false;
}

static bool is_kept(const struct halt *halt)
{
    return halt->kind == HALT_SIGNAL || halt->kind == HALT_WATCHPOINT || halt->kind == HALT_EXEC;
}

struct debugged_task *inferior_choose_halt(struct inferior *inferior)
{
    struct debugged_task *chosen = NULL;

    /* The end of a step goes first, so that busy threads cannot keep the user from getting on. */
    vec_each(item, &inferior->threads) {
        struct debugged_task *thread = *item;

        if (thread->halt.kind == HALT_STEP)
            thread->halt.number = 0;
        if (thread->halt.kind &&
            (thread->resumed || thread->halt.kind == HALT_EXEC || !thread->halt.number) &&
            (!chosen || thread->halt.number < chosen->halt.number))
            chosen = thread;
    }

    /* The others will come to their breakpoints again, if those are still there. The stub repeats an
     * interrupt. */
    vec_each(thread, &inferior->threads)
        if (*thread != chosen && !is_kept(&(*thread)->halt))
            (*thread)->halt.kind = HALT_NONE;
    return chosen;
}

static void release(const struct inferior *inferior, struct debugged_task *thread)
{
    int signal = thread->signal;

    /* ptrace(2) can only replace a signal that is about to be delivered. */
    if (signal && !thread->stopped_by) {
        tgkill(inferior->pid, thread->task->tid, signal);
        thread->sent = signal;
        signal = 0;
    }
    thread->signal = 0;
    thread->held = false;
    thread->steps_by_call = false;
    update_watches(inferior, thread);
    run(inferior, thread, signal);
}

void inferior_resume(struct inferior *inferior)
{
    inferior->stopping = false;
    vec_each(item, &inferior->threads) {
        struct debugged_task *thread = *item;

        if (thread->halt.kind == HALT_WATCHPOINT && !is_watched(inferior, thread->halt.address))
            thread->halt.kind = HALT_NONE;
        inferior->stopping |= thread->resumed && thread->halt.kind;
    }

    vec_each(thread, &inferior->threads)
        if ((*thread)->resumed && !inferior->stopping)
            release(inferior, *thread);
}

void inferior_detach(struct inferior *inferior)
{
    vec_each(breakpoint, &inferior->breakpoints)
        breakpoints_remove(&inferior->breakpoints, inferior->threads.at[0]->task->tid, breakpoint->address);
    inferior->watches.count = 0;

    while (inferior->threads.count) {
        struct debugged_task *thread = inferior->threads.at[0];

        thread->steps = false;
        if (thread->stopped_by && thread->stopped_by != SIGTRAP)
            thread->signal = thread->stopped_by;
        release(inferior, thread);
        inferior_forget_task(inferior, thread->task);
    }
}
