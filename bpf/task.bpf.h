/* SPDX-License-Identifier: MIT OR GPL-2.0-only */
/* Which tasks are followed, and how their records reach the recorder. */
#pragma once

#include "describe.bpf.h"

struct call {
    __u64 values[FROM_RESULT + 1]; /* indexed as the rules do */
    __u64 fds;                     /* the descriptor table */
    __u32 fd_count, rule;
    bool compat, shared;
    bool at_home; /* it has the recorder's root and mounts */
};

struct transfer {
    __u64 bytes, address, address_size; /* the address of a datagram's destination, if the call gave one */
    __u64 file, offset;
    __u32 operand, error;
};

struct memo {
    __u64 file;
    __u32 stamp;
    __u16 mode, fd;
};

struct run {
    __u64 file, inode, next_offset, started, jiffy;
    __u32 rule, fd;
    bool settled; /* only its own thread can change what the descriptor leads to, and that ends the run */
    bool seekable;
    struct run_totals totals;
};

/* A task is in scope if it has this. It is inherited at task_newtask, so leaving the cgroup does not shed it.
 */
struct task_state {
    __u32 pid, tid;
    __u8 held, newborn, open_runs;
    __u8 names;                   /* how many of its paths the current call has reported */
    __u8 spoiled;                 /* a part of the record that comes next was lost */
    __u64 mounts, mounts_version; /* the table that the recorder was last told of */
    __u64 entered;                /* when the current call began, if other threads share the descriptors */
    __u64 began;                  /* the same for a call whose rule is timed */
    __u64 file_at_entry[2];
    struct run runs[RUN_SLOTS];
    struct memo memos[MEMO_SLOTS]; /* by descriptor */
    /* The current ones, for which the stack has no room. */
    struct call call;
    struct transfer transfer;
};

struct {
    __uint(type, BPF_MAP_TYPE_TASK_STORAGE);
    __uint(map_flags, BPF_F_NO_PREALLOC);
    __type(key, int);
    __type(value, struct task_state);
} tasks SEC(".maps");

struct {
    __uint(type, BPF_MAP_TYPE_RINGBUF);
} ring SEC(".maps");

/* One for each program, since one may interrupt another on a CPU. */
enum {
    DRAFT_ENTER,
    DRAFT_EXIT,
    DRAFT_EXEC,
    DRAFT_SIGNAL,
    DRAFT_NAME,
    DRAFT_SUBMIT,
    DRAFT_COMPLETE,
    DRAFT_SWEEP,
    DRAFT_COUNT
};

struct {
    __uint(type, BPF_MAP_TYPE_PERCPU_ARRAY);
    __uint(max_entries, DRAFT_COUNT);
    __type(key, __u32);
    __type(value, struct draft);
} drafts SEC(".maps");

const volatile struct rule rules[RULE_COUNT];
const volatile __u64 wake_threshold;

/* Goes up whenever a file's name, a socket's peer or a table of descriptors may have changed. */
__u32 memo_version;

__u64 lost_records;
__u8 lost_aspects[256]; /* indexed by a set of aspects, so that marking one needs no atomic */

#define ALL_ASPECTS 0xff

static __always_inline const struct rule *rule_at(__u64 index)
{
    barrier_var(index);
    const struct rule *rule = (const struct rule *)&rules[index < RULE_COUNT ? index : UNKNOWN_RULE];
    /* The loader fills the table. Without its volatile, a compiler that can see it may take it for all zeros.
     */
    barrier_var(rule);
    return rule;
}

static __always_inline void count_lost(__u64 count, __u8 aspects)
{
    __sync_fetch_and_add(&lost_records, count);
    lost_aspects[aspects] = 1;
}

/* Waking the recorder costs more than the record does, so it polls, and is woken only when the ring fills. */
static __always_inline bool try_submit(void *record, __u64 size)
{
    /* A program is opened as soon as it starts, so that it can still be symbolised if it crashes and is
     * removed. */
    bool filling = bpf_ringbuf_query(&ring, BPF_RB_AVAIL_DATA) >= wake_threshold ||
                   ((struct record *)record)->kind == RECORD_EXEC;
    return bpf_ringbuf_output(&ring, record, size, filling ? BPF_RB_FORCE_WAKEUP : BPF_RB_NO_WAKEUP) == 0;
}

static __always_inline void submit(struct record *record, __u8 aspects)
{
    if (!try_submit(record, sizeof(*record)))
        count_lost(1, aspects);
}

