// SPDX-License-Identifier: MIT OR GPL-2.0-only
/*
 * The recorder's hooks. All are raw or BTF tracepoints, which need neither tracefs nor kprobes.
 *
 * Every system call on the host passes through on_enter and on_return. If the task is followed (task.bpf.h),
 * the call's rule (syscall_rules.h) says what to do, and the result is a record (record.h) in a ring buffer.
 * Nearly all of the work is done in on_return: by then the result is known, a new descriptor is installed,
 * and the kernel has paged in the caller's strings, which a BPF program cannot do.
 *
 * How paths are obtained
 *
 * 1. For a descriptor, including the one that open returns, the path is the kernel's own. We look the struct
 * file up in the task's table and walk from its dentry to the root (describe.bpf.h).
 * 2. For a path argument, we send the string and the path of the directory at which it starts. User space
 * joins them and follows symbolic links.
 * 3. Another thread may have rewritten that string. So for calls that leave no descriptor, such as unlink, we
 * also send the copy that the kernel used (filename.bpf.h).
 * 4. Another thread may also replace the descriptor or the working directory during the call. If they are
 * shared, on_enter notes what they led to, and check_race() reports a change, which becomes a blind spot
 * (call.bpf.h).
 * 5. If the task's mounts are not the recorder's, we also send each file's path within its own file system,
 * the task's root directory and its mount table (mounts.bpf.h). User space translates the paths into its own.
 *
 * The fd cache
 *
 * Walking a path is most of what a call costs, and a file is usually needed three times: for open, for its
 * first read or write, and for close, and again for each fcntl that duplicates it. So each thread remembers
 * which files it has described lately, user space keeps those descriptions, and a later record only names the
 * slot. An entry lapses after a few jiffies, or as soon as any followed task makes a call that could have
 * changed a path. Threads that share descriptors do without the cache.
 *
 * Reads and writes are coalesced, as transfer.bpf.h explains. io_uring has hooks of its own in uring.bpf.h,
 * and kernel.h explains the idioms that are there for the verifier.
 */
#include "enforce.bpf.h"
#include "filename.bpf.h"
#include "mounts.bpf.h"
#include "print.bpf.h"
#include "process.bpf.h"
#include "syscall.bpf.h"
#include "transfer.bpf.h"
#include "uring.bpf.h"

char LICENSE[] SEC("license") = "Dual MIT/GPL";

/* By the index of the call's rule. */
struct {
    __uint(type, BPF_MAP_TYPE_PERCPU_ARRAY);
    __uint(max_entries, RULE_COUNT);
    __type(key, __u32);
    __type(value, struct call_count);
} counts SEC(".maps");

/* The set of processes that visit_tasks is to start following. User space sets its size. */
struct {
    __uint(type, BPF_MAP_TYPE_HASH);
    __uint(map_flags, BPF_F_NO_PREALLOC);
    __uint(max_entries, 1);
    __type(key, __u32);
    __type(value, __u8);
} pids_to_adopt SEC(".maps");

/* With follow_cgroup, any task that appears in this cgroup is followed too. */
struct {
    __uint(type, BPF_MAP_TYPE_CGROUP_ARRAY);
    __uint(max_entries, 1);
    __type(key, __u32);
    __type(value, __u32);
} followed_cgroup SEC(".maps");

const volatile bool follow_cgroup;
__u32 iterator_job; /* enum iterator_job */

/* The state of the current task, or NULL if it is not followed. */
static __always_inline struct task_state *current_state(struct task_struct *task)
{
    struct task_state *state = state_of(task);

    if (!state && follow_cgroup && bpf_current_task_under_cgroup(&followed_cgroup, 0) == 1)
        return follow(task); /* it has just joined the cgroup */
    return state;
}

static __always_inline void count_call(__u32 rule, bool failed)
{
    struct call_count *count = bpf_map_lookup_elem(&counts, &rule);

    if (count) {
        count->calls++;
        count->errors += failed;
    }
}

/* -1 if the rule has no such operand. */
static __always_inline __u32 operand_fd(struct call_context *call, __u32 operand)
{
    __u8 where = rule_at(call->rule)->operands[operand].fd;

    return where != NOWHERE ? value_at(call, where) : -1;
}

/* Tells check_race() in other threads that this one is about to replace a descriptor or the working
 * directory. */
static __always_inline void begin_replace(struct call_context *call)
{
    if (call->shared)
        __sync_fetch_and_add(&changes_of(operand_fd(call, 0))->replacing, 1);
}

