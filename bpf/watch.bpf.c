// SPDX-License-Identifier: MIT OR GPL-2.0-only
/*
 * The whole-host tracers of ks-watch.
 *
 * No system call is hooked, because that would slow every process down. Time on a run queue and time blocked
 * come from the scheduler's tracepoints. The rest comes from the counters in task_struct: user space runs the
 * iterator report_threads once an interval, and on_exit reads them once more as a thread exits. Both report
 * the difference from thread_state.reported, so nothing is counted twice and short-lived threads are not
 * missed.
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

struct cgroup___id {
    struct kernfs_node *kn;
};

struct css_set {
    struct cgroup___id *dfl_cgrp;
};

struct task_struct___accounting {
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

struct bpf_iter__task___with_meta {
    struct bpf_iter_meta *meta;
    struct task_struct *task;
};

#pragma clang attribute pop

/* Gives access to the fields of task_struct that kernel.h does not declare. */
#define TASK(task) ((struct task_struct___accounting *)(task))

#define PF_KTHREAD 0x200000
#define TASK_RUNNING 0
#define TASK_UNINTERRUPTIBLE 2
#define TASK_NOLOAD 0x400
#define SCHED_IDLE 5
#define DEFAULT_PRIO 120
#define NSEC_PER_USEC 1000

struct thread_state {
    __u64 reported[TALLY_COUNT]; /* the totals that user space has been told of */
    __u64 waited, blocked, forks;
    __u64 runnable_since; /* 0 unless it is on a run queue */
    __u64 blocked_since;  /* 0 unless it is blocked */
    __s32 syscall;        /* in which it last blocked */
    bool exited;
};

struct {
    __uint(type, BPF_MAP_TYPE_TASK_STORAGE);
    __uint(map_flags, BPF_F_NO_PREALLOC);
    __type(key, int);
    __type(value, struct thread_state);
} threads SEC(".maps");

/* A struct thread_report for each thread that exits, and for each victim of the OOM killer. */
struct {
    __uint(type, BPF_MAP_TYPE_RINGBUF);
    __uint(max_entries, 2 << 20);
} exits SEC(".maps");

struct {
    __uint(type, BPF_MAP_TYPE_PERCPU_ARRAY);
    __uint(max_entries, 1);
    __type(key, __u32);
    __type(value, struct latency_histograms);
} histograms SEC(".maps");

/* When each block request was issued, by its address. LRU evicts those whose completion was missed. */
struct {
    __uint(type, BPF_MAP_TYPE_LRU_HASH);
    __uint(max_entries, 8192);
    __type(key, __u64);
    __type(value, __u64);
} block_requests SEC(".maps");

struct socket_state {
    __u32 pid;      /* that connected or listened; 0 if that was before we started */
    __u32 segs_out; /* at the last retransmission */
};

/* With BPF_F_CLONE, an accepted socket inherits the state of its listener. */
struct {
    __uint(type, BPF_MAP_TYPE_SK_STORAGE);
    __uint(map_flags, BPF_F_NO_PREALLOC | BPF_F_CLONE);
    __type(key, int);
    __type(value, struct socket_state);
} sockets SEC(".maps");

/* User space empties this every interval. */
struct {
    __uint(type, BPF_MAP_TYPE_HASH);
    __uint(max_entries, 2048);
    __type(key, __u32);
    __type(value, struct tcp_counters);
} tcp_by_pid SEC(".maps");

const volatile __u8 sleep_kinds[WATCHED_SYSCALLS]; /* of enum sleep_kind */
__u32 pid_level;                                   /* the depth of the watcher's pid namespace */
__u64 lost_exits;

static __always_inline __u32 pid_of(struct task_struct *task)
{
    return pid_at_level(BPF_CORE_READ(task, group_leader, thread_pid), pid_level);
}

/* 0 if `start` is not set. */
static __always_inline __u64 elapsed(__u64 start, __u64 now)
{
    return start && now > start ? now - start : 0;
}

__noinline int count_latency(__u32 kind, __u64 nanoseconds)
{
    __u32 zero = 0;
    __u64 rest = nanoseconds / NSEC_PER_USEC, log2 = 0;
    struct latency_histograms *all = bpf_map_lookup_elem(&histograms, &zero);

#pragma unroll
    for (int shift = 16; shift; shift /= 2) {
        if (rest >> shift) {
            rest >>= shift;
            log2 += shift;
        }
    }

    __u64 index = kind * LATENCY_BUCKETS + MIN(log2, LATENCY_BUCKETS - 1);
    barrier_var(index);
    if (all && index < LATENCY_KINDS * LATENCY_BUCKETS)
        ((__u64 *)all)[index]++;
    return 0;
}