static __always_inline void begin_record(struct record *record, __u32 pid, __u32 tid, __u16 kind, __u16 rule)
{
    __builtin_memset(record, 0, sizeof(*record)); /* an initialiser would clear it two bytes at a time */
    record->time = bpf_ktime_get_ns();
    record->pid = pid;
    record->tid = tid;
    record->kind = kind;
    record->rule = rule;
}

static __always_inline struct record new_record(const struct task_state *state, __u16 kind, __u16 rule)
{
    struct record record;
    begin_record(&record, state->pid, state->tid, kind, rule);
    return record;
}

static __always_inline struct draft *start_draft_of(__u32 which, __u32 pid, __u32 tid, __u16 kind, __u16 rule)
{
    struct draft *draft = bpf_map_lookup_elem(&drafts, &which);
    if (draft) {
        begin_record(&draft->record, pid, tid, kind, rule);
        draft->used = sizeof(struct record);
    }
    return draft;
}

static __always_inline struct draft *start_draft(__u32 which, const struct task_state *state, __u16 kind,
                                                 __u16 rule)
{
    return start_draft_of(which, state->pid, state->tid, kind, rule);
}

static __always_inline bool try_submit_draft(struct draft *draft)
{
    __u64 size = draft->used;
    barrier_var(size);
    return size <= DRAFT_SIZE && try_submit(draft->bytes, size);
}

/* For a record that only prepares the next one, and so is no event of its own. */
static __always_inline bool submit_piece(struct task_state *state, struct draft *draft)
{
    state->spoiled |= !try_submit_draft(draft);
    return !state->spoiled;
}

static __always_inline bool submit_draft(struct task_state *state, struct draft *draft, __u8 aspects)
{
    bool sent = !state->spoiled && try_submit_draft(draft);
    state->spoiled = state->names = 0;
    if (!sent) {
        count_lost(1, aspects);
        __sync_fetch_and_add(&memo_version, 1); /* the recorder may have missed one */
    }
    return sent;
}

/* Reports what a run has summed since its last record. */
__noinline int flush_run(struct task_state *state, __u32 slot)
{
    if (!state)
        return 0;
    struct run *run = &state->runs[slot % RUN_SLOTS];
    if (run->totals.calls) {
        struct record record = new_record(state, RECORD_RUN_MORE, run->rule);
        record.run = run->totals;
        if (!try_submit(&record, sizeof(record)))
            count_lost(run->totals.calls, rule_at(run->rule)->aspects);
        run->totals.bytes = run->totals.calls = run->totals.seeks = 0;
    }
    return 0;
}

/* Ends the thread's runs, so that they are in order with what it does next. */
__noinline int end_runs(struct task_state *state)
{
    if (!state || !state->open_runs)
        return 0;
    for (__u32 slot = 0; slot < RUN_SLOTS; slot++) {
        struct run *run = &state->runs[slot];
        if (run->totals.calls)
            flush_run(state, slot);
        run->file = run->settled = 0;
    }
    state->open_runs = 0;
    return 0;
}

static __always_inline struct task_state *follow(struct task_struct *task)
{
    struct task_state *state = bpf_task_storage_get(&tasks, task, NULL, BPF_LOCAL_STORAGE_GET_F_CREATE);
    if (!state) {
        count_lost(1, ALL_ASPECTS);
        return NULL;
    }
    state->tid = pid_at_level(task->thread_pid, pid_level);
    state->pid = pid_at_level(task->group_leader->thread_pid, pid_level);
    return state;
}

/* NULL unless the task is in scope and has been let go. */
static __always_inline struct task_state *state_of(struct task_struct *task)
{
    struct task_state *state = bpf_task_storage_get(&tasks, task, NULL, 0);
    return state && !state->held ? state : NULL;
}

/* Taken whenever an address space may be about to go: by the time of the exit tracepoint it can be gone. */
__noinline int report_peak(struct task_state *state)
{
    struct task_struct *task = (void *)bpf_get_current_task();
    struct mm_struct *mm = BPF_CORE_READ(task, mm);
    if (!state || !mm)
        return 0;
    struct record record = new_record(state, RECORD_PEAK, 0);
    __u32 now = resident_pages(mm), before = BPF_CORE_READ(mm, hiwater_rss);
    record.resident = now > before ? now : before;
    record.faults = BPF_CORE_READ(task, min_flt) + BPF_CORE_READ(task, signal, min_flt);
    submit(&record, RECORD_ASPECT_MEMORY);
    return 0;
}
