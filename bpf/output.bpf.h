/* SPDX-License-Identifier: MIT OR GPL-2.0-only */
/*
 * Builds records and sends them to user space.
 *
 * A record without parts is built on the stack. One with parts has no size that is known in advance, as a
 * reservation in the ring buffer would need, so it is built in a per-CPU scratch buffer and then copied. What
 * does not fit in the ring is counted, along with the aspects of the evidence that it would have been about.
 */
#pragma once

#include "task.bpf.h"

#define SCRATCH_SIZE 32000
#define MAX_TEXT_SIZE 4096 /* PATH_MAX */
#define MAX_BLOB_SIZE 16384

/* For the loss of a record that could matter to any aspect, and for one that matters to none. */
#define ALL_ASPECTS 0xff
#define NO_ASPECTS 0

/* Each program has a scratch buffer of its own, because one may interrupt another on the same CPU. */
enum scratch_id {
    SCRATCH_ENTER,
    SCRATCH_RETURN,
    SCRATCH_EXEC,
    SCRATCH_SIGNAL,
    SCRATCH_FILENAME,
    SCRATCH_URING_SUBMIT,
    SCRATCH_URING_COMPLETE,
    SCRATCH_ITERATOR,
    SCRATCH_PRINT,
    SCRATCH_COUNT
};

/* Where a walk from a dentry up to the root has got to; see describe.bpf.h. */
struct dentry_walk {
    __u64 dentry;
    __u64 mount, mount_root; /* with 0 for both, the walk stays in the dentry's own file system */

    /* A copy of the fields of `dentry` from d_parent to d_name.name. */
    struct {
        __u64 parent, name_hash_and_length, name;
    } fields;

    __u32 limit; /* the walk gives up when scratch.used passes this */
};

struct scratch_buffer {
    struct dentry_walk walk;
    __u64 next_mount; /* while a mount table is being sent */

    /* Of the file that was described last. */
    __u32 last_mode;
    __u32 last_in_other_mounts;

    __u32 used; /* how many of `bytes` */
    union {
        struct record record;
        char bytes[SCRATCH_SIZE];
    };
};

struct {
    __uint(type, BPF_MAP_TYPE_PERCPU_ARRAY);
    __uint(max_entries, SCRATCH_COUNT);
    __type(key, __u32);
    __type(value, struct scratch_buffer);
} scratches SEC(".maps");

struct {
    __uint(type, BPF_MAP_TYPE_RINGBUF);
} ring SEC(".maps");

/* Waking user space costs more than a record does. So it polls, and is woken only once the ring holds this
 * much. */
const volatile __u64 wake_threshold;

/* The last time at which the ring held more than crowded_threshold. It is kept only with wants_prints. */
const volatile __u64 crowded_threshold;
__u64 crowded_at;

__u64 skipped_lookups;
__u64 lost_records;
/* lost_aspects[set] is 1 once a record with that set of aspects is lost. Unlike a bit mask, it needs no
 * atomic. */
__u8 lost_aspects[ALL_ASPECTS + 1];

static __always_inline void count_lost(__u64 count, __u8 aspects)
{
    __sync_fetch_and_add(&lost_records, count);
    lost_aspects[aspects] = 1;
}

/* Records without parts. */

static __always_inline void init_record(struct record *record, __u32 pid, __u32 tid, __u16 kind, __u16 rule)
{
    __builtin_memset(record, 0, sizeof(*record)); /* an initializer would clear it two bytes at a time */
    record->time = bpf_ktime_get_ns();
    record->pid = pid;
    record->tid = tid;
    record->kind = kind;
    record->rule = rule;
}

/* For a record that is not about a system call. */
#define NO_RULE 0

static __always_inline struct record new_record(const struct task_state *state, __u16 kind, __u16 rule)
{
    struct record record;

    init_record(&record, state->pid, state->tid, kind, rule);
    return record;
}

/* Returns false if the ring is full. */
static __always_inline bool try_submit(struct record *record, __u64 size)
{
    __u64 backlog = bpf_ringbuf_query(&ring, BPF_RB_AVAIL_DATA);
    if (wants_prints && backlog > crowded_threshold)
        crowded_at = record->time;

    /* An exec wakes user space, which opens the program at once. It can then name the functions in a crash
     * even if the file has been removed by that time. */
    bool wake = backlog >= wake_threshold || record->kind == RECORD_EXEC;

    return bpf_ringbuf_output(&ring, record, size, wake ? BPF_RB_FORCE_WAKEUP : BPF_RB_NO_WAKEUP) == 0;
}