/* The scheduler. */

/* The D state of ps(1). TASK_IDLE is uninterruptible too, but has TASK_NOLOAD. */
static __always_inline bool is_uninterruptible(struct task_struct *task)
{
    return (TASK(task)->__state & (TASK_UNINTERRUPTIBLE | TASK_NOLOAD)) == TASK_UNINTERRUPTIBLE;
}

/* Starts the clock if this sleep counts as being blocked. */
static __always_inline void begin_sleep(struct thread_state *thread, struct task_struct *task, __u64 now)
{
    if (TASK(task)->flags & PF_KTHREAD)
        return;

    int syscall = syscall_number((struct pt_regs *)bpf_task_pt_regs(task));
    __u64 index = (__u32)syscall;
    barrier_var(index);
    __u8 kind = index < WATCHED_SYSCALLS ? sleep_kinds[index] : SLEEP_BLOCKS_IF_UNINTERRUPTIBLE;

    if (kind == SLEEP_BLOCKS || (kind == SLEEP_BLOCKS_IF_UNINTERRUPTIBLE && is_uninterruptible(task))) {
        thread->blocked_since = now;
        thread->syscall = syscall;
    }
}

static __always_inline void end_sleep(struct thread_state *thread, __u64 now)
{
    __u64 blocked = elapsed(thread->blocked_since, now);

    thread->blocked_since = 0;
    thread->blocked += blocked;
    if (blocked)
        count_latency(LATENCY_SYSCALL, blocked);
}

static __always_inline void leave_run_queue(struct thread_state *thread, __u64 now)
{
    __u64 waited = elapsed(thread->runnable_since, now);

    thread->runnable_since = 0;
    thread->waited += waited;
    if (waited)
        count_latency(LATENCY_RUNQUEUE, waited);
}

SEC("tp_btf/sched_switch")
int BPF_PROG(on_switch, bool preempted, struct task_struct *previous, struct task_struct *next)
{
    __u64 now = bpf_ktime_get_ns();

    struct thread_state *outgoing = bpf_task_storage_get(&threads, previous, NULL, 0);
    if (outgoing) {
        if (preempted || TASK(previous)->__state == TASK_RUNNING)
            outgoing->runnable_since = now;
        else
            begin_sleep(outgoing, previous, now);
    }

    struct thread_state *incoming = bpf_task_storage_get(&threads, next, NULL, 0);
    if (incoming) {
        leave_run_queue(incoming, now);
        end_sleep(incoming, now);
    }
    return 0;
}

static __always_inline int handle_wakeup(struct task_struct *task)
{
    struct thread_state *thread = bpf_task_storage_get(&threads, task, NULL, 0);
    if (!thread)
        return 0;

    __u64 now = bpf_ktime_get_ns();
    end_sleep(thread, now);

    /* A task can be woken before it has left its CPU, and then it does not wait for one. */
    if (!BPF_CORE_READ_BITFIELD_PROBED(TASK(task), on_cpu))
        thread->runnable_since = now;
    return 0;
}

SEC("tp_btf/sched_wakeup")
int BPF_PROG(on_wakeup, struct task_struct *task)
{
    return handle_wakeup(task);
}

SEC("tp_btf/sched_wakeup_new")
int BPF_PROG(on_first_wakeup, struct task_struct *task)
{
    return handle_wakeup(task);
}

SEC("tp_btf/task_newtask")
int BPF_PROG(on_new_task, struct task_struct *child, __u64 clone_flags)
{
    struct thread_state *parent = bpf_task_storage_get(&threads, bpf_get_current_task_btf(), NULL, 0);
    if (parent && !(clone_flags & CLONE_THREAD))
        parent->forks++;

    bpf_task_storage_get(&threads, child, NULL, BPF_LOCAL_STORAGE_GET_F_CREATE);
    return 0;
}

/* Reports about threads. */

/* MAX(value, 0) without a branch. One for each counter makes more paths than the verifier of Linux 6.1
 * follows. */
static __always_inline __u64 clamp_to_zero(__s64 value)
{
    __s64 sign = value >> 63;

    barrier_var(sign);
    return value & ~sign;
}

/* Puts in `report` how far each counter has advanced since the last report. Returns whether any has. */
static __always_inline bool take_deltas(struct thread_state *thread, struct task_struct *task,
                                        struct thread_report *report)
{
    __u64 now = bpf_ktime_get_ns(), any = 0;
    __u64 *counters = report->tallies;

