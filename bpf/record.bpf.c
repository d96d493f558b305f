// SPDX-License-Identifier: MIT OR GPL-2.0-only
/* The recorder's hooks. All are raw or BTF tracepoints, which need neither tracefs nor kprobes. */
#include "enforce.bpf.h"
#include "transfer.bpf.h"
#include "uring.bpf.h"

char LICENSE[] SEC("license") = "Dual MIT/GPL";

struct {
    __uint(type, BPF_MAP_TYPE_PERCPU_ARRAY);
    __uint(max_entries, RULE_COUNT);
    __type(key, __u32);
    __type(value, struct call_count);
} counts SEC(".maps");

/* The processes that the next sweep adopts. */
struct {
    __uint(type, BPF_MAP_TYPE_HASH);
    __uint(map_flags, BPF_F_NO_PREALLOC);
    __uint(max_entries, 1);
    __type(key, __u32);
    __type(value, __u8);
} wanted SEC(".maps");

struct {
    __uint(type, BPF_MAP_TYPE_CGROUP_ARRAY);
    __uint(max_entries, 1);
    __type(key, __u32);
    __type(value, __u32);
} cgroup SEC(".maps");

const volatile bool follow_cgroup;
__u32 sweep;

static __always_inline void count_call(__u32 rule, bool failed)
{
    struct call_count *count = bpf_map_lookup_elem(&counts, &rule);
    if (count) {
        count->calls++;
        count->errors += failed;
    }
}

static __always_inline struct task_state *current_state(struct task_struct *task)
{
    struct task_state *state = state_of(task);
    if (!state && follow_cgroup && bpf_current_task_under_cgroup(&cgroup, 0) == 1)
        return follow(task); /* it has just joined */
    return state;
}

static __always_inline __u32 operand_fd(struct call *call, __u32 operand)
{
    __u8 where = rule_at(call->rule)->operands[operand].fd;
    return where ? *value_at(call, where) : -1;
}

SEC("tp_btf/sys_enter")
int BPF_PROG(on_enter, struct pt_regs *regs, long number)
{
    struct task_struct *task = bpf_get_current_task_btf();
    __u32 index = rule_index(task, number);
    __u8 action = rule_at(index)->action;
    bool timed = rule_at(index)->timed;
    bool always = timed || (action >= ACTION_CLOSE && action <= ACTION_NO_RETURN);
    if (!always && (action <= ACTION_ABSENT || !shares_descriptors(task)))
        return 0;
    struct task_state *state = current_state(task);
    if (!state)
        return 0;
    struct call *call = &state->call;
    call->rule = index;
    load_call(call, task, regs);
    state->entered = call->shared ? bpf_ktime_get_ns() : 0;
    if (timed)
        state->began = bpf_ktime_get_ns();
    if (action == ACTION_EXIT || action == ACTION_NO_RETURN)
        count_call(call->rule, false);
    if (action == ACTION_REPLACE && call->shared)
        __sync_fetch_and_add(&mark_of(operand_fd(call, 0))->replacing, 1);
    if (action == ACTION_CLOSE || action == ACTION_REPLACE) {
        report_close(state, call);
    } else if (action == ACTION_EXEC || action == ACTION_EXIT) {
        end_runs(state);
        report_peak(state);
    }
    if (call->shared) {
        state->file_at_entry[0] = (__u64)file_of(call, operand_fd(call, 0));
        state->file_at_entry[1] = (__u64)file_of(call, operand_fd(call, 1));
    }
    return 0;
}

static __always_inline bool changes_descriptors(__u32 command)
{
    return command == 0 /* F_DUPFD */ || command == 2 /* F_SETFD */ || command == 1030 /* F_DUPFD_CLOEXEC */;
}

static __always_inline void finish_replace(struct task_state *state, struct call *call, bool failed)
{
    if (state->entered) {
        struct fd_mark *mark = mark_of(operand_fd(call, 0));
        mark->replaced = bpf_ktime_get_ns();
        __sync_fetch_and_add(&mark->replacing, -1);
    }
    state->entered = 0;
    if (!failed)
        report_call(state, call);
}

