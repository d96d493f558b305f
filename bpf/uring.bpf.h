/* SPDX-License-Identifier: MIT OR GPL-2.0-only */
/*
 * io_uring's operations, from the kernel's own requests (Linux 6.0). Each is noted when it is submitted, by
 * the program or by its SQPOLL thread, and reported when it completes, wherever that is.
 */
#pragma once

#include <linux/io_uring.h>

#include "mounts.bpf.h"
#include "names.bpf.h"
#include "syscall.bpf.h"

#pragma clang attribute push(__attribute__((preserve_access_index)), apply_to = record)

struct io_cqe {
    __s32 res;
};

struct io_kiocb {
    struct file *file;
    __u8 opcode;
    __u32 flags;
    struct io_cqe cqe;
};

struct kiocb {
    long long ki_pos;
};

struct open_how {
    __u64 flags;
};

/* An operation's own data lies at the start of its request. */
struct io_cmd_data {
    struct file *file;
};

struct io_open {
    int dfd;
    __u32 file_slot;
    struct filename *filename;
    struct open_how how;
};

struct io_unlink {
    int dfd, flags;
    struct filename *filename;
};

struct io_mkdir {
    int dfd;
    unsigned short mode;
    struct filename *filename;
};

struct io_rename {
    int old_dfd, new_dfd, flags;
    struct filename *oldpath, *newpath;
};

struct io_link {
    int old_dfd, new_dfd, flags;
    struct filename *oldpath, *newpath;
};

struct io_close {
    int fd;
    __u32 file_slot;
};

struct io_connect {
    struct sockaddr *addr;
    int addr_len;
};

struct io_ftrunc {
    long long len;
};

/* From Linux 7.0 the same pointers are wrapped in a structure. */
struct delayed_filename {
    struct filename *__incomplete_filename;
};

struct io_open___delayed {
    struct delayed_filename filename;
};

struct io_unlink___delayed {
    struct delayed_filename filename;
};

struct io_mkdir___delayed {
    struct delayed_filename filename;
};

struct io_rename___delayed {
    struct delayed_filename oldpath, newpath;
};

struct io_link___delayed {
    struct delayed_filename oldpath, newpath;
};

#pragma clang attribute pop

