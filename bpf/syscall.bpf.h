/* SPDX-License-Identifier: MIT OR GPL-2.0-only */
/* System calls that are reported one by one, as the loader's table of rules says. */
#pragma once

#include <linux/aio_abi.h>
#include <linux/fs.h>
#include <linux/mman.h>

#include "call.bpf.h"

#define AIO_LIMIT 1024

bool latent_mapping; /* some shared mapping could be made writable later */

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

__noinline int add_root_if_changed(struct draft *draft)
{
    struct task_struct *task = (void *)bpf_get_current_task();
    if ((__u64)BPF_CORE_READ(task, fs, root.dentry) != first_root ||
        is_foreign(BPF_CORE_READ(task, nsproxy, mnt_ns)))
        add_directory(draft, OPERAND_ROOT, true);
    return 0;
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
    bool raced = call->shared && (__s64)call->values[FROM_RESULT] >= 0;
    if (named < 0 && fd == AT_FDCWD && (rule->path || rule->fd == FROM_CWD)) {
        if (raced && rule_at(call->rule)->by_name)
            check_race(state, call->rule, fd, 0, 0);
        return add_directory(draft, operand, false);
    }
    fd = named < 0 ? fd : named;
    __u64 file = (__u64)file_of(call, fd);
    add_file(draft, operand, (void *)file, named >= 0);
    if (raced)
        check_race(state, call->rule, fd, file,
                   named < 0 && rule->fd < FROM_CWD ? state->file_at_entry[operand & 1] : file);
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

__noinline int report_call(struct task_state *state, struct call *call)
{
    end_runs(state);
    struct draft *draft = state && call ? start_call(DRAFT_EXIT, state, call) : NULL;
    if (!draft)
        return 0;
    const struct rule *rule = rule_at(call->rule);
    bool opens = rule->operands[1].fd == FROM_RESULT;
    __s64 result = (__s64)call->values[FROM_RESULT];
    if (!opens && rule->operands[0].fd != FROM_RESULT && rule->action != ACTION_ABSENT)
        __sync_fetch_and_add(&memo_version, 1);
    if (rule->timed)
        draft->record.args[BEGAN_AT - 1] = state->began;
    add_operand(draft, state, call, 0);
    if (opens && !call->shared && result >= 0) {
        memo_of(state, result)->file = 0;
        add_descriptor(draft, state, 1, result, (__u64)file_of(call, result));
    } else if (rule->operands[1].fd) {
        add_operand(draft, state, call, 1);
    }
    if (!call->at_home && (rule->operands[0].path || rule->operands[1].fd == FROM_CWD))
        add_root_if_changed(draft);
    if (rule->text)
        add_text(draft, OPERAND_OTHER, *value_at(call, rule->text), false);
    if (rule->blob)
        add_blob(draft, *value_at(call, rule->blob), blob_size(call, rule));
    submit_draft(state, draft, rule->aspects);
    return 0;
}

__noinline int report_close(struct task_state *state, struct call *call)
{
    if (!state || !call)
        return 0;
    const struct rule *rule = rule_at(call->rule);
    __u32 fd = *value_at(call, rule->operands[0].fd);
    if (fd == AT_FDCWD || (rule->action == ACTION_REPLACE && fd == (__u32)call->values[1]))
        return 0;
    end_runs(state);
    struct draft *draft = start_call(DRAFT_ENTER, state, call);
    struct file *file = file_of(call, fd);
    if (draft && call->shared)
        mark_of(fd)->closed = draft->record.time;
    if (draft && file) {
        draft->record.kind = RECORD_CLOSE;
        add_descriptor(draft, state, 0, fd, (__u64)file);
        memo_of(state, fd)->file = 0;
        submit_draft(state, draft, rule->aspects);
    }
    return 0;
}

/* Returns whether it is to be reported as other calls are. Calling on from here would pass the limit of eight
 * frames. */
__noinline int report_ioctl(struct task_state *state, struct call *call)
{
    if (!state || !call || (__s64)call->values[FROM_RESULT] < 0)
        return 0;
    __u32 request = call->values[2], source = call->values[3];
    if (request != FICLONE && request != FICLONERANGE) {
        int type = file_type((__u64)file_of(call, call->values[1]));
        return type == S_IFREG || type == S_IFDIR || type == S_IFBLK;
    }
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
    submit_draft(state, draft, rule_at(call->rule)->aspects);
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
    submit_draft(state, draft, aspects);
    return 0;
}

/* Returns whether there is another. */
__noinline int report_aio_request(struct task_state *state, struct call *call, __u32 index)
{
    struct draft *draft =
        state && call && index < call->values[FROM_RESULT] ? start_call(DRAFT_EXIT, state, call) : NULL;
    if (!draft)
        return 0;
    __u64 request = 0, pointer_size = call->compat ? 4 : 8;
    __u32 fd = -1;
    bpf_probe_read_user(&request, pointer_size, (void *)(call->values[3] + index * pointer_size));
    bpf_probe_read_user(&fd, sizeof(fd), &((struct iocb *)request)->aio_fildes);
    draft->record.args[1] = request;
    draft->record.args[2] = call->shared || call->values[FROM_RESULT] > AIO_LIMIT;
    add_blob(draft, request, sizeof(struct iocb));
    add_file(draft, 0, file_of(call, fd), false);
    submit_draft(state, draft, rule_at(call->rule)->aspects);
    return 1;
}

__noinline int report_aio_requests(struct task_state *state, struct call *call, __u32 first)
{
    for (__u32 i = 0; i < 32; i++)
        if (!report_aio_request(state, call, first + i))
            return 0;
    return 1;
}

__noinline int report_aio_results(struct task_state *state, struct call *call)
{
    struct draft *draft = state && call ? start_call(DRAFT_EXIT, state, call) : NULL;
    if (!draft)
        return 0;
    __u64 size = call->values[FROM_RESULT] * sizeof(struct io_event);
    add_blob(draft, call->values[4], size < ARGUMENTS_PIECE ? size : ARGUMENTS_PIECE);
    submit_draft(state, draft, rule_at(call->rule)->aspects);
    return 0;
}