SEC("tp_btf/sys_exit")
int BPF_PROG(on_return, struct pt_regs *regs, long result)
{
    struct task_struct *task = bpf_get_current_task_btf();
    struct task_state *state = current_state(task);
    long number = syscall_number(regs);
    if (!state || number == -1) /* sigreturn */
        return 0;
    if (state->newborn) { /* its first return is from its parent's fork */
        state->newborn = false;
        return 0;
    }
    __u32 index = rule_index(task, number);
    if (in_compat_call(task) && (__u32)result >= (__u32)-4095)
        result = (int)result;
    bool failed = (unsigned long)result >= -4095UL;
    count_call(index, failed);
    const struct rule *rule = rule_at(index);
    if (enforcing && breached)
        bpf_send_signal(SIGKILL);
    if (rule->action == ACTION_COUNT || rule->action == ACTION_CLOSE ||
        (rule->action == ACTION_ABSENT &&
         (result != -2 /* ENOENT */ || (__u64)task->nsproxy->mnt_ns == first_namespace)) ||
        (rule->action == ACTION_TRANSFER && extend_settled_run(state, index, first_argument(regs), result)))
        return 0;
    struct call *call = &state->call;
    call->rule = index;
    load_call(call, task, regs);
    call->values[FROM_RESULT] = result;
    if (rule->action == ACTION_SOCKETCALL) {
        unpack_socketcall(call);
        rule = rule_at(call->rule);
    }
    __u8 action = rule->action;
    if (!call->at_home && (rule->operands[0].path || rule->operands[1].fd == FROM_CWD))
        report_mounts_if_new(state, DRAFT_EXIT);
    if (enforcing && rule->operands[1].fd == FROM_RESULT && !failed)
        kill_if_forbidden((__u64)file_of(call, result));
    if (action >= ACTION_TRANSFER && action <= ACTION_MESSAGES)
        report_transfers(state, call, rule);
    else if (action == ACTION_REPORT || action == ACTION_ABSENT ||
             action == (failed ? ACTION_EXEC : ACTION_SUCCESS) ||
             (!failed && action == ACTION_FCNTL && changes_descriptors(call->values[2])) ||
             (action == ACTION_IOCTL && report_ioctl(state, call)))
        report_call(state, call);
    else if (action == ACTION_REPLACE)
        finish_replace(state, call, failed);

    else if (!failed && ((action >= ACTION_MEMORY && action <= ACTION_MMAP) ||
                         (action == ACTION_MPROTECT && latent_mapping && call->values[3] & PROT_WRITE)))
        report_memory(state, call);
    else if (action == ACTION_SECCOMP && call->values[2] & 8 /* SECCOMP_FILTER_FLAG_NEW_LISTENER */)
        descriptors_move = true;
    else if (action == ACTION_AIO_REAP && result > 0)
        report_aio_results(state, call);
    else if (action == ACTION_AIO_SUBMIT && !failed)
        for (__u32 first = 0; first < AIO_LIMIT && report_aio_requests(state, call, first); first += 32)
            ;
    state->entered = 0;
    return 0;
}

/* Unlike sched_process_fork, this also sees io_uring's workers. */
SEC("tp_btf/task_newtask")
int BPF_PROG(on_new_task, struct task_struct *child, __u64 flags)
{
    struct task_state *parent = current_state(bpf_get_current_task_btf());
    struct task_state *state = parent ? follow(child) : NULL;
    if (!state)
        return 0;
    state->newborn = true;
    if (flags & CLONE_FILES)
        __sync_fetch_and_add(&memo_version, 1);
    state->mounts = parent->mounts;
    state->mounts_version = parent->mounts_version;
    end_runs(parent);
    if (!(flags & CLONE_THREAD)) {
        struct record record = new_record(state, RECORD_FORK, 0);
        record.process.parent = parent->pid;
        record.process.shares_memory = flags & CLONE_VM;
        record.resident = resident_pages(child->mm);
        submit(&record, ALL_ASPECTS);
    }
    return 0;
}