#define NAME_OFFSET(type, field) \
    (bpf_core_type_exists(struct delayed_filename) ? bpf_core_field_offset(struct type##___delayed, field) \
                                                   : bpf_core_field_offset(struct type, field))

/* Newer than some builds' headers. */
enum {
    URING_OP_FTRUNCATE = 55,
    URING_SKIPS_SUCCESS = 1 << 6
};

struct {
    __uint(type, BPF_MAP_TYPE_HASH);
    __uint(map_flags, BPF_F_NO_PREALLOC);
    __uint(max_entries, 32768);
    __type(key, __u64);
    __type(value, struct uring_request);
} uring_requests SEC(".maps");

bool uring_understood; /* set by the first sweep */

__noinline int report_request_name(struct task_state *state, __u64 request, __u32 index, __u64 offset)
{
    struct filename *name = NULL;
    bpf_probe_read_kernel(&name, sizeof(void *), (void *)(request + offset));
    if (state)
        report_name(state, DRAFT_SUBMIT, request, index, (__u64)BPF_CORE_READ(name, name), false);
    return 0;
}

#define LOAD_TWO_NAMES(type) \
    do { \
        values[URING_FD] = BPF_CORE_READ((struct type *)key, old_dfd); \
        values[URING_SECOND_FD] = BPF_CORE_READ((struct type *)key, new_dfd); \
        values[URING_FLAGS] = BPF_CORE_READ((struct type *)key, flags); \
        report_request_name(state, key, 0, NAME_OFFSET(type, oldpath)); \
        report_request_name(state, key, 1, NAME_OFFSET(type, newpath)); \
    } while (0)

static __always_inline void load_request(struct task_state *state, __u64 key, struct uring_request *request)
{
    __u64 *values = request->values, size;
    switch (request->rule - FIRST_URING_RULE) {
    case IORING_OP_OPENAT:
    case IORING_OP_OPENAT2:
        values[URING_FD] = BPF_CORE_READ((struct io_open *)key, dfd);
        values[URING_FLAGS] = BPF_CORE_READ((struct io_open *)key, how.flags);
        values[URING_DIRECT] = BPF_CORE_READ((struct io_open *)key, file_slot);
        report_request_name(state, key, 0, NAME_OFFSET(io_open, filename));
        break;
    case IORING_OP_UNLINKAT:
        values[URING_FD] = BPF_CORE_READ((struct io_unlink *)key, dfd);
        values[URING_FLAGS] = BPF_CORE_READ((struct io_unlink *)key, flags);
        report_request_name(state, key, 0, NAME_OFFSET(io_unlink, filename));
        break;
    case IORING_OP_MKDIRAT:
        values[URING_FD] = BPF_CORE_READ((struct io_mkdir *)key, dfd);
        values[URING_MODE] = BPF_CORE_READ((struct io_mkdir *)key, mode);
        report_request_name(state, key, 0, NAME_OFFSET(io_mkdir, filename));
        break;
    case IORING_OP_RENAMEAT:
        LOAD_TWO_NAMES(io_rename);
        break;
    case IORING_OP_SYMLINKAT:
    case IORING_OP_LINKAT:
        LOAD_TWO_NAMES(io_link);
        break;
    case IORING_OP_SPLICE:
        break;
    case IORING_OP_CONNECT:
        size = (__u32)BPF_CORE_READ((struct io_connect *)key, addr_len);
        if (size <= sizeof(request->address) &&
            !bpf_probe_read_user(request->address, size, BPF_CORE_READ((struct io_connect *)key, addr)))
            request->address_size = size;
        break;
    case URING_OP_FTRUNCATE:
        if (bpf_core_type_exists(struct io_ftrunc))
            values[URING_MODE] = BPF_CORE_READ((struct io_ftrunc *)key, len);
        break;
    default:
        values[URING_MODE] = BPF_CORE_READ((struct kiocb *)key, ki_pos);
    }
}

static __always_inline struct file *current_file(__u32 fd)
{
    struct fdtable *table = BPF_CORE_READ((struct task_struct *)bpf_get_current_task(), files, fdt);
    struct call call = {.fds = (__u64)BPF_CORE_READ(table, fd), .fd_count = BPF_CORE_READ(table, max_fds)};
    return file_of(&call, fd);
}

__noinline int report_request_alone(struct task_state *state, __u32 kind, __u32 rule, __u32 fd)
{
    struct draft *draft = state ? start_draft(DRAFT_SUBMIT, state, kind, rule) : NULL;
    if (!draft)
        return 0;
    draft->record.args[URING_FD - 1] = fd;
    if (kind == RECORD_CLOSE) {
        mark_of(fd)->closed = draft->record.time;
        add_file(draft, 0, current_file(fd), false);
    }
    submit_draft(state, draft, rule_at(rule)->aspects);
    return 0;
}

static __always_inline bool outcome_matters(__u32 rule)
{
    return rule_at(rule)->aspects & ~RECORD_ASPECT_READS;
}

SEC("raw_tp")
int BPF_PROG(on_uring_submit, __u64 key)
{
    struct task_state *state = state_of(bpf_get_current_task_btf());
    if (!state || !bpf_core_type_exists(struct io_cmd_data))
        return 0;
    __u32 opcode = BPF_CORE_READ((struct io_kiocb *)key, opcode);
    __u32 rule = opcode < URING_LIMIT ? FIRST_URING_RULE + opcode : UNKNOWN_RULE;
    __u8 action = rule_at(rule)->action, flags = 0;
    descriptors_move = true;
    end_runs(state);
    /* The request is being used again, so its completion went to an overflowing ring. */
    struct uring_request *request = bpf_map_lookup_elem(&uring_requests, &key);
    if (request && outcome_matters(request->rule))
        report_request_alone(state, RECORD_UNFINISHED, request->rule, 0);
    if (request)
        bpf_map_delete_elem(&uring_requests, &key);
    if (action == ACTION_SUCCESS)
        report_request_alone(state, RECORD_CALL, rule, 0);
    if (action == ACTION_CLOSE && !BPF_CORE_READ((struct io_close *)key, file_slot))
        report_request_alone(state, RECORD_CLOSE, rule, BPF_CORE_READ((struct io_close *)key, fd));
    if (action != ACTION_REPORT)
        return 0;
    bpf_core_read(&flags, 1, &((struct io_kiocb *)key)->flags);
    if (flags & URING_SKIPS_SUCCESS)
        return outcome_matters(rule) ? report_request_alone(state, RECORD_UNFINISHED, rule, 0) : 0;
    static const struct uring_request blank;
    bpf_map_update_elem(&uring_requests, &key, &blank, BPF_ANY);
    if (!(request = bpf_map_lookup_elem(&uring_requests, &key))) {
        count_lost(1, rule_at(rule)->aspects);
        return 0;
    }
    request->submitted = bpf_ktime_get_ns();
    request->pid = state->pid;
    request->tid = state->tid;
    request->rule = rule;
    request->values[URING_REQUEST] = key;
    if (rule_at(rule)->timed)
        request->values[BEGAN_AT] = request->submitted;
    if (rule_at(rule)->operands[0].path)
        report_mounts_if_new(state, DRAFT_SUBMIT);
    load_request(state, key, request);
    request->spoiled = state->spoiled;
    state->spoiled = 0;
    return 0;
}

/* The kernel used the directory at some time between submission and now. If it has changed, it is left out.
 */
__noinline int add_request_base(struct draft *draft, __u32 operand, int fd, __u64 submitted)
{
    struct fd_mark *mark = mark_of(fd);
    if (mark->replacing || mark->replaced >= submitted || (fd != AT_FDCWD && mark->closed >= submitted))
        return 0;
    if (fd == AT_FDCWD)
        return add_directory(draft, operand, false);
    add_file(draft, operand, current_file(fd), false);
    return 0;
}

static __always_inline void add_own_operand(struct draft *draft, const struct uring_request *request,
                                            __u32 index)
{
    const struct operand_rule *operand = &rule_at(request->rule)->operands[index];
    if (operand->path)
        add_request_base(draft, index, request->values[operand->fd == URING_FD ? URING_FD : URING_SECOND_FD],
                         request->submitted);
    else if (operand->fd == FROM_CWD)
        add_directory(draft, index, false);
    else if (operand->fd == FROM_RESULT && !request->values[URING_DIRECT])
        add_file(draft, index, current_file(draft->record.result), false);
}

/* Descriptors and directories can be looked up only in the process that made the request. */
static __always_inline void add_request_operands(struct draft *draft, const struct uring_request *request,
                                                 __u64 key, bool at_home)
{
    const struct rule *rule = rule_at(request->rule);
    if (!rule->operands[0].path && rule->operands[0].fd != FROM_RESULT)
        add_file(draft, 0, BPF_CORE_READ((struct io_kiocb *)key, file), false);
    if (at_home) {
        add_own_operand(draft, request, 0);
        add_own_operand(draft, request, 1);
    }
    if (rule->operands[0].path && at_home)
        add_root_if_changed(draft);
    struct part *part = draft_room(draft, sizeof(*part) + sizeof(request->address));
    if (part && request->address_size) {
        bpf_probe_read_kernel(part + 1, sizeof(request->address), request->address);
        finish_part(draft, part, PART_BLOB, OPERAND_OTHER, request->address_size);
    }
}

SEC("raw_tp")
int BPF_PROG(on_uring_complete, __u64 ring_context, __u64 key)
{
    struct uring_request *request = descriptors_move ? bpf_map_lookup_elem(&uring_requests, &key) : NULL;
    struct draft *draft =
        request ? start_draft_of(DRAFT_COMPLETE, request->pid, request->tid, RECORD_CALL, request->rule)
                : NULL;
    if (!draft || !bpf_core_type_exists(struct io_cmd_data))
        return 0;
    struct task_state *state = state_of(bpf_get_current_task_btf());
    __builtin_memcpy(draft->record.args, &request->values[1], sizeof(draft->record.args));
    draft->record.result = BPF_CORE_READ((struct io_kiocb *)key, cqe.res);
    add_request_operands(draft, request, key, state && state->pid == request->pid);
    if (request->spoiled || !try_submit_draft(draft))
        count_lost(1, rule_at(request->rule)->aspects);
    bpf_map_delete_elem(&uring_requests, &key);
    return 0;
}
