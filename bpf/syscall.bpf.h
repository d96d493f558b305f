/* SPDX-License-Identifier: MIT OR GPL-2.0-only */
/* System calls, handled as the loader's table of rules says. */
#pragma once

#include <linux/fs.h>
#include <linux/mman.h>

#include "task.bpf.h"

#define RUN_REPORT_INTERVAL 100000000
#define MESSAGES_LIMIT 1024

struct call {
    __u64 values[FROM_RESULT + 1]; /* indexed as the rules do */
    __u64 fds;                     /* the descriptor table */
    __u32 fd_count, rule;
    bool compat, shared;
};

/* What other threads last did to the descriptors that hash to one mark. */
struct fd_mark {
    __u64 closed, replaced;
    __u32 replacing;
};

static struct fd_mark fd_marks[1024];
__u64 first_root;    /* the recorder's root directory, to tell a chroot by */
bool latent_mapping; /* some shared mapping could be made writable later */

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

static __always_inline long syscall_number(struct pt_regs *regs)
{
    return (int)regs->orig_ax;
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

static __always_inline long syscall_number(struct pt_regs *regs)
{
    return regs->syscallno;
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

static __always_inline void load_call(struct call *call, struct task_struct *task, struct pt_regs *regs)
{
    struct files_struct *files = task->files;
    struct fdtable *table = files->fdt;
    call->compat = in_compat_call(task);
    call->shared = files->count.counter > 1;
    call->fd_count = table->max_fds;
    call->fds = (__u64)table->fd;
    call->values[FROM_CWD] = (__u64)AT_FDCWD;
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

static __always_inline struct fd_mark *mark_of(__u32 fd)
{
    __u64 table = (__u64)BPF_CORE_READ((struct task_struct *)bpf_get_current_task(), files);
    return &fd_marks[((table >> 6) * 61 + fd) % 1024];
}

__noinline int is_regular(__u64 file)
{
    return (BPF_CORE_READ((struct file *)file, f_inode, i_mode) & S_IFMT) == S_IFREG;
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
        (file != file_at_entry && (is_regular(file) || is_regular(file_at_entry)))) {
        struct record record = new_record(state, RECORD_RACE, rule);
        submit(&record, sizeof(record), rule_at(rule)->aspects);
    }
    return 0;
}

/* glibc changes an open file through /proc/self/fd/N, which means nothing once the process has moved on. */
__noinline int descriptor_named(__u64 path)
{
    union {
        char text[24];
        __u64 words[3];
    } head = {0};
    bpf_probe_read_user_str(head.text, sizeof(head), (void *)path);
    if (head.words[0] != 0x65732f636f72702f ||
        head.words[1] << 16 != 0x2f64662f666c0000) /* "/proc/self/fd/" */
        return -1;
    int fd = 0;
    for (int i = 14; i < 22; i++) {
        if (head.text[i] < '0' || head.text[i] > '9')
            return i > 14 && (!head.text[i] || head.text[i] == '/') ? fd : -1;
        fd = fd * 10 + head.text[i] - '0';
    }
    return -1;
}

__noinline int add_directory(struct draft *draft, __u32 operand, int root)
{
    __u64 fs = (__u64)BPF_CORE_READ((struct task_struct *)bpf_get_current_task(), fs);
    __u64 offset =
        root ? bpf_core_field_offset(struct fs_struct, root) : bpf_core_field_offset(struct fs_struct, pwd);
    return add_path(draft, operand, fs + offset, 0, false);
}

static __always_inline void add_root_if_changed(struct draft *draft)
{
    if ((__u64)BPF_CORE_READ((struct task_struct *)bpf_get_current_task(), fs, root.dentry) != first_root)
        add_directory(draft, OPERAND_ROOT, true);
}

/* A descriptor's file, or a path with the directory that it starts at. Strings are read on return, when the
 * kernel has paged them in. */
__noinline int add_operand(struct draft *draft, struct task_state *state, struct call *call, __u32 operand)
{
    if (!draft || !state || !call)
        return 0;
    const struct operand_rule *rule = &rule_at(call->rule)->operands[operand & 1];
    __u64 path = *value_at(call, rule->path);
    int fd = (int)*value_at(call, rule->fd), named = -1;
    char first = 0;
    if (!rule->fd)
        return 0;
    if (path) {
        add_text(draft, operand, path, false);
        bpf_probe_read_user(&first, 1, (void *)path);
        if (first == '/' && (named = descriptor_named(path)) < 0)
            return 0;
    }
    if (named < 0 && fd == AT_FDCWD && (rule->path || rule->fd == FROM_CWD))
        return add_directory(draft, operand, false);
    fd = named < 0 ? fd : named;
    __u64 file = (__u64)file_of(call, fd);
    add_file(draft, operand, (void *)file, named >= 0);
    if (call->shared && (__s64)call->values[FROM_RESULT] >= 0)
        check_race(state, call->rule, fd, file, file);
    return 0;
}

static __always_inline struct draft *start_call(__u32 which, struct task_state *state, struct call *call)
{
    struct draft *draft = start_draft(which, state, RECORD_CALL, call->rule);
    if (draft) {
        __builtin_memcpy(draft->record.args, &call->values[1], sizeof(draft->record.args));
        draft->record.result = (__s64)call->values[FROM_RESULT];
    }
    return draft;
}

/* A socket address is followed by its length; the other structures are short. */
static __always_inline __u64 blob_size(struct call *call, const struct rule *rule)
{
    __u64 size = (__u32)*value_at(call, rule->blob + 1);
    return size < BLOB_SIZE ? size : BLOB_SIZE;
}

__noinline int report_call(struct task_state *state, struct call *call)
{
    end_runs(state);
    struct draft *draft = state && call ? start_call(DRAFT_EXIT, state, call) : NULL;
    if (!draft)
        return 0;
    const struct rule *rule = rule_at(call->rule);
    add_operand(draft, state, call, 0);
    add_operand(draft, state, call, 1);
    if (rule->operands[0].path)
        add_root_if_changed(draft);
    if (rule->text)
        add_text(draft, OPERAND_OTHER, *value_at(call, rule->text), false);
    if (rule->blob)
        add_blob(draft, *value_at(call, rule->blob), blob_size(call, rule));
    submit_draft(draft, rule->aspects);
    return 0;
}

__noinline int report_close(struct task_state *state, struct call *call)
{
    if (!state || !call)
        return 0;
    const struct rule *rule = rule_at(call->rule);
    __u32 fd = *value_at(call, rule->operands[0].fd);
    if (rule->action == ACTION_REPLACE && fd == (__u32)call->values[1])
        return 0;
    end_runs(state);
    struct draft *draft = start_call(DRAFT_ENTER, state, call);
    struct file *file = file_of(call, fd);
    if (draft && call->shared)
        mark_of(fd)->closed = draft->record.time;
    if (draft && file) {
        draft->record.kind = RECORD_CLOSE;
        add_file(draft, 0, file, false);
        submit_draft(draft, rule->aspects);
    }
    return 0;
}

struct transfer {
    __u64 bytes, address, address_size; /* the address of a datagram's destination, if the call gave one */
    __u32 operand, error;
};

static __always_inline __u64 transfer_offset(struct call *call, const struct transfer *transfer,
                                             struct file *file)
{
    const struct rule *rule = rule_at(call->rule);
    __u8 where = rule->operands[transfer->operand & 1].offset;
    __u64 offset = *value_at(call, where), after = 0;
    if (where && rule->offset_pointer && offset) {
        bpf_probe_read_user(&after, rule->offset_pointer == 4 ? 4 : 8, (void *)offset);
        return after - transfer->bytes;
    }
    if (call->compat)
        offset |= *value_at(call, where + 1) << 32;
    if (where && !rule->offset_pointer && offset != -1ULL)
        return offset;
    after = BPF_CORE_READ(file, f_pos);
    return after >= transfer->bytes ? after - transfer->bytes : 0;
}

/* The first call of a run is reported at once, which puts it in order with what other threads do. */
__noinline int start_run(struct task_state *state, struct call *call, struct transfer *transfer, __u64 file,
                         __u64 offset)
{
    if (!state || !call || !transfer)
        return 0;
    const struct rule *rule = rule_at(call->rule);
    __u32 fd = *value_at(call, rule->operands[transfer->operand & 1].fd);
    __u32 slot = (transfer->operand & 1) * (RUN_SLOTS / 2) + fd % (RUN_SLOTS / 2);
    struct run *run = &state->runs[slot % RUN_SLOTS];
    flush_run(state, slot);
    run->file = 0;
    struct draft *draft = start_draft(DRAFT_EXIT, state, RECORD_RUN_START, call->rule);
    if (!draft)
        return 0;
    draft->record.run =
        (struct run_totals){transfer->bytes, offset, draft->record.time, 1, 0, transfer->error, slot};
    add_file(draft, 0, (void *)file, false);
    if (transfer->address)
        add_blob(draft, transfer->address,
                 transfer->address_size < BLOB_SIZE ? transfer->address_size : BLOB_SIZE);
    if (!submit_draft(draft, rule->aspects) || transfer->address)
        return 0;
    *run = (struct run){file,
                        (__u64)BPF_CORE_READ((struct file *)file, f_inode),
                        offset + transfer->bytes,
                        draft->record.time,
                        call->rule,
                        fd,
                        {.error = transfer->error, .slot = slot}};
    state->open_runs = 1;
    return 0;
}

/* The hot path: most calls only add to a run. */
__noinline int add_transfer(struct task_state *state, struct call *call, struct transfer *transfer)
{
    if (!state || !call || !transfer)
        return 0;
    __u32 operand = transfer->operand & 1;
    __u32 fd = *value_at(call, rule_at(call->rule)->operands[operand].fd);
    __u32 slot = operand * (RUN_SLOTS / 2) + fd % (RUN_SLOTS / 2);
    struct run *run = &state->runs[slot % RUN_SLOTS];
    struct file *file = file_of(call, fd);
    bool same = run->file == (__u64)file && run->rule == call->rule && run->totals.error == transfer->error;
    if (call->shared) {
        if (transfer->bytes)
            check_race(state, call->rule, fd, (__u64)file, state->file_at_entry[operand]);
        /* Another thread may have closed the file, and a new one taken its address. */
        same =
            same && mark_of(fd)->closed < run->started && run->inode == (__u64)BPF_CORE_READ(file, f_inode);
    }
    if (!file)
        return 0;
    __u64 offset = transfer_offset(call, transfer, file);
    if (!same || transfer->address)
        return start_run(state, call, transfer, (__u64)file, offset);
    struct run_totals *totals = &run->totals;
    if (!totals->calls++)
        totals->offset = offset;
    totals->seeks += offset != run->next_offset;
    totals->bytes += transfer->bytes;
    totals->last = bpf_ktime_get_ns();
    run->next_offset = offset + transfer->bytes;
    if (totals->last - run->started > RUN_REPORT_INTERVAL) {
        flush_run(state, slot);
        run->started = totals->last;
    }
    return 0;
}

static __always_inline void load_destination(struct call *call, struct transfer *transfer, __u64 header)
{
    __u64 pointer_size = call->compat ? 4 : 8;
    bpf_probe_read_user(&transfer->address, pointer_size, (void *)header);
    bpf_probe_read_user(&transfer->address_size, 4, (void *)(header + pointer_size));
    if (!transfer->address_size)
        transfer->address = 0;
}

/* Returns whether there is another. */
__noinline int add_message(struct task_state *state, struct call *call, __u32 index)
{
    if (!call || index >= (__s64)call->values[FROM_RESULT])
        return 0;
    __u64 stride = call->compat ? 32 : 64, header = call->values[2] + index * stride;
    struct transfer transfer = {.operand = rule_at(call->rule)->operands[1].fd != NOWHERE};
    bpf_probe_read_user(&transfer.bytes, 4, (void *)(header + stride / 8 * 7));
    if (transfer.operand)
        load_destination(call, &transfer, header);
    add_transfer(state, call, &transfer);
    return 1;
}

__noinline int add_messages(struct task_state *state, struct call *call, __u32 first)
{
    for (__u32 i = 0; i < 32; i++)
        if (!add_message(state, call, first + i))
            return 0;
    return 1;
}

static __always_inline void report_transfers(struct task_state *state, struct call *call,
                                             const struct rule *rule)
{
    __s64 result = (__s64)call->values[FROM_RESULT];
    struct transfer transfer = {.bytes = result > 0 ? result : 0, .error = result < 0 ? -result : 0};
    if (rule->action == ACTION_MESSAGES && result > 0) {
        for (__u32 first = 0; first < MESSAGES_LIMIT && add_messages(state, call, first); first += 32)
            ;
        return;
    }
    if (rule->operands[0].fd)
        add_transfer(state, call, &transfer);
    if (!rule->operands[1].fd)
        return;
    transfer.operand = 1;
    if (rule->action != ACTION_TRANSFER) {
        load_destination(call, &transfer, call->values[2]);
    } else if (rule->blob) {
        transfer.address = *value_at(call, rule->blob);
        transfer.address_size = blob_size(call, rule);
    }
    add_transfer(state, call, &transfer);
}

__noinline int report_ioctl(struct task_state *state, struct call *call)
{
    if (!state || !call || call->values[FROM_RESULT])
        return 0;
    __u32 request = call->values[2], source = call->values[3];
    if (request == FS_IOC_SETFLAGS || request == FS_IOC32_SETFLAGS || request == FS_IOC_FSSETXATTR)
        return report_call(state, call);
    if (request != FICLONE && request != FICLONERANGE)
        return 0;
    end_runs(state);
    struct draft *draft = start_call(DRAFT_EXIT, state, call);
    if (!draft)
        return 0;
    if (request == FICLONERANGE) {
        add_blob(draft, call->values[3], sizeof(struct file_clone_range));
        bpf_probe_read_user(&source, sizeof(source), (void *)call->values[3]);
    }
    add_operand(draft, state, call, 0);
    add_file(draft, 1, file_of(call, source), false);
    submit_draft(draft, rule_at(call->rule)->aspects);
    return 0;
}

__noinline int report_memory(struct task_state *state, struct call *call)
{
    struct draft *draft = state && call ? start_call(DRAFT_EXIT, state, call) : NULL;
    if (!draft)
        return 0;
    const struct rule *rule = rule_at(call->rule);
    __u8 aspects = rule->aspects;
    draft->record.resident = resident_pages(BPF_CORE_READ((struct task_struct *)bpf_get_current_task(), mm));
    if (rule->action == ACTION_BRK)
        draft->record.args[1] = BPF_CORE_READ((struct task_struct *)bpf_get_current_task(), mm, start_brk);
    if (rule->action == ACTION_MMAP && !(call->values[4] & MAP_ANONYMOUS)) {
        struct file *file = file_of(call, call->values[5]);
        add_operand(draft, state, call, 0);
        if (call->values[4] & MAP_SHARED && BPF_CORE_READ(file, f_mode) & 2 /* FMODE_WRITE */) {
            latent_mapping |= !(call->values[3] & PROT_WRITE);
            aspects = ALL_ASPECTS;
        }
    }
    submit_draft(draft, aspects);
    return 0;
}