/* Returns whether there is more. */
__noinline int report_arguments(struct task_state *state, __u64 start, __u64 size, __u64 done)
{
    struct draft *draft = state && done < size ? start_draft(DRAFT_EXEC, state, RECORD_ARGUMENTS, 0) : NULL;
    if (!draft)
        return 0;
    draft->record.args[0] = done;
    return add_blob(draft, start + done, size - done < ARGUMENTS_PIECE ? size - done : ARGUMENTS_PIECE) &&
           submit_piece(state, draft);
}

__noinline long loader_base(__u64 mm)
{
    __u64 pair[2];
    for (int i = 0; i < 20; i++)
        if (!bpf_probe_read_kernel(pair, sizeof(pair),
                                   (char *)&((struct mm_struct *)mm)->saved_auxv + i * sizeof(pair)) &&
            pair[0] == 7 /* AT_BASE */)
            return (long)pair[1];
    return 0;
}

/* The arguments come from the new address space, before the program has run and could change them. */
SEC("tp_btf/sched_process_exec")
int BPF_PROG(on_exec, struct task_struct *task, int old_pid, struct linux_binprm *program)
{
    struct task_state *state = bpf_task_storage_get(&tasks, task, NULL, 0);
    if (!state)
        return 0;
    __u32 old_tid = state->tid;
    __u64 start = task->mm->arg_start, size = task->mm->arg_end - start;
    state->held = false;
    state->tid = state->pid;
    __builtin_memset(state->memos, 0, sizeof(state->memos));
    report_mounts_if_new(state, DRAFT_EXEC);
    for (__u64 done = 0; done < ARGUMENTS_LIMIT && report_arguments(state, start, size, done);
         done += ARGUMENTS_PIECE)
        ;
    struct draft *draft = start_draft(DRAFT_EXEC, state, RECORD_EXEC, 0);
    if (!draft)
        return 0;
    draft->record.process.parent = pid_at_level(task->real_parent->group_leader->thread_pid, pid_level);
    draft->record.process.scripted =
        (__u64)BPF_CORE_READ(program, interp) != (__u64)BPF_CORE_READ(program, filename);
    draft->record.process.old_tid = old_tid;
    draft->record.process.arguments_size = size;
    draft->record.process.code_start = task->mm->start_code;
    draft->record.process.loader_base = loader_base((__u64)BPF_CORE_READ(task, mm));
    add_text(draft, 0, (__u64)BPF_CORE_READ(program, filename), true);
    add_directory(draft, 0, false);
    add_root_if_changed(draft);
    add_file(draft, 1, BPF_CORE_READ(program, file), false);
    submit_draft(state, draft, ALL_ASPECTS);
    return 0;
}

SEC("tp_btf/sched_process_exit")
int BPF_PROG(on_exit, struct task_struct *task)
{
    struct task_state *state = state_of(task);
    if (!state)
        return 0;
    end_runs(state);
    struct signal_struct *group = task->signal;
    struct record record = new_record(state, group->live.counter ? RECORD_THREAD_EXIT : RECORD_EXIT, 0);
    record.wait_status = task->group_leader->exit_code;
    if (group->flags & SIGNAL_GROUP_EXIT)
        record.wait_status = group->group_exit_code;
    if (!try_submit(&record, sizeof(record)) && record.kind == RECORD_EXIT)
        count_lost(1, ALL_ASPECTS);
    return 0;
}

/* A piece that cannot be read is left out: after an overflow, the stack pointer is below the stack. */
__noinline int report_stack_piece(struct task_state *state, __u64 address)
{
    struct draft *draft = state ? start_draft(DRAFT_SIGNAL, state, RECORD_STACK, 0) : NULL;
    if (draft && add_blob(draft, address, STACK_PIECE)) {
        draft->record.args[0] = address;
        try_submit_draft(draft);
    }
    return 0;
}