    report->stuck = elapsed(thread->blocked_since, now);
    report->call = thread->syscall;

    counters[TALLY_CPU] = TASK(task)->se.sum_exec_runtime;
    counters[TALLY_WAITED] = thread->waited + elapsed(thread->runnable_since, now);
    counters[TALLY_BLOCKED] = thread->blocked + report->stuck;
    counters[TALLY_SWITCHES] = TASK(task)->nvcsw + TASK(task)->nivcsw;
    counters[TALLY_FAULTS] = TASK(task)->maj_flt;
    counters[TALLY_MINOR] = task->min_flt;
    counters[TALLY_FORKS] = thread->forks;
    if (bpf_core_field_exists(TASK(task)->ioac.write_bytes)) {
        counters[TALLY_READ] = TASK(task)->ioac.read_bytes;
        counters[TALLY_WRITTEN] = TASK(task)->ioac.write_bytes;
        counters[TALLY_OFFERED] = TASK(task)->ioac.wchar;
    }

    /* A total can seem to have fallen while another CPU is halfway through end_sleep or leave_run_queue. */
#pragma unroll
    for (int i = 0; i < TALLY_COUNT; i++) {
        counters[i] = clamp_to_zero((__s64)(counters[i] - thread->reported[i]));
        thread->reported[i] += counters[i];
        any |= counters[i];
    }
    return any;
}

static __always_inline void undo_deltas(struct thread_state *thread, const struct thread_report *report)
{
#pragma unroll
    for (int i = 0; i < TALLY_COUNT; i++)
        thread->reported[i] -= report->tallies[i];
}

static __always_inline void describe_process(struct task_struct *task, struct thread_report *report)
{
    struct task_struct *leader = BPF_CORE_READ(task, group_leader);
    struct mm_struct *mm = BPF_CORE_READ(task, mm);

    report->pid = pid_of(task);
    report->ppid = pid_of(BPF_CORE_READ(task, real_parent));
    report->started = BPF_CORE_READ(TASK(leader), start_boottime);
    report->cgroup = BPF_CORE_READ(TASK(task), cgroups, dfl_cgrp, kn, id);
    report->resident = mm ? resident_pages(mm) : 0;
    report->fd_room = BPF_CORE_READ(task, files, fdt, max_fds);
    report->kernel = (BPF_CORE_READ(TASK(task), flags) & PF_KTHREAD) != 0;
    report->niced = BPF_CORE_READ(TASK(task), static_prio) > DEFAULT_PRIO ||
                    BPF_CORE_READ(TASK(task), policy) == SCHED_IDLE;
    BPF_CORE_READ_STR_INTO(&report->name, leader, comm);
}

static __always_inline void submit(struct thread_report *report)
{
    if (bpf_ringbuf_output(&exits, report, sizeof(*report), BPF_RB_NO_WAKEUP))
        __sync_fetch_and_add(&lost_exits, 1);
}

SEC("tp_btf/sched_process_exit")
int BPF_PROG(on_exit, struct task_struct *task)
{
    struct thread_state *thread = bpf_task_storage_get(&threads, task, NULL, 0);
    if (!thread)
        return 0;
    thread->exited = true;

    struct thread_report report;
    __builtin_memset(&report, 0, sizeof(report));
    take_deltas(thread, task, &report);
    describe_process(task, &report);
    report.last = is_last_thread(task);
    report.wait_status = wait_status_of(task);
    submit(&report);
    return 0;
}

/* Writes a struct thread_report for each thread that has done something since its last one. */
SEC("iter/task")
int report_threads(struct bpf_iter__task___with_meta *context)
{
    struct task_struct *task = context->task;
    if (!task)
        return 0;
    pid_level = bpf_get_current_task_btf()->thread_pid->level;

    struct thread_state *thread = bpf_task_storage_get(&threads, task, NULL, 0);
    bool first_seen = !thread;
    if (first_seen) {
        thread = bpf_task_storage_get(&threads, task, NULL, BPF_LOCAL_STORAGE_GET_F_CREATE);
        if (!thread)
            return 0;
        if (TASK(task)->__state != TASK_RUNNING)
            begin_sleep(thread, task, bpf_ktime_get_ns());
    }
    if (thread->exited)
        return 0;

    /* The first reading is only a baseline: what the thread did before it belongs to no interval. */
    struct thread_report report;
    __builtin_memset(&report, 0, sizeof(report));
    if (!take_deltas(thread, task, &report) || first_seen)
        return 0;
    describe_process(task, &report);

    /* When the seq_file's buffer is full, the kernel runs this again for the same thread. */
    if (bpf_seq_write(context->meta->seq, &report, sizeof(report)))
        undo_deltas(thread, &report);
    return 0;
}

