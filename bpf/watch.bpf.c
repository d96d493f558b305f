// SPDX-License-Identifier: MIT OR GPL-2.0-only
/*
 * Whole-host tracers. No system call is hooked: waits come from the scheduler, and the rest from the counters
 * that the kernel keeps for each thread, read by an iterator every interval and once more as the thread ends.
 */
#include "watch.h"
#include "kernel.h"

char LICENSE[] SEC("license") = "Dual MIT/GPL";

#pragma clang attribute push(__attribute__((preserve_access_index)), apply_to = record)

struct sched_entity {
    __u64 sum_exec_runtime;
};

struct task_io_accounting {
    __u64 wchar, read_bytes, write_bytes;
};

struct kernfs_node {
    __u64 id;
};

struct cgroup {
    struct kernfs_node *kn;
};

struct css_set {
    struct cgroup *dfl_cgrp;
};

struct task_struct___counted {
    unsigned int __state, flags;
    int on_cpu, static_prio;
    unsigned policy;
    struct sched_entity se;
    unsigned long nvcsw, nivcsw, maj_flt;
    __u64 start_boottime;
    struct task_io_accounting ioac;
    struct css_set *cgroups;
};

struct inet_sock {
    __u16 inet_sport;
};

struct tcp_sock {
    __u32 segs_out;
};

struct bpf_iter_meta {
    struct seq_file *seq;
};

struct bpf_iter__task___writing {
    struct bpf_iter_meta *meta;
    struct task_struct *task;
};

#pragma clang attribute pop

#define COUNTED(task) ((struct task_struct___counted *)(task))
#define KERNEL_THREAD 0x200000
#define UNINTERRUPTIBLE 2
#define NO_LOAD 0x400
#define IDLE_POLICY 5
#define USUAL_PRIORITY 120

struct thread {
    __u64 reported[TALLY_COUNT];
    __u64 waited, blocked, forks, runnable_since, blocked_since;
    __s32 call;
    bool ended;
};

struct {
    __uint(type, BPF_MAP_TYPE_TASK_STORAGE);
    __uint(map_flags, BPF_F_NO_PREALLOC);
    __type(key, int);
    __type(value, struct thread);
} threads SEC(".maps");

struct {
    __uint(type, BPF_MAP_TYPE_RINGBUF);
    __uint(max_entries, 1 << 21);
} ends SEC(".maps");

struct {
    __uint(type, BPF_MAP_TYPE_PERCPU_ARRAY);
    __uint(max_entries, 1);
    __type(key, __u32);
    __type(value, struct histograms);
} histograms SEC(".maps");

/* When each request was issued. One whose completion is missed is pushed out in time. */
struct {
    __uint(type, BPF_MAP_TYPE_LRU_HASH);
    __uint(max_entries, 8192);
    __type(key, __u64);
    __type(value, __u64);
} requests SEC(".maps");

struct connection {
    __u32 pid, segments;
};

/* An accepted socket inherits its listener's. */
struct {
    __uint(type, BPF_MAP_TYPE_SK_STORAGE);
    __uint(map_flags, BPF_F_NO_PREALLOC | BPF_F_CLONE);
    __type(key, int);
    __type(value, struct connection);
} connections SEC(".maps");

struct {
    __uint(type, BPF_MAP_TYPE_HASH);
    __uint(max_entries, 2048);
    __type(key, __u32);
    __type(value, struct network_tallies);
} network SEC(".maps");

const volatile __u8 sleep_kinds[WATCHED_CALLS];
__u32 pid_level;
__u64 lost_ends;

static __always_inline __u32 pid_of(struct task_struct *task)
{
    return pid_at_level(BPF_CORE_READ(task, group_leader, thread_pid), pid_level);
}

__noinline int count_wait(__u32 which, __u64 nanoseconds)
{
    __u32 first = 0;
    __u64 rest = nanoseconds / 1000, bucket = 0;
    struct histograms *all = bpf_map_lookup_elem(&histograms, &first);
#pragma unroll
    for (int shift = 16; shift; shift /= 2)
        if (rest >> shift)
            rest >>= shift, bucket += shift;
    __u64 index = which * BUCKET_COUNT + (bucket < BUCKET_COUNT ? bucket : BUCKET_COUNT - 1);
    barrier_var(index);
    if (all && index < HISTOGRAM_COUNT * BUCKET_COUNT)
        ((__u64 *)all)[index]++;
    return 0;
}