static __always_inline void end_replace(struct task_state *state, struct call_context *call)
{
    /* `race_check_since` is set if call->shared was when begin_replace() ran. */
    if (state->race_check_since) {
        struct fd_changes *changes = changes_of(operand_fd(call, 0));
        changes->replaced = bpf_ktime_get_ns();
        __sync_fetch_and_add(&changes->replacing, -1);
    }

    /* The change was this call's own, so check_race() must not take it for a race. */
    state->race_check_since = 0;
}

/* System call entry. */

/* Most calls need nothing on entry, and deciding that takes no map lookup. */
static __always_inline bool needs_entry(const struct rule *rule, struct task_struct *task)
{
    unsigned flags = action_flags(rule->action);

    if (rule->timed || flags & ACTS_ON_ENTRY)
        return true;
    return !(flags & IGNORES_RACES) && shares_descriptors(task);
}

/*
 * Does what will be impossible on return, because a file or the address space is gone, or there is no return.
 */
static __always_inline void act_on_entry(struct task_state *state, struct call_context *call,
                                         enum action action)
{
    switch (action) {
    case ACTION_CLOSE:
        report_close(state, call);
        break;
    case ACTION_REPLACE:
        begin_replace(call);
        report_close(state, call);
        break;
    case ACTION_EXEC:
        end_batches(state);
        report_peak_memory(state);
        break;
    case ACTION_EXIT:
        count_call(call->rule, false);
        end_batches(state);
        report_peak_memory(state);
        break;
    case ACTION_NO_RETURN:
        count_call(call->rule, false);
        break;
    default:
        break;
    }
}

SEC("tp_btf/sys_enter")
int BPF_PROG(on_enter, struct pt_regs *regs, long number)
{
    struct task_struct *task = bpf_get_current_task_btf();
    __u32 index = rule_index(task, number);
    const struct rule *rule = rule_at(index);
    if (!needs_entry(rule, task))
        return 0;

    struct task_state *state = current_state(task);
    if (!state)
        return 0;

    struct call_context *call = load_call(state, index, task, regs);
    state->race_check_since = call->shared ? bpf_ktime_get_ns() : 0;
    if (rule->timed)
        state->began = bpf_ktime_get_ns();

    act_on_entry(state, call, rule->action);

    /* check_race() will compare these with what the descriptors lead to on return. */
    if (call->shared) {
        state->file_at_entry[0] = (__u64)file_of(call, operand_fd(call, 0));
        state->file_at_entry[1] = (__u64)file_of(call, operand_fd(call, 1));
    }
    return 0;
}

/* System call return. */

static __always_inline bool is_error(long result)
{
    return (unsigned long)result >= (unsigned long)-MAX_ERRNO;
}

/*
 * The result of a 32-bit call is not sign-extended. Only an error must be: anything else may be an address.
 */
static __always_inline long extend_result(struct task_struct *task, long result)
{
    if (in_compat_syscall(task) && (__u32)result >= (__u32)-MAX_ERRNO)
        return (int)result;
    return result;
}

/*
 * No claim needs a failed lookup, so a flood of them must not crowd out the records that claims do need. In
 * another mount namespace one may stand for a sandbox's denial, and is as important as any other.
 */
static __always_inline bool skips_lookup(struct task_struct *task)
{
    if ((__u64)task->nsproxy->mnt_ns != recorder_mnt_ns ||
        bpf_ringbuf_query(&ring, BPF_RB_AVAIL_DATA) <= crowded_threshold)
        return false;

    __sync_fetch_and_add(&skipped_lookups, 1);
    return true;
}

/*
 * Deals with the most frequent calls without loading their arguments. Returns whether this was one of them.
 */
static __always_inline bool handle_quickly(struct task_state *state, __u32 index, struct task_struct *task,
                                           struct pt_regs *regs, long result)
{
    switch (rule_at(index)->action) {
    case ACTION_COUNT:
    case ACTION_CLOSE: /* on_enter has reported it */
        return true;
    case ACTION_LOOKUP:
        return !is_failed_lookup(result) || skips_lookup(task);
    case ACTION_TRANSFER:
        return try_fast_path(state, index, first_argument(regs), result);
    default:
        return false;
    }
}

static __always_inline bool fcntl_changes_descriptors(__u32 command)
{
    return command == F_DUPFD || command == F_DUPFD_CLOEXEC || command == F_SETFD;
}