/* `victim` is a task_struct from Linux 6.9. Before that it is a pid in the initial pid namespace. */
SEC("raw_tp/mark_victim")
int BPF_PROG(on_oom_victim, __u64 victim)
{
    struct thread_report report;
    bool is_pointer = victim >> 32;

    __builtin_memset(&report, 0, sizeof(report));
    if (is_pointer)
        describe_process((void *)victim, &report);
    else if (pid_level == 0)
        report.pid = victim;

    report.oom_victim = true;
    report.oom_trigger = pid_of(current_task());
    submit(&report);
    return 0;
}

/* Block devices. */

SEC("raw_tp/block_rq_issue")
int BPF_PROG(on_block_issue, __u64 request)
{
    __u64 now = bpf_ktime_get_ns();

    bpf_map_update_elem(&block_requests, &request, &now, BPF_ANY);
    return 0;
}

SEC("raw_tp/block_rq_complete")
int BPF_PROG(on_block_complete, __u64 request)
{
    __u64 *issued = bpf_map_lookup_elem(&block_requests, &request);

    if (issued) {
        count_latency(LATENCY_BLOCK_IO, elapsed(*issued, bpf_ktime_get_ns()));
        bpf_map_delete_elem(&block_requests, &request);
    }
    return 0;
}

/* TCP. */

/* NULL if the map is full. */
static __always_inline struct tcp_counters *tcp_counters_of(__u32 pid)
{
    struct tcp_counters zeros = {0};

    bpf_map_update_elem(&tcp_by_pid, &pid, &zeros, BPF_NOEXIST);
    return bpf_map_lookup_elem(&tcp_by_pid, &pid);
}

SEC("tp_btf/inet_sock_set_state")
int BPF_PROG(on_tcp_state, struct sock *sock, int old_state, int new_state)
{
    bool connects = old_state == BPF_TCP_CLOSE && new_state == BPF_TCP_SYN_SENT;
    bool listens = old_state == BPF_TCP_CLOSE && new_state == BPF_TCP_LISTEN;
    /* connect() enters SYN_SENT before it picks a local port, so one that goes back without a port found
     * none. */
    bool no_port = old_state == BPF_TCP_SYN_SENT && new_state == BPF_TCP_CLOSE &&
                   !BPF_CORE_READ((struct inet_sock *)untyped(sock), inet_sport);
    if (!connects && !listens && !no_port)
        return 0;

    __u32 pid = pid_of(current_task());
    struct socket_state *state = bpf_sk_storage_get(&sockets, sock, NULL, BPF_SK_STORAGE_GET_F_CREATE);
    if (state)
        state->pid = pid;

    struct tcp_counters *counters = listens ? NULL : tcp_counters_of(pid);
    if (counters)
        __sync_fetch_and_add(no_port ? &counters->no_port : &counters->connects, 1);
    return 0;
}

SEC("tp_btf/tcp_retransmit_skb")
int BPF_PROG(on_retransmit, struct sock *sock)
{
    __u32 segs_out = BPF_CORE_READ((struct tcp_sock *)untyped(sock), segs_out);
    struct socket_state unowned = {.pid = 0, .segs_out = segs_out};
    struct socket_state *state = bpf_sk_storage_get(&sockets, sock, &unowned, BPF_SK_STORAGE_GET_F_CREATE);
    struct tcp_counters *counters = state ? tcp_counters_of(state->pid) : NULL;
    if (!counters)
        return 0;

    __sync_fetch_and_add(&counters->retransmits, 1);
    __sync_fetch_and_add(&counters->segments, segs_out - state->segs_out);
    state->segs_out = segs_out;

    counters->family = sock->__sk_common.skc_family;
    counters->port = __builtin_bswap16(sock->__sk_common.skc_dport);
    if (counters->family == AF_INET)
        bpf_core_read(counters->peer, IPV4_ADDRESS_SIZE, &sock->__sk_common.skc_daddr);
    else if (bpf_core_field_exists(sock->__sk_common.skc_v6_daddr))
        bpf_core_read(counters->peer, IPV6_ADDRESS_SIZE, &sock->__sk_common.skc_v6_daddr);
    return 0;
}