static __always_inline __u64 since(__u64 start, __u64 now)
{
    return start && now > start ? now - start : 0;
}

static __always_inline int current_call(struct task_struct *task)
{
    struct pt_regs *regs = (void *)bpf_task_pt_regs(task);
#ifdef __TARGET_ARCH_x86
    return (int)regs->orig_ax;
#else
    return regs->syscallno;
#endif
}

static __always_inline void note_sleep(struct thread *thread, struct task_struct *task, __u64 now)
{
    if (COUNTED(task)->flags & KERNEL_THREAD)
        return;
    int call = current_call(task);
    __u64 index = (__u32)call;
    barrier_var(index);
    __u8 kind = index < WATCHED_CALLS ? sleep_kinds[index] : SLEEP_BY_STATE;
    if (kind == SLEEP_BLOCKS || (kind == SLEEP_BY_STATE &&
                                 (COUNTED(task)->__state & (UNINTERRUPTIBLE | NO_LOAD)) == UNINTERRUPTIBLE)) {
        thread->blocked_since = now;
        thread->call = call;
    }
}

static __always_inline void end_block(struct thread *thread, __u64 now)
{
    __u64 blocked = since(thread->blocked_since, now);
    thread->blocked_since = 0;
    thread->blocked += blocked;
    if (blocked)
        count_wait(HISTOGRAM_SYSCALL, blocked);
}

SEC("tp_btf/sched_switch")
int BPF_PROG(on_switch, bool preempted, struct task_struct *previous, struct task_struct *next)
{
    __u64 now = bpf_ktime_get_ns();
    struct thread *thread = bpf_task_storage_get(&threads, previous, NULL, 0);
    if (thread && (preempted || !COUNTED(previous)->__state))
        thread->runnable_since = now;
    else if (thread)
        note_sleep(thread, previous, now);
    if (!(thread = bpf_task_storage_get(&threads, next, NULL, 0)))
        return 0;
    __u64 waited = since(thread->runnable_since, now);
    thread->runnable_since = 0;
    thread->waited += waited;
    if (waited)
        count_wait(HISTOGRAM_RUNQUEUE, waited);
    end_block(thread, now);
    return 0;
}

static __always_inline int wake(struct task_struct *task)
{
    struct thread *thread = bpf_task_storage_get(&threads, task, NULL, 0);
    if (!thread)
        return 0;
    __u64 now = bpf_ktime_get_ns();
    end_block(thread, now);
    if (!BPF_CORE_READ_BITFIELD_PROBED(COUNTED(task), on_cpu)) /* it may be woken before it has slept */
        thread->runnable_since = now;
    return 0;
}

SEC("tp_btf/sched_wakeup")
int BPF_PROG(on_wakeup, struct task_struct *task)
{
    return wake(task);
}

SEC("tp_btf/sched_wakeup_new")
int BPF_PROG(on_first_wakeup, struct task_struct *task)
{
    return wake(task);
}

SEC("tp_btf/task_newtask")
int BPF_PROG(on_new_task, struct task_struct *child, __u64 flags)
{
    struct thread *parent = bpf_task_storage_get(&threads, bpf_get_current_task_btf(), NULL, 0);
    if (parent && !(flags & CLONE_THREAD))
        parent->forks++;
    bpf_task_storage_get(&threads, child, NULL, BPF_LOCAL_STORAGE_GET_F_CREATE);
    return 0;
}

