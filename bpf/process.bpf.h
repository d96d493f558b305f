/* SPDX-License-Identifier: MIT OR GPL-2.0-only */
/* Builds the records of a process's life: fork, exec, signals, crashes, peak memory and exit. */
#pragma once

#include "describe.bpf.h"
#include "python.bpf.h"

#define ARGUMENTS_PIECE_SIZE MAX_BLOB_SIZE
#define MAX_ARGUMENTS_SIZE (64 * ARGUMENTS_PIECE_SIZE)
#define STACK_PIECE_SIZE 4096
#define MAX_STACK_SIZE (32 * STACK_PIECE_SIZE)
#define MAX_AUXV_ENTRIES 20

/* The start of pt_regs is laid out as the registers that ptrace gives. */
#ifdef __TARGET_ARCH_x86
#define REGISTERS_SIZE (21 * sizeof(__u64))
#else
#define REGISTERS_SIZE (34 * sizeof(__u64))
#endif

#define CRASH_SIGNALS \
    (1U << SIGILL | 1U << SIGTRAP | 1U << SIGABRT | 1U << SIGBUS | 1U << SIGFPE | 1U << SIGSEGV | \
     1U << SIGSYS)

static __always_inline __u32 process_id(struct task_struct *task)
{
    return pid_at_level(task->group_leader->thread_pid, pid_level);
}

/* Starts following a task. Returns NULL if the kernel has no memory for its state. */
static __always_inline struct task_state *follow(struct task_struct *task)
{
    struct task_state *state = bpf_task_storage_get(&tasks, task, NULL, BPF_LOCAL_STORAGE_GET_F_CREATE);
    if (!state) {
        count_lost(1, ALL_ASPECTS);
        return NULL;
    }

    state->tid = pid_at_level(task->thread_pid, pid_level);
    state->pid = process_id(task);
    return state;
}

static __always_inline void report_fork(struct task_state *state, struct task_struct *child, __u32 parent_pid,
                                        __u64 clone_flags)
{
    struct record record = new_record(state, RECORD_FORK, NO_RULE);

    record.process.parent = parent_pid;
    record.process.shares_memory = clone_flags & CLONE_VM;
    record.resident = resident_pages(child->mm);
    submit(&record, ALL_ASPECTS);
}

/* Exec. */

/* `kind` is RECORD_ARGUMENTS or RECORD_ENVIRONMENT. Returns whether to go on. */
__noinline int report_strings_piece(struct task_state *state, __u32 kind, __u64 start, __u64 size,
                                    __u64 offset)
{
    if (!state || offset >= size)
        return false;

    struct scratch_buffer *scratch = begin_record(SCRATCH_EXEC, state, kind, NO_RULE);
    if (!scratch)
        return false;

    scratch->record.strings_offset = offset;
    if (!add_blob(scratch, start + offset, MIN(size - offset, ARGUMENTS_PIECE_SIZE)))
        return false;

    /* An exec is worth reporting even if some of its environment is missing. */
    return kind == RECORD_ARGUMENTS ? submit_piece(state, scratch) : try_submit_scratch(scratch);
}

/* Sends the strings from `start` to `end`, or as many as it can. Returns the size of them all. */
static __always_inline __u64 report_strings(struct task_state *state, __u32 kind, __u64 start, __u64 end)
{
    for (__u64 offset = 0; offset < MAX_ARGUMENTS_SIZE; offset += ARGUMENTS_PIECE_SIZE)
        if (!report_strings_piece(state, kind, start, end - start, offset))
            break;
    return end - start;
}

/* Where the dynamic loader is mapped, from the auxiliary vector; 0 if there is none. */
__noinline long loader_base(__u64 mm)
{
    struct {
        __u64 type, value;
    } entry;
    const char *auxv = (const char *)&((struct mm_struct *)mm)->saved_auxv;

    for (int i = 0; i < MAX_AUXV_ENTRIES; i++)
        if (!bpf_probe_read_kernel(&entry, sizeof(entry), auxv + i * sizeof(entry)) && entry.type == AT_BASE)
            return (long)entry.value;
    return 0;
}

/*
 * The arguments are read from the new address space, before the program has run and could change them. The
 * first operand is the path that was asked for, and the second is the file that runs.
 */
static __always_inline void report_exec(struct task_state *state, struct task_struct *task,
                                        struct linux_binprm *binprm, __u32 old_tid)
{
    struct mm_struct *mm = task->mm;
    __u64 arguments_size = report_strings(state, RECORD_ARGUMENTS, mm->arg_start, mm->arg_end);
    __u64 environment_size = 0;
    if (wants_environment)
        environment_size = report_strings(state, RECORD_ENVIRONMENT, mm->env_start, mm->env_end);

