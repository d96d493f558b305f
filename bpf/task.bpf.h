/* SPDX-License-Identifier: MIT OR GPL-2.0-only */
/* Which tasks are followed, and how their records reach the recorder. */
#pragma once

#include "describe.bpf.h"

struct run {
    __u64 file, inode, next_offset, started;
    __u32 rule, fd;
    struct run_totals totals;
};

/* A task is in scope if it has this. It is inherited at task_newtask, so leaving the cgroup does not shed it.
 */
struct task_state {
    __u32 pid, tid;
    __u8 held, newborn, open_runs;
    __u64 entered; /* when the current call began, if other threads share the descriptors */
    __u64 file_at_entry[2];
    struct run runs[RUN_SLOTS];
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

__u64 lost_records;
__u8 lost_aspects[256]; /* indexed by a set of aspects, so that marking one needs no atomic */

#define ALL_ASPECTS 0xff

static __always_inline const struct rule *rule_at(__u64 index)
{
    barrier_var(index);
    return (const struct rule *)&rules[index < RULE_COUNT ? index : UNKNOWN_RULE];
}

static __always_inline void count_lost(__u8 aspects)
{
    __sync_fetch_and_add(&lost_records, 1);
    lost_aspects[aspects] = 1;
}

/* Waking the recorder costs more than the record does, so it polls, and is woken only when the ring fills. */
static __always_inline bool submit(void *record, __u64 size, __u8 aspects)
{
    /* A program is opened as soon as it starts, so that it can still be symbolised if it crashes and is
     * removed. */
    bool filling = bpf_ringbuf_query(&ring, BPF_RB_AVAIL_DATA) >= wake_threshold ||
                   ((struct record *)record)->kind == RECORD_EXEC;
    if (bpf_ringbuf_output(&ring, record, size, filling ? BPF_RB_FORCE_WAKEUP : BPF_RB_NO_WAKEUP) == 0)
        return true;
    count_lost(aspects);
    return false;
}

static __always_inline struct record new_record(const struct task_state *state, __u16 kind, __u16 rule)
{
    struct record record;
    __builtin_memset(&record, 0, sizeof(record)); /* an initialiser would clear it two bytes at a time */
    record.time = bpf_ktime_get_ns();
    record.pid = state->pid;
    record.tid = state->tid;
    record.kind = kind;
    record.rule = rule;
    return record;
}

static __always_inline struct draft *start_draft(__u32 which, const struct task_state *state, __u16 kind,
                                                 __u16 rule)
{
    struct draft *draft = bpf_map_lookup_elem(&drafts, &which);
    if (draft) {
        draft->record = new_record(state, kind, rule);
        draft->used = sizeof(struct record);
    }
    return draft;
}

static __always_inline bool submit_draft(struct draft *draft, __u8 aspects)
{
    __u64 size = draft->used;
    barrier_var(size);
    return size <= DRAFT_SIZE && submit(draft->bytes, size, aspects);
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
        submit(&record, sizeof(record), rule_at(run->rule)->aspects);
        run->totals.bytes = run->totals.calls = run->totals.seeks = 0;
    }
    return 0;
}

/* Ends the thread's runs, so that they are in order with what it does next. */
__noinline int end_runs(struct task_state *state)
{
    for (__u32 slot = 0; state && state->open_runs && slot < RUN_SLOTS; slot++) {
        flush_run(state, slot);
        state->runs[slot].file = 0;
    }
    if (state)
        state->open_runs = 0;
    return 0;
}

static __always_inline struct task_state *follow(struct task_struct *task)
{
    struct task_state *state = bpf_task_storage_get(&tasks, task, NULL, BPF_LOCAL_STORAGE_GET_F_CREATE);
    if (!state) {
        count_lost(ALL_ASPECTS);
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

/* File, anonymous and shared pages. */
static __always_inline __u32 resident_pages(struct mm_struct *mm)
{
    __s64 pages;
    if (bpf_core_type_exists(struct mm_rss_stat)) {
        struct mm_struct___atomic *old = (void *)mm;
        pages = BPF_CORE_READ(old, rss_stat.count[0].counter) +
                BPF_CORE_READ(old, rss_stat.count[1].counter) + BPF_CORE_READ(old, rss_stat.count[3].counter);
    } else {
        pages = BPF_CORE_READ(mm, rss_stat[0].count) + BPF_CORE_READ(mm, rss_stat[1].count) +
                BPF_CORE_READ(mm, rss_stat[3].count);
    }
    return pages > 0 ? pages : 0;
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
    submit(&record, sizeof(record), RECORD_ASPECT_MEMORY);
    return 0;
}