/* Returns whether there is anything to say. */
static __always_inline bool take_tallies(struct thread *thread, struct task_struct *task,
                                         struct thread_report *report)
{
    __u64 now = bpf_ktime_get_ns(), *totals = report->tallies, any = 0;
    report->stuck = since(thread->blocked_since, now);
    report->call = thread->call;
    totals[TALLY_CPU] = COUNTED(task)->se.sum_exec_runtime;
    totals[TALLY_WAITED] = thread->waited + since(thread->runnable_since, now);
    totals[TALLY_BLOCKED] = thread->blocked + report->stuck;
    totals[TALLY_SWITCHES] = COUNTED(task)->nvcsw + COUNTED(task)->nivcsw;
    totals[TALLY_FAULTS] = COUNTED(task)->maj_flt;
    totals[TALLY_MINOR] = task->min_flt;
    totals[TALLY_FORKS] = thread->forks;
    if (bpf_core_field_exists(COUNTED(task)->ioac.write_bytes)) {
        totals[TALLY_READ] = COUNTED(task)->ioac.read_bytes;
        totals[TALLY_WRITTEN] = COUNTED(task)->ioac.write_bytes;
        totals[TALLY_OFFERED] = COUNTED(task)->ioac.wchar;
    }
#pragma unroll
    for (int i = 0; i < TALLY_COUNT; i++) {
        __s64 more = (__s64)(totals[i] - thread->reported[i]), negative = more >> 63;
        barrier_var(
            negative); /* ten branches here are more paths than the verifier of Linux 6.1 will follow */
        totals[i] = more & ~negative; /* another CPU may be halfway through ending a wait */
        thread->reported[i] += totals[i];
        any |= totals[i];
    }
    return any;
}

static __always_inline void describe(struct task_struct *task, struct thread_report *report)
{
    struct task_struct *leader = BPF_CORE_READ(task, group_leader);
    struct mm_struct *mm = BPF_CORE_READ(task, mm);
    report->pid = pid_of(task);
    report->ppid = pid_of(BPF_CORE_READ(task, real_parent));
    report->started = BPF_CORE_READ(COUNTED(leader), start_boottime);
    report->cgroup = BPF_CORE_READ(COUNTED(task), cgroups, dfl_cgrp, kn, id);
    report->resident = mm ? resident_pages(mm) : 0;
    report->fd_room = BPF_CORE_READ(task, files, fdt, max_fds);
    report->kernel = (BPF_CORE_READ(COUNTED(task), flags) & KERNEL_THREAD) != 0;
    report->niced = BPF_CORE_READ(COUNTED(task), static_prio) > USUAL_PRIORITY ||
                    BPF_CORE_READ(COUNTED(task), policy) == IDLE_POLICY;
    BPF_CORE_READ_STR_INTO(&report->name, leader, comm);
}

static __always_inline void submit(struct thread_report *report)
{
    if (bpf_ringbuf_output(&ends, report, sizeof(*report), BPF_RB_NO_WAKEUP))
        __sync_fetch_and_add(&lost_ends, 1);
}

SEC("tp_btf/sched_process_exit")
int BPF_PROG(on_exit, struct task_struct *task)
{
    struct thread *thread = bpf_task_storage_get(&threads, task, NULL, 0);
    struct thread_report report;
    if (!thread)
        return 0;
    __builtin_memset(&report, 0, sizeof(report));
    thread->ended = true;
    take_tallies(thread, task, &report);
    describe(task, &report);
    struct signal_struct *group = task->signal;
    report.last = !group->live.counter;
    report.wait_status = task->group_leader->exit_code;
    if (group->flags & SIGNAL_GROUP_EXIT)
        report.wait_status = group->group_exit_code;
    submit(&report);
    return 0;
}

/* What a thread did before it was first seen is nobody's load. */
SEC("iter/task")
int sweep(struct bpf_iter__task___writing *context)
{
    struct task_struct *task = context->task;
    struct thread_report report;
    if (!task)
        return 0;
    pid_level = bpf_get_current_task_btf()->thread_pid->level;
    struct thread *thread = bpf_task_storage_get(&threads, task, NULL, 0);
    bool known = thread;
    if (!known && (thread = bpf_task_storage_get(&threads, task, NULL, BPF_LOCAL_STORAGE_GET_F_CREATE)) &&
        COUNTED(task)->__state)
        note_sleep(thread, task, bpf_ktime_get_ns());
    __builtin_memset(&report, 0, sizeof(report));
    if (!thread || thread->ended || !take_tallies(thread, task, &report) || !known)
        return 0;
    describe(task, &report);
    /* When the buffer is full the kernel runs this again for the same thread, so the figures must be owed
     * again. */
    if (bpf_seq_write(context->meta->seq, &report, sizeof(report)))
#pragma unroll
        for (int i = 0; i < TALLY_COUNT; i++)
            thread->reported[i] -= report.tallies[i];
    return 0;
}