/* Sends the records that the rule's action asks for. */
static __always_inline void act_on_return(struct task_state *state, struct call_context *call,
                                          const struct rule *rule, bool failed)
{
    switch (rule->action) {
    case ACTION_TRANSFER:
    case ACTION_MESSAGE:
    case ACTION_MESSAGES:
        report_transfers(state, call, rule);
        break;
    case ACTION_REPORT:
    case ACTION_LOOKUP:
        report_call(state, call);
        break;
    case ACTION_SUCCESS:
        if (!failed)
            report_call(state, call);
        break;
    case ACTION_EXEC:
        if (failed) /* on_exec reports one that succeeds */
            report_call(state, call);
        break;
    case ACTION_REPLACE:
        end_replace(state, call);
        if (!failed || rule->text) /* chdir has its path there */
            report_call(state, call);
        break;
    case ACTION_FCNTL:
        if (failed || !fcntl_changes_descriptors(call->values[ARG2]))
            break;
        if (call->shared) /* only report_call() checks for races */
            report_call(state, call);
        else
            report_fcntl(state, call);
        break;
    case ACTION_IOCTL:
        if (result_of(call) >= 0)
            report_ioctl(state, call);
        break;
    case ACTION_MEMORY:
    case ACTION_BRK:
    case ACTION_MMAP:
        if (!failed)
            report_memory(state, call);
        break;
    case ACTION_MPROTECT:
        if (!failed && mprotect_matters && call->values[ARG3] & PROT_WRITE)
            report_memory(state, call);
        break;
    case ACTION_SECCOMP:
        if (call->values[ARG2] & SECCOMP_FILTER_FLAG_NEW_LISTENER)
            fds_change_asynchronously = true;
        break;
    case ACTION_AIO_SUBMIT:
        if (!failed)
            report_aio_requests(state, call);
        break;
    case ACTION_AIO_REAP:
        if (result_of(call) > 0)
            report_aio_results(state, call);
        break;
    default:
        break;
    }
}

SEC("tp_btf/sys_exit")
int BPF_PROG(on_return, struct pt_regs *regs, long raw_result)
{
    struct task_struct *task = bpf_get_current_task_btf();
    struct task_state *state = current_state(task);
    if (!state)
        return 0;

    /* sigreturn has erased the call's number. on_enter has already counted it. */
    long number = syscall_number(regs);
    if (number == NO_SYSCALL)
        return 0;

    /* A new task begins by returning from a call that its parent made. */
    if (state->returning_from_fork) {
        state->returning_from_fork = false;
        return 0;
    }

    __u32 index = rule_index(task, number);
    long result = extend_result(task, raw_result);
    bool failed = is_error(result);
    count_call(index, failed);
    kill_after_violation();
    if (handle_quickly(state, index, task, regs, result))
        return 0;

    struct call_context *call = load_call(state, index, task, regs);
    call->values[FROM_RESULT] = result;
    if (rule_at(index)->action == ACTION_SOCKETCALL)
        unpack_socketcall(call);
    const struct rule *rule = rule_at(call->rule);

    /* User space needs the task's mount table before it can make sense of the call's paths. */
    if (!call->same_mounts && looks_up_path(rule))
        report_mounts_if_new(state, SCRATCH_RETURN);
    if (enforcing && rule_opens_file(rule) && !failed)
        kill_if_forbidden((__u64)file_of(call, result));

    act_on_return(state, call, rule, failed);
    state->race_check_since = 0;
    return 0;
}

/* This is a program of its own, which is loaded only with wants_prints, so that it costs nothing otherwise.
 */
SEC("tp_btf/sys_exit")
int BPF_PROG(on_print, struct pt_regs *regs, long raw_result)
{
    struct task_struct *task = bpf_get_current_task_btf();
    __u32 index = rule_index(task, syscall_number(regs));
    if (!rule_at(index)->prints)
        return 0;

    long result = extend_result(task, raw_result);
    struct task_state *state = current_state(task);
    if (!state || result <= 0)
        return 0;

    struct call_context *call = load_call(state, index, task, regs);
    if (is_print_fd(call->values[ARG1]))
        report_print(state, call, print_gaps_of(task, state), result);
    return 0;
}

/* Processes. */

/* Unlike sched_process_fork, this tracepoint also sees the worker threads of io_uring. */
SEC("tp_btf/task_newtask")
int BPF_PROG(on_new_task, struct task_struct *child, __u64 clone_flags)
{
    struct task_state *parent = current_state(bpf_get_current_task_btf());
    struct task_state *state = parent ? follow(child) : NULL;
    if (!state)
        return 0;

    state->returning_from_fork = true;
    state->mnt_ns = parent->mnt_ns;
    state->mnt_ns_event = parent->mnt_ns_event;
    if (clone_flags & CLONE_FILES)
        invalidate_fd_caches();

    end_batches(parent);
    if (!(clone_flags & CLONE_THREAD))
        report_fork(state, child, parent->pid, clone_flags);
    return 0;
}

