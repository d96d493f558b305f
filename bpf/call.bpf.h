/* SPDX-License-Identifier: MIT OR GPL-2.0-only */
/* A system call's arguments, and the files that its descriptors lead to. */
#pragma once

#include "task.bpf.h"

/* What other threads last did to the descriptors that hash to one mark. */
struct fd_mark {
    __u64 closed, replaced;
    __u32 replacing;
};

static struct fd_mark fd_marks[1024];
/* Descriptors can change without any call of the threads that have them: by io_uring, or by a seccomp
 * supervisor. */
bool descriptors_move;

static __always_inline __u64 *value_at(struct call *call, __u64 where)
{
    barrier_var(where);
    return &call->values[where <= FROM_RESULT ? where : NOWHERE];
}

#ifdef __TARGET_ARCH_x86
/* Set for `int 0x80` too, which a 64-bit program can use. */
static __always_inline bool in_compat_call(struct task_struct *task)
{
    return task->thread_info.status & 2;
}

static __always_inline __u64 first_argument(struct pt_regs *regs)
{
    return regs->di;
}

static __always_inline void load_arguments(struct call *call, struct pt_regs *regs)
{
    __u64 *values = call->values;
    if (call->compat) {
        values[1] = (__u32)regs->bx, values[2] = (__u32)regs->cx, values[3] = (__u32)regs->dx;
        values[4] = (__u32)regs->si, values[5] = (__u32)regs->di, values[6] = (__u32)regs->bp;
        barrier();
    } else {
        values[1] = regs->di, values[2] = regs->si, values[3] = regs->dx;
        values[4] = regs->r10, values[5] = regs->r8, values[6] = regs->r9;
    }
}
#else
static __always_inline bool in_compat_call(struct task_struct *task)
{
    return task->thread_info.flags & 1 << 22;
}

static __always_inline __u64 first_argument(struct pt_regs *regs)
{
    return regs->orig_x0;
}

static __always_inline void load_arguments(struct call *call, struct pt_regs *regs)
{
    __u64 *values = call->values;
    values[1] = regs->orig_x0, values[2] = regs->regs[1], values[3] = regs->regs[2];
    values[4] = regs->regs[3], values[5] = regs->regs[4], values[6] = regs->regs[5];
}
#endif

static __always_inline __u32 rule_index(struct task_struct *task, unsigned long number)
{
    return number >= SYSCALL_LIMIT ? UNKNOWN_RULE : number + (in_compat_call(task) ? FIRST_COMPAT_RULE : 0);
}

static __always_inline bool shares_descriptors(struct task_struct *task)
{
    return task->files->count.counter > 1 || task->fs->users > 1 || descriptors_move;
}

static __always_inline void load_call(struct call *call, struct task_struct *task, struct pt_regs *regs)
{
    struct files_struct *files = task->files;
    struct fdtable *table = files->fdt;
    call->compat = in_compat_call(task);
    call->shared = shares_descriptors(task);
    call->at_home = (__u64)task->fs->root.dentry == first_root &&
                    (__u64)task->nsproxy->mnt_ns == first_namespace &&
                    task->nsproxy->mnt_ns->event == first_version;
    call->fd_count = table->max_fds;
    call->fds = (__u64)table->fd;
    call->values[FROM_CWD] = (__u64)AT_FDCWD;
    call->values[FROM_RESULT] = 0;
    load_arguments(call, regs);
}

/* 32-bit programs make socket calls through one number, with the arguments in memory. */
__noinline int unpack_socketcall(struct call *call)
{
    if (!call)
        return 0;
    __u64 address = call->values[2];
    call->rule = call->values[1] < SOCKETCALL_LIMIT ? FIRST_SOCKETCALL_RULE + call->values[1] : UNKNOWN_RULE;
    for (int i = 0; i < 6; i++) {
        call->values[i + 1] = 0;
        bpf_probe_read_user(&call->values[i + 1], 4, (void *)(address + 4ULL * i));
    }
    return 0;
}

static __always_inline struct file *file_of(const struct call *call, __u32 fd)
{
    struct file *file = NULL;
    if (fd < call->fd_count)
        bpf_probe_read_kernel(&file, sizeof(void *), (void *)(call->fds + fd * sizeof(void *)));
    return file;
}

/* The working directory counts as a descriptor, AT_FDCWD. */
static __always_inline struct fd_mark *mark_of(__u32 fd)
{
    struct task_struct *task = (void *)bpf_get_current_task();
    __u64 table = fd == AT_FDCWD ? (__u64)BPF_CORE_READ(task, fs) : (__u64)BPF_CORE_READ(task, files);
    return &fd_marks[((table >> 6) * 61 + fd) % 1024];
}

__noinline int file_type(__u64 file)
{
    return BPF_CORE_READ((struct file *)file, f_inode, i_mode) & S_IFMT;
}

static __always_inline bool has_place(__u64 file)
{
    int type = file_type(file);
    return type == S_IFREG || type == S_IFDIR;
}

/*
 * A descriptor is looked up when the call returns. If another thread put a different file there meanwhile, we
 * cannot tell which of the two the kernel used.
 */
__noinline int check_race(struct task_state *state, __u32 rule, __u32 fd, __u64 file, __u64 file_at_entry)
{
    struct fd_mark *mark = mark_of(fd);
    if (!state || !state->entered)
        return 0;
    if (mark->replacing || mark->replaced >= state->entered ||
        (file != file_at_entry && (has_place(file) || has_place(file_at_entry)))) {
        struct record record = new_record(state, RECORD_RACE, rule);
        submit(&record, rule_at(rule)->aspects);
    }
    return 0;
}

/* A socket address is followed by its length; the other structures are short. */
static __always_inline __u64 blob_size(struct call *call, const struct rule *rule)
{
    __u64 size = (__u32)*value_at(call, rule->blob + 1);
    return size < BLOB_SIZE ? size : BLOB_SIZE;
}

/* Others rename files too, so a memo also lapses after some ticks. */
static __always_inline __u32 memo_stamp(void)
{
    return memo_version + (bpf_jiffies64() >> 4);
}

static __always_inline struct memo *memo_of(struct task_state *state, __u64 fd)
{
    barrier_var(fd);
    return &state->memos[fd % MEMO_SLOTS];
}

/* Describes the file, or refers to its memo. Returns its mode. */
__noinline int add_descriptor(struct draft *draft, struct task_state *state, __u32 operand, __u32 fd,
                              __u64 file)
{
    if (!draft || !state || !file)
        return 0;
    struct memo *memo = memo_of(state, fd);
    __u32 stamp = memo_stamp();
    bool alone = !state->call.shared;
    draft->record.memo.slot = fd % MEMO_SLOTS;
    draft->record.memo.operand = operand;
    if (alone && memo->file == file && memo->fd == fd && memo->stamp == stamp) {
        draft->record.memo.use = MEMO_RECALL;
        return memo->mode;
    }
    add_file(draft, operand, (void *)file, false);
    bool kept = alone && !draft->last_foreign;
    *memo = (struct memo){.file = kept ? file : 0, .stamp = stamp, .mode = draft->last_mode, .fd = fd};
    draft->record.memo.use = kept ? MEMO_KEEP : MEMO_NONE;
    return (int)draft->last_mode;
}