/* Before Linux 6.9 it is given the victim's id in the first namespace, and not the victim. */
SEC("raw_tp/mark_victim")
int BPF_PROG(on_victim, __u64 victim)
{
    struct thread_report report;
    __builtin_memset(&report, 0, sizeof(report));
    if (victim >> 32)
        describe((void *)victim, &report);
    else if (!pid_level)
        report.pid = victim;
    report.victim = true;
    report.wait_status = pid_of((void *)bpf_get_current_task());
    submit(&report);
    return 0;
}

SEC("raw_tp/block_rq_issue")
int BPF_PROG(on_issue, __u64 request)
{
    __u64 now = bpf_ktime_get_ns();
    bpf_map_update_elem(&requests, &request, &now, BPF_ANY);
    return 0;
}

SEC("raw_tp/block_rq_complete")
int BPF_PROG(on_completion, __u64 request)
{
    __u64 *issued = bpf_map_lookup_elem(&requests, &request);
    if (issued) {
        count_wait(HISTOGRAM_BLOCK, since(*issued, bpf_ktime_get_ns()));
        bpf_map_delete_elem(&requests, &request);
    }
    return 0;
}

static __always_inline struct network_tallies *tallies_of(__u32 pid)
{
    struct network_tallies none = {0};
    bpf_map_update_elem(&network, &pid, &none, BPF_NOEXIST);
    return bpf_map_lookup_elem(&network, &pid);
}

SEC("tp_btf/inet_sock_set_state")
int BPF_PROG(on_tcp_state, struct sock *sock, int old_state, int new_state)
{
    bool begins =
        old_state == BPF_TCP_CLOSE && (new_state == BPF_TCP_SYN_SENT || new_state == BPF_TCP_LISTEN);
    /* A connect gets its port only after its state has changed, so one that ends without a port found none.
     */
    bool no_port = old_state == BPF_TCP_SYN_SENT && new_state == BPF_TCP_CLOSE &&
                   !BPF_CORE_READ((struct inet_sock *)untyped(sock), inet_sport);
    if (!begins && !no_port)
        return 0;
    __u32 pid = pid_of((void *)bpf_get_current_task());
    struct connection *connection = bpf_sk_storage_get(&connections, sock, NULL, BPF_SK_STORAGE_GET_F_CREATE);
    struct network_tallies *tallies = new_state == BPF_TCP_LISTEN ? NULL : tallies_of(pid);
    if (connection)
        connection->pid = pid;
    if (tallies)
        __sync_fetch_and_add(no_port ? &tallies->no_port : &tallies->connects, 1);
    return 0;
}

SEC("tp_btf/tcp_retransmit_skb")
int BPF_PROG(on_retransmit, struct sock *sock)
{
    __u32 sent = BPF_CORE_READ((struct tcp_sock *)untyped(sock), segs_out);
    struct connection unowned = {0, sent};
    struct connection *connection =
        bpf_sk_storage_get(&connections, sock, &unowned, BPF_SK_STORAGE_GET_F_CREATE);
    struct network_tallies *tallies = connection ? tallies_of(connection->pid) : NULL;
    if (!tallies)
        return 0;
    __sync_fetch_and_add(&tallies->retransmits, 1);
    __sync_fetch_and_add(&tallies->segments, sent - connection->segments);
    connection->segments = sent;
    tallies->family = sock->__sk_common.skc_family;
    tallies->port = __builtin_bswap16(sock->__sk_common.skc_dport);
    if (tallies->family == AF_INET)
        bpf_core_read(tallies->peer, 4, &sock->__sk_common.skc_daddr);
    else if (bpf_core_field_exists(sock->__sk_common.skc_v6_daddr))
        bpf_core_read(tallies->peer, 16, &sock->__sk_common.skc_v6_daddr);
    return 0;
}