SEC("tp_btf/sched_process_exec")
int BPF_PROG(on_exec, struct task_struct *task, int old_pid, struct linux_binprm *binprm)
{
    struct task_state *state = bpf_task_storage_get(&tasks, task, NULL, 0);
    if (!state)
        return 0;

    /* Whichever thread made the call is now the only one, and has the id of the process. */
    __u32 old_tid = state->tid;
    state->tid = state->pid;
    state->waits_for_exec = false;
    __builtin_memset(state->fd_cache, 0, sizeof(state->fd_cache));

    report_mounts_if_new(state, SCRATCH_EXEC);
    report_exec(state, task, binprm, old_tid);
    return 0;
}

SEC("tp_btf/sched_process_exit")
int BPF_PROG(on_exit, struct task_struct *task)
{
    struct task_state *state = state_of(task);
    if (!state)
        return 0;

    end_batches(state);
    report_exit(state, task);
    return 0;
}

SEC("tp_btf/signal_deliver")
int BPF_PROG(on_signal, int number, void *siginfo, void *sigaction)
{
    struct task_state *state = state_of(bpf_get_current_task_btf());
    if (!state)
        return 0;

    /* The signal may end the process. SIGCHLD does not, and it is frequent. */
    if (number != SIGCHLD)
        report_peak_memory(state);

    /*
     * The kernel sends SIGKILL to every thread of a process that exits. A real one shows in the wait status.
     */
    if (number == SIGKILL)
        return 0;

    report_signal(state, number, siginfo);
    if (is_crash(number, sigaction))
        report_crash(state, bpf_get_current_task_btf());
    return 0;
}

/* Iterators. The recorder runs them, so the current task is the recorder itself. */

static __always_inline void learn_recorder_context(struct task_struct *recorder)
{
    pid_level = recorder->thread_pid->level;
    if (recorder_root_dentry)
        return;

    uring_supported = bpf_core_type_exists(struct io_cmd_data);
    recorder_root_dentry = (__u64)BPF_CORE_READ(recorder, fs, root.dentry);
    recorder_root_mount = (__u64)CORE_CONTAINER_OF(BPF_CORE_READ(recorder, fs, root.mnt), struct mount, mnt);
    recorder_mnt_ns = (__u64)BPF_CORE_READ(recorder, nsproxy, mnt_ns);
    recorder_mnt_ns_event = BPF_CORE_READ(recorder, nsproxy, mnt_ns, event);
}

/* Runs for every task of the host, and does what iterator_job says. */
SEC("iter/task")
int visit_tasks(struct bpf_iter__task *context)
{
    struct task_struct *task = context->task;
    if (!task)
        return 0;

    struct task_state *state = bpf_task_storage_get(&tasks, task, NULL, 0);
    if (iterator_job == ITERATOR_FLUSH) {
        if (state)
            end_batches(state);
        if (state && wants_prints)
            report_print_gaps(state);
        return 0;
    }

    learn_recorder_context(bpf_get_current_task_btf());
    __u32 pid = process_id(task);
    if (state || !bpf_map_lookup_elem(&pids_to_adopt, &pid))
        return 0;

    state = follow(task);
    if (state)
        state->waits_for_exec = iterator_job == ITERATOR_ADOPT_AT_EXEC;
    return 0;
}

static __always_inline bool is_close_on_exec(struct task_struct *task, __u32 fd)
{
    const unsigned long *bitmap = BPF_CORE_READ(task, files, fdt, close_on_exec);
    __u64 word = 0;

    bpf_probe_read_kernel(&word, sizeof(word), &bitmap[fd / BITS_PER_LONG]);
    return (word >> (fd % BITS_PER_LONG)) & 1;
}

/* Runs for every open descriptor of the host, and reports those of the tasks that have just been adopted. */
SEC("iter/task_file")
int visit_files(struct bpf_iter__task_file *context)
{
    struct task_struct *task = context->task;
    struct file *file = context->file;
    if (!task || !file)
        return 0;

    struct task_state *state = bpf_task_storage_get(&tasks, task, NULL, 0);
    __u32 fd = context->fd;
    if (!state || (state->waits_for_exec && is_close_on_exec(task, fd)))
        return 0;

    struct scratch_buffer *scratch = begin_record(SCRATCH_ITERATOR, state, RECORD_INHERITED, NO_RULE);
    if (!scratch)
        return 0;

    scratch->record.result = fd;
    add_file(scratch, 1, untyped(file));
    if (!try_submit_scratch(scratch))
        count_lost(1, ALL_ASPECTS);
    return 0;
}