static __always_inline void report_crash(struct task_state *state, struct task_struct *task)
{
    struct pt_regs *regs = (void *)bpf_task_pt_regs(task);
    __u64 first = BPF_CORE_READ(regs, sp) / STACK_PIECE * STACK_PIECE;
    for (__u64 offset = 0; offset < STACK_LIMIT; offset += STACK_PIECE)
        report_stack_piece(state, first + offset);
    struct draft *draft = start_draft(DRAFT_SIGNAL, state, RECORD_CRASH, 0);
    struct part *part = draft ? draft_room(draft, sizeof(*part) + REGISTERS_SIZE) : NULL;
    if (part && !bpf_probe_read_kernel(part + 1, REGISTERS_SIZE, regs)) {
        finish_part(draft, part, PART_BLOB, OPERAND_OTHER, REGISTERS_SIZE);
        try_submit_draft(draft);
    }
}

SEC("tp_btf/signal_deliver")
int BPF_PROG(on_signal, int number, void *details, void *action)
{
    struct task_state *state = state_of(bpf_get_current_task_btf());
    if (!state)
        return 0;
    if (number != 17 /* SIGCHLD */)
        report_peak(state);
    /* Every thread of an exiting process is sent SIGKILL; a real one shows in the exit. */
    if (number == 9)
        return 0;
    struct signal_info info = {0};
    struct record record = new_record(state, RECORD_SIGNAL, 0);
    bpf_probe_read_kernel(&info, sizeof(info), details);
    record.signal.number = number;
    record.signal.code = info.code;
    record.signal.detail = info.address;
    submit(&record, 0);
    __u64 handler = 1; /* it comes first in the action */
    bpf_probe_read_kernel(&handler, sizeof(handler), action);
    if (!handler && number < 32 && CRASH_SIGNALS >> number & 1)
        report_crash(state, bpf_get_current_task_btf());
    return 0;
}

/* Run by the recorder itself, over every task of the host. */
SEC("iter/task")
int sweep_tasks(struct bpf_iter__task *context)
{
    struct task_struct *task = context->task, *recorder = bpf_get_current_task_btf();
    if (!task)
        return 0;
    struct task_state *state = bpf_task_storage_get(&tasks, task, NULL, 0);
    if (sweep == SWEEP_FLUSH) {
        if (state)
            end_runs(state);
        return 0;
    }
    pid_level = recorder->thread_pid->level;
    if (!first_root) {
        uring_understood = bpf_core_type_exists(struct io_cmd_data);
        first_root = (__u64)BPF_CORE_READ(recorder, fs, root.dentry);
        first_mount = (__u64)BPF_CORE_READ(recorder, fs, root.mnt) - bpf_core_field_offset(struct mount, mnt);
        first_namespace = (__u64)BPF_CORE_READ(recorder, nsproxy, mnt_ns);
        first_version = BPF_CORE_READ(recorder, nsproxy, mnt_ns, event);
    }
    __u32 pid = pid_at_level(task->group_leader->thread_pid, pid_level);
    if (!state && bpf_map_lookup_elem(&wanted, &pid) && (state = follow(task)))
        state->held = sweep == SWEEP_HOLD;
    return 0;
}

SEC("iter/task_file")
int sweep_files(struct bpf_iter__task_file *context)
{
    struct task_struct *task = context->task;
    struct file *file = context->file;
    struct task_state *state = task && file ? bpf_task_storage_get(&tasks, task, NULL, 0) : NULL;
    if (!state)
        return 0;
    __u32 fd = context->fd;
    __u64 closing = 0;
    bpf_probe_read_kernel(&closing, sizeof(closing),
                          BPF_CORE_READ(task, files, fdt, close_on_exec) + fd / 64);
    if (state->held && closing >> fd % 64 & 1)
        return 0;
    struct draft *draft = start_draft(DRAFT_SWEEP, state, RECORD_INHERITED, 0);
    if (!draft)
        return 0;
    draft->record.result = fd;
    add_file(draft, 1, untyped(file), false);
    if (!try_submit_draft(draft))
        count_lost(1, ALL_ASPECTS);
    return 0;
}