static __always_inline void submit(struct record *record, __u8 aspects)
{
    if (!try_submit(record, sizeof(*record)))
        count_lost(1, aspects);
}

/* Records with parts. */

static __always_inline struct scratch_buffer *begin_record_for(__u32 scratch_id, __u32 pid, __u32 tid,
                                                               __u16 kind, __u16 rule)
{
    struct scratch_buffer *scratch = bpf_map_lookup_elem(&scratches, &scratch_id);

    if (scratch) {
        init_record(&scratch->record, pid, tid, kind, rule);
        scratch->used = sizeof(struct record);
    }
    return scratch;
}

static __always_inline struct scratch_buffer *begin_record(__u32 scratch_id, const struct task_state *state,
                                                           __u16 kind, __u16 rule)
{
    return begin_record_for(scratch_id, state->pid, state->tid, kind, rule);
}

/* The end of the record, if there is room for `size` more bytes there. */
static __always_inline void *scratch_room(struct scratch_buffer *scratch, __u64 size)
{
    __u64 used = scratch->used;

    barrier_var(used);
    return used <= SCRATCH_SIZE - size ? scratch->bytes + used : NULL;
}

/* The caller writes at most `max_size` bytes at part + 1, and then calls end_part(). NULL if there is no
 * room. */
static __always_inline struct record_part *begin_part(struct scratch_buffer *scratch, __u64 max_size)
{
    return scratch_room(scratch, sizeof(struct record_part) + max_size);
}

static __always_inline void end_part(struct scratch_buffer *scratch, struct record_part *part, __u16 kind,
                                     __u16 operand, __u32 size)
{
    __u32 padded_size = (size + PART_ALIGNMENT - 1) & ~(PART_ALIGNMENT - 1U);

    *part = (struct record_part){.kind = kind, .operand = operand, .size = size};
    scratch->used = (__u32)((char *)(part + 1) - scratch->bytes) + padded_size;
}

enum address_kind {
    USER_ADDRESS,
    KERNEL_ADDRESS
};

__noinline int add_text(struct scratch_buffer *scratch, __u32 operand, __u64 address, enum address_kind kind)
{
    struct record_part *part = scratch ? begin_part(scratch, MAX_TEXT_SIZE) : NULL;
    if (!part)
        return 0;

    long size = kind == KERNEL_ADDRESS ? bpf_probe_read_kernel_str(part + 1, MAX_TEXT_SIZE, (void *)address)
                                       : bpf_probe_read_user_str(part + 1, MAX_TEXT_SIZE, (void *)address);
    end_part(scratch, part, PART_TEXT, operand, MAX(size, 0));
    return 0;
}

/* Adds bytes of the task's memory. Returns whether they could be read. */
__noinline int add_blob(struct scratch_buffer *scratch, __u64 address, __u64 size)
{
    struct record_part *part = scratch ? begin_part(scratch, MAX_BLOB_SIZE) : NULL;
    if (!part || size > MAX_BLOB_SIZE || bpf_probe_read_user(part + 1, size, (void *)address) < 0)
        return false;

    end_part(scratch, part, PART_BLOB, OPERAND_OTHER, size);
    return true;
}

static __always_inline bool try_submit_scratch(struct scratch_buffer *scratch)
{
    __u64 size = scratch->used;

    barrier_var(size);
    return size <= SCRATCH_SIZE && try_submit(&scratch->record, size);
}

/* Sends a piece of the task's next record. Returns whether all of its pieces so far have been sent. */
static __always_inline bool submit_piece(struct task_state *state, struct scratch_buffer *scratch)
{
    state->partly_dropped |= !try_submit_scratch(scratch);
    return !state->partly_dropped;
}

/*
 * A record that lacks one of its pieces would mislead, so it is counted as lost. Returns whether it was sent.
 */
static __always_inline bool submit_scratch(struct task_state *state, struct scratch_buffer *scratch,
                                           __u8 aspects)
{
    bool sent = !state->partly_dropped && try_submit_scratch(scratch);

    state->partly_dropped = false;
    state->filenames = 0;
    if (!sent) {
        count_lost(1, aspects);
        invalidate_fd_caches(); /* the record may have had an FD_CACHE_STORE */
    }
    return sent;
}
