/* SPDX-License-Identifier: MIT OR GPL-2.0-only */
/*
 * A system call's arguments and the files that its descriptors lead to, with the race check and the fd cache.
 */
#pragma once

#include "describe.bpf.h"

#define FD_CHANGES_SLOTS 1024
/* An entry of the fd cache lasts for at most 2^4 jiffies. */
#define FD_CACHE_JIFFIES_SHIFT 4

/*
 * Set once io_uring or a seccomp supervisor is in use. Those can change a thread's descriptors at any time.
 */
bool fds_change_asynchronously;

/* Arguments. */

#ifdef __TARGET_ARCH_x86
#define TS_COMPAT 0x0002

/* It is true for `int 0x80` too, which a 64-bit program can use. */
static __always_inline bool in_compat_syscall(struct task_struct *task)
{
    return task->thread_info.status & TS_COMPAT;
}

/* Only for a native call. */
static __always_inline __u64 first_argument(struct pt_regs *regs)
{
    return regs->di;
}

static __always_inline void load_arguments(struct call_context *call, struct pt_regs *regs)
{
    __u64 *values = call->values;

    if (call->compat) {
        values[ARG1] = (__u32)regs->bx;
        values[ARG2] = (__u32)regs->cx;
        values[ARG3] = (__u32)regs->dx;
        values[ARG4] = (__u32)regs->si;
        values[ARG5] = (__u32)regs->di;
        values[ARG6] = (__u32)regs->bp;
        barrier(); /* keeps the compiler from merging the loads of the two branches */
    } else {
        values[ARG1] = regs->di;
        values[ARG2] = regs->si;
        values[ARG3] = regs->dx;
        values[ARG4] = regs->r10;
        values[ARG5] = regs->r8;
        values[ARG6] = regs->r9;
    }
}
#else
#define TIF_32BIT 22

static __always_inline bool in_compat_syscall(struct task_struct *task)
{
    return task->thread_info.flags & (1 << TIF_32BIT);
}

static __always_inline __u64 first_argument(struct pt_regs *regs)
{
    return regs->orig_x0;
}

static __always_inline void load_arguments(struct call_context *call, struct pt_regs *regs)
{
    __u64 *values = call->values;

    values[ARG1] = regs->orig_x0;
    values[ARG2] = regs->regs[1];
    values[ARG3] = regs->regs[2];
    values[ARG4] = regs->regs[3];
    values[ARG5] = regs->regs[4];
    values[ARG6] = regs->regs[5];
}
#endif

static __always_inline __u32 rule_index(struct task_struct *task, unsigned long number)
{
    if (number >= SYSCALL_LIMIT)
        return UNKNOWN_RULE;
    return in_compat_syscall(task) ? FIRST_COMPAT_RULE + number : number;
}

/* Whether anything but the task itself can change its descriptors or its working directory during a call. */
static __always_inline bool shares_descriptors(struct task_struct *task)
{
    return task->files->count.counter > 1 || task->fs->users > 1 || fds_change_asynchronously;
}

/* Fills in state->call, with a result of 0. */
static __always_inline struct call_context *load_call(struct task_state *state, __u32 rule,
                                                      struct task_struct *task, struct pt_regs *regs)
{
    struct call_context *call = &state->call;
    struct fdtable *table = task->files->fdt;

    call->rule = rule;
    call->compat = in_compat_syscall(task);
    call->shared = shares_descriptors(task);
    call->same_mounts = (__u64)task->fs->root.dentry == recorder_root_dentry &&
                        (__u64)task->nsproxy->mnt_ns == recorder_mnt_ns &&
                        task->nsproxy->mnt_ns->event == recorder_mnt_ns_event;
    call->max_fds = table->max_fds;
    call->fd_array = (__u64)table->fd;

    call->values[FROM_CWD] = (__u64)AT_FDCWD;
    call->values[FROM_RESULT] = 0;
    load_arguments(call, regs);
    return call;
}

/* Turns socketcall(number, arguments), which 32-bit programs use, into the call that it stands for. */
__noinline int unpack_socketcall(struct call_context *call)
{
    if (!call)
        return 0;

    __u64 number = call->values[ARG1];
    const __u32 *arguments = (void *)call->values[ARG2];
    call->rule = number < SOCKETCALL_LIMIT ? FIRST_SOCKETCALL_RULE + number : UNKNOWN_RULE;

    for (int where = ARG1; where <= ARG6; where++) {
        call->values[where] = 0;
        bpf_probe_read_user(&call->values[where], sizeof(*arguments), &arguments[where - ARG1]);
    }
    return 0;
}

/* call->values[where], for a `where` that comes from a rule. */
static __always_inline __u64 value_at(const struct call_context *call, __u64 where)
{
    barrier_var(where);
    return call->values[where < VALUE_COUNT ? where : NOWHERE];
}

static __always_inline __s64 result_of(const struct call_context *call)
{
    return (__s64)call->values[FROM_RESULT];
}

static __always_inline __u64 user_pointer_size(const struct call_context *call)
{
    return call->compat ? sizeof(__u32) : sizeof(__u64);
}

/* How much to copy of the rule's blob. */
static __always_inline __u64 blob_size(const struct call_context *call, const struct rule *rule)
{
    __u64 size = (__u32)value_at(call, rule->blob + 1);

    return MIN(size, BLOB_SIZE);
}