    struct scratch_buffer *scratch = begin_record(SCRATCH_EXEC, state, RECORD_EXEC, NO_RULE);
    if (!scratch)
        return;

    __u64 filename = (__u64)BPF_CORE_READ(binprm, filename);
    scratch->record.process.parent = process_id(task->real_parent);
    scratch->record.process.scripted = (__u64)BPF_CORE_READ(binprm, interp) != filename;
    scratch->record.process.old_tid = old_tid;
    scratch->record.process.arguments_size = arguments_size;
    scratch->record.process.environment_size = environment_size;
    scratch->record.process.code_start = task->mm->start_code;
    scratch->record.process.loader_base = loader_base((__u64)BPF_CORE_READ(task, mm));

    add_text(scratch, 0, filename, KERNEL_ADDRESS);
    add_cwd(scratch, 0);
    add_root_if_different(scratch);
    add_file(scratch, 1, BPF_CORE_READ(binprm, file));
    submit_scratch(state, scratch, ALL_ASPECTS);
}

/* Exit. */

/*
 * Called whenever the address space may be about to go, because at sched_process_exit it can be gone already.
 */
__noinline int report_peak_memory(struct task_state *state)
{
    struct task_struct *task = current_task();
    struct mm_struct *mm = BPF_CORE_READ(task, mm);
    if (!state || !mm)
        return 0;

    struct record record = new_record(state, RECORD_PEAK, NO_RULE);
    __u32 now = resident_pages(mm), before = BPF_CORE_READ(mm, hiwater_rss);
    record.resident = MAX(now, before);
    record.minor_faults = BPF_CORE_READ(task, min_flt) + BPF_CORE_READ(task, signal, min_flt);
    submit(&record, RECORD_ASPECT_MEMORY);
    return 0;
}

static __always_inline void report_exit(struct task_state *state, struct task_struct *task)
{
    struct record record =
        new_record(state, is_last_thread(task) ? RECORD_EXIT : RECORD_THREAD_EXIT, NO_RULE);
    record.wait_status = wait_status_of(task);
    if (wants_prints)
        record.print_gaps = *print_gaps_of(task, state);

    /* A RECORD_THREAD_EXIT becomes no event, so its loss is no gap in the evidence. */
    if (!try_submit(&record, sizeof(record)) && record.kind == RECORD_EXIT)
        count_lost(1, ALL_ASPECTS);
}

/* Signals. */

static __always_inline void report_signal(struct task_state *state, int number, const void *siginfo)
{
    struct signal_info info = {0};
    struct record record = new_record(state, RECORD_SIGNAL, NO_RULE);

    bpf_probe_read_kernel(&info, sizeof(info), siginfo);
    record.signal.number = number;
    record.signal.code = info.code;
    record.signal.detail = info.address;
    submit(&record, NO_ASPECTS);
}

/* Whether it is one of CRASH_SIGNALS and has no handler. */
static __always_inline bool is_crash(int number, const void *sigaction)
{
    __u64 handler = SIG_IGN;

    /* sa_handler is the first field of struct k_sigaction. */
    bpf_probe_read_kernel(&handler, sizeof(handler), sigaction);
    return handler == SIG_DFL && number < SIGRTMIN && (CRASH_SIGNALS >> number) & 1;
}

/* A piece that cannot be read is left out. After a stack overflow, that is so of the first. */
__noinline int report_stack_piece(struct task_state *state, __u64 address)
{
    struct scratch_buffer *scratch =
        state ? begin_record(SCRATCH_SIGNAL, state, RECORD_STACK, NO_RULE) : NULL;

    if (scratch && add_blob(scratch, address, STACK_PIECE_SIZE)) {
        scratch->record.stack_address = address;
        try_submit_scratch(scratch);
    }
    return 0;
}

/* Sends the stack and the registers, from which user space makes a backtrace. */
static __always_inline void report_crash(struct task_state *state, struct task_struct *task)
{
    struct pt_regs *regs = (void *)bpf_task_pt_regs(task);
    __u64 start = BPF_CORE_READ(regs, sp) / STACK_PIECE_SIZE * STACK_PIECE_SIZE;
    for (__u64 offset = 0; offset < MAX_STACK_SIZE; offset += STACK_PIECE_SIZE)
        report_stack_piece(state, start + offset);
    __u64 python_state = report_python(state);

    struct scratch_buffer *scratch = begin_record(SCRATCH_SIGNAL, state, RECORD_CRASH, NO_RULE);
    struct record_part *part = scratch ? begin_part(scratch, REGISTERS_SIZE) : NULL;
    if (part && !bpf_probe_read_kernel(part + 1, REGISTERS_SIZE, regs)) {
        scratch->record.python_state = python_state;
        end_part(scratch, part, PART_BLOB, OPERAND_OTHER, REGISTERS_SIZE);
        try_submit_scratch(scratch);
    }
}
