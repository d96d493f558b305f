/* SPDX-License-Identifier: MIT OR GPL-2.0-only */
/* The state of each task that is followed, and what the program knows of the recorder itself. */
#pragma once

#include "kernel.h"
#include "record.h"

/* The system call that a task is making. */
struct call_context {
    __u64 values[VALUE_COUNT]; /* indexed by ARG1 and the like */
    __u64 fd_array;            /* fdtable.fd */
    __u32 max_fds;             /* fdtable.max_fds */
    __u32 rule;                /* the index of its rule */
    bool compat;               /* it uses the 32-bit ABI */
    bool shared;               /* see shares_descriptors() */
    bool same_mounts;          /* the task has the recorder's root directory and initial mount table */
};

/* One read or write. A call such as splice or sendmmsg makes several. */
struct transfer {
    __u64 bytes;
    __u64 address, address_size; /* the user's pointer to a destination sockaddr, or 0 */
    __u64 file, offset;
    __u32 operand; /* OPERAND_READ or OPERAND_WRITTEN */
    __u32 error;
};

/* The file that user space was last told of for a descriptor. */
struct fd_cache_entry {
    __u64 file;  /* 0 if the entry is empty */
    __u32 stamp; /* see fd_cache_stamp() */
    __u16 mode, fd;
};

/* Consecutive transfers with the same file, system call and errno. */
struct batch {
    __u64 file;        /* 0 if the slot is free */
    __u64 inode;       /* only if the descriptors are shared */
    __u64 next_offset; /* where the last transfer ended */
    __u64 reported;    /* the time of the batch's last record */
    __u64 jiffy;       /* in which totals.last was taken */
    __u32 rule, fd;
    bool fast_path; /* try_fast_path() may add to it */
    bool seekable;
    struct batch_totals totals; /* since the last record */
};

/* How far the data of a write to descriptor 1 or 2 has been sent; see print.bpf.h. */
struct print_cursor {
    __u64 address, left; /* what remains of the current buffer */
    __u64 next_iovec, pointer_size;
    __u64 skip;                      /* how many bytes are still to be passed over */
    __u32 fd, written, size, offset; /* as in record.print */
    struct print_gaps gaps;          /* of the process, when the call returned */
};

/*
 * A task is followed if it has this. Children get it at task_newtask, so leaving the cgroup does not shed it.
 */
struct task_state {
    __u32 pid, tid;
    __u8 waits_for_exec;      /* nothing is reported until then; see ITERATOR_ADOPT_AT_EXEC */
    __u8 returning_from_fork; /* its first sys_exit has not come yet */
    __u8 has_batches;
    __u8 filenames;      /* how many RECORD_FILENAME the current call has sent */
    __u8 partly_dropped; /* a piece of the next record did not fit in the ring buffer */

    /* The mount table that was last sent for this task. */
    __u64 mnt_ns, mnt_ns_event;

    /* What on_enter leaves for on_return. */
    __u64 race_check_since; /* the time, if the descriptors are shared; otherwise 0 */
    __u64 began;            /* the time, if the rule is timed */
    __u64 file_at_entry[2]; /* of each operand, if the descriptors are shared */

    struct print_gaps print_gaps; /* see print_gaps_of() */

    struct batch batches[BATCH_SLOTS];
    struct fd_cache_entry fd_cache[FD_CACHE_SLOTS];

    /* These would be local variables if the BPF stack had room. */
    struct call_context call;
    struct transfer transfer;
    struct print_cursor print;
};

struct {
    __uint(type, BPF_MAP_TYPE_TASK_STORAGE);
    __uint(map_flags, BPF_F_NO_PREALLOC);
    __type(key, int);
    __type(value, struct task_state);
} tasks SEC(".maps");

/* User space fills this in before it loads the program. */
const volatile struct rule rules[RULE_COUNT];
/* Likewise. The verifier removes the code that these turn off. */
const volatile bool wants_environment, wants_prints;

/* The first run of visit_tasks takes these from the recorder's own task. */
__u32 pid_level; /* the depth of its pid namespace */
__u64 recorder_root_dentry, recorder_root_mount;
__u64 recorder_mnt_ns;
__u64 recorder_mnt_ns_event; /* mnt_namespace.event, which goes up with each change of the mount table */

/* It goes up whenever a file's name, a socket's peer or a table of descriptors may have changed. */
__u32 fd_cache_generation;

static __always_inline void invalidate_fd_caches(void)
{
    __sync_fetch_and_add(&fd_cache_generation, 1);
}

static __always_inline const struct rule *rule_at(__u64 index)
{
    barrier_var(index);
    const struct rule *rule = (const struct rule *)&rules[index < RULE_COUNT ? index : UNKNOWN_RULE];

    /* The cast drops the volatile. If the compiler saw where `rule` points, it could take the table for
     * zeros. */
    barrier_var(rule);
    return rule;
}

/* Whether this is any other mount table than the one that the recorder started with. */
static __always_inline bool is_other_mount_table(struct mnt_namespace *mnt_ns)
{
    return (__u64)mnt_ns != recorder_mnt_ns || BPF_CORE_READ(mnt_ns, event) != recorder_mnt_ns_event;
}

/* NULL unless the task is followed and is past any wait for its exec. */
static __always_inline struct task_state *state_of(struct task_struct *task)
{
    struct task_state *state = bpf_task_storage_get(&tasks, task, NULL, 0);

    return state && !state->waits_for_exec ? state : NULL;
}

/* The threads of a process share the counts of its leader, whose state lasts until all of them have ended. */
static __always_inline struct print_gaps *print_gaps_of(struct task_struct *task, struct task_state *state)
{
    struct task_state *leader = state_of(task->group_leader);

    return leader ? &leader->print_gaps : &state->print_gaps;
}