/* Whether the call looks up a path. connect and bind do, for a unix socket, and have FROM_CWD to say so. */
static __always_inline bool looks_up_path(const struct rule *rule)
{
    return rule->operands[0].path || rule->operands[1].fd == FROM_CWD;
}

/* Descriptors. */

/* NULL if `fd` is not open. */
static __always_inline struct file *file_of(const struct call_context *call, __u32 fd)
{
    struct file *file = NULL;

    if (fd < call->max_fds)
        read_kernel(&file, sizeof(void *), (void *)(call->fd_array + fd * sizeof(void *)));
    return file;
}

/* S_IFREG and the like. */
__noinline int file_type(__u64 file)
{
    return BPF_CORE_READ((struct file *)file, f_inode, i_mode) & S_IFMT;
}

static __always_inline bool is_file_or_directory(__u64 file)
{
    int type = file_type(file);

    return type == S_IFREG || type == S_IFDIR;
}

/* Races. */

/* What threads last did to a descriptor that they share. Descriptors that hash alike count as one. */
struct fd_changes {
    __u64 closed, replaced; /* times */
    __u32 replacing;        /* the number of calls such as dup2 that are under way */
};

static struct fd_changes fd_changes[FD_CHANGES_SLOTS];

/* For a descriptor of the current task. AT_FDCWD stands for its working directory. */
static __always_inline struct fd_changes *changes_of(__u32 fd)
{
    struct task_struct *task = current_task();
    __u64 table = fd == AT_FDCWD ? (__u64)BPF_CORE_READ(task, fs) : (__u64)BPF_CORE_READ(task, files);
    __u64 hash = (table >> 6) * 61 + fd; /* a table is aligned to a cache line, and 61 is prime */

    return &fd_changes[hash % FD_CHANGES_SLOTS];
}

/*
 * `file` is what `fd` leads to as the call returns. If another thread put it there during the call, we cannot
 * tell whether the kernel used this file or the one before, and a RECORD_RACE says so.
 */
__noinline int check_race(struct task_state *state, __u32 rule, __u32 fd, __u64 file, __u64 file_at_entry)
{
    struct fd_changes *changes = changes_of(fd);
    if (!state || !state->race_check_since)
        return 0;

    bool raced = changes->replacing || changes->replaced >= state->race_check_since;
    if (!raced && file != file_at_entry)
        raced = is_file_or_directory(file) || is_file_or_directory(file_at_entry);

    if (raced) {
        struct record record = new_record(state, RECORD_RACE, rule);
        submit(&record, rule_at(rule)->aspects);
    }
    return 0;
}

/* The fd cache. */

/* An entry is valid while this stays the same. Time is part of it because tasks that are not followed rename
 * files too. */
static __always_inline __u32 fd_cache_stamp(void)
{
    return fd_cache_generation + (bpf_jiffies64() >> FD_CACHE_JIFFIES_SHIFT);
}

static __always_inline struct fd_cache_entry *fd_cache_entry_of(struct task_state *state, __u64 fd)
{
    barrier_var(fd);
    return &state->fd_cache[fd % FD_CACHE_SLOTS];
}

static __always_inline void fd_cache_forget(struct task_state *state, __u64 fd)
{
    fd_cache_entry_of(state, fd)->file = 0;
}

/* Gives the duplicate `new_fd` the entry of `fd`. The record must be one that uses that entry. */
static __always_inline void fd_cache_duplicate(struct scratch_buffer *scratch, struct task_state *state,
                                               __u32 fd, __u32 new_fd)
{
    if (scratch->record.fd_cache.use == FD_CACHE_UNUSED) {
        fd_cache_forget(state, new_fd);
        return;
    }

    struct fd_cache_entry *entry = fd_cache_entry_of(state, new_fd);
    *entry = *fd_cache_entry_of(state, fd);
    entry->fd = new_fd;
    scratch->record.fd_cache.copy_slot = new_fd % FD_CACHE_SLOTS;
}

/* Does what add_file() does, unless user space has the description already. Returns the file's mode. */
__noinline int add_file_cached(struct scratch_buffer *scratch, struct task_state *state, __u32 operand,
                               __u32 fd, __u64 file)
{
    if (!scratch || !state || !file)
        return 0;

    struct fd_cache_entry *entry = fd_cache_entry_of(state, fd);
    __u32 stamp = fd_cache_stamp();
    bool unshared = !state->call.shared;
    scratch->record.fd_cache.slot = fd % FD_CACHE_SLOTS;
    scratch->record.fd_cache.copy_slot = fd % FD_CACHE_SLOTS;
    scratch->record.fd_cache.operand = operand;

    if (unshared && entry->file == file && entry->fd == fd && entry->stamp == stamp) {
        scratch->record.fd_cache.use = FD_CACHE_HIT;
        return entry->mode;
    }

    add_file(scratch, operand, (void *)file);
    bool cacheable = unshared && !scratch->last_in_other_mounts;
    *entry = (struct fd_cache_entry){
        .file = cacheable ? file : 0,
        .stamp = stamp,
        .mode = scratch->last_mode,
        .fd = fd,
    };
    scratch->record.fd_cache.use = cacheable ? FD_CACHE_STORE : FD_CACHE_UNUSED;
    return (int)scratch->last_mode;
}
