/* SPDX-License-Identifier: MIT OR GPL-2.0-only */
/*
 * Reports the operations of io_uring, on Linux 6.0 or later.
 *
 * They are read from the kernel's own struct io_kiocb, and not from the submission queue, which the program
 * can rewrite. on_uring_submit runs in the submitting thread or in the ring's SQPOLL thread. It sends the
 * operation's paths and saves its other values in the map uring_requests. on_uring_complete runs in whichever
 * task completes the request, and sends a RECORD_CALL, as if a system call had returned.
 */
#pragma once

#include <linux/io_uring.h>

#include "filename.bpf.h"
#include "mounts.bpf.h"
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

/*
 * The data of each kind of operation, such as struct io_open, overlays this at the start of struct io_kiocb.
 */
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

/* The offset of a pointer to a struct filename, in either layout. */
#define FILENAME_OFFSET(type, field) \
    (bpf_core_type_exists(struct delayed_filename) ? bpf_core_field_offset(struct type##___delayed, field) \
                                                   : bpf_core_field_offset(struct type, field))

/* A bit of the first byte of io_kiocb.flags: the request has no completion if it succeeds. */
#define REQ_F_CQE_SKIP (1 << 6)

/* The key is the address of the struct io_kiocb, which the functions below call `req`, as the kernel does. */
struct {
    __uint(type, BPF_MAP_TYPE_HASH);
    __uint(map_flags, BPF_F_NO_PREALLOC);
    __uint(max_entries, 32768);
    __type(key, __u64);
    __type(value, struct uring_request);
} uring_requests SEC(".maps");

/*
 * Whether the kernel has the types above. visit_tasks sets it, and user space attaches these hooks only then.
 */
bool uring_supported;

/* file_of() for the current task outside a system call. */
static __always_inline struct file *current_file(__u32 fd)
{
    struct fdtable *table = BPF_CORE_READ(current_task(), files, fdt);
    struct call_context call = {.fd_array = (__u64)BPF_CORE_READ(table, fd),
                                .max_fds = BPF_CORE_READ(table, max_fds)};

    return file_of(&call, fd);
}

/* Submission. */

/* Sends the path whose struct filename is pointed to at `offset` in the request. */
__noinline int report_request_path(struct task_state *state, __u64 req, __u32 index, __u64 offset)
{
    struct filename *filename = NULL;

    bpf_probe_read_kernel(&filename, sizeof(void *), (void *)(req + offset));
    if (state)
        report_filename(state, SCRATCH_URING_SUBMIT, req, index, (__u64)BPF_CORE_READ(filename, name), false);
    return 0;
}

/* struct io_rename and struct io_link have the same fields, but CO-RE needs to be told the type. */
#define LOAD_TWO_PATHS(type, state, req, values) \
    do { \
        (values)[URING_FD] = BPF_CORE_READ((struct type *)(req), old_dfd); \
        (values)[URING_SECOND_FD] = BPF_CORE_READ((struct type *)(req), new_dfd); \
        (values)[URING_FLAGS] = BPF_CORE_READ((struct type *)(req), flags); \
        report_request_path(state, req, 0, FILENAME_OFFSET(type, oldpath)); \
        report_request_path(state, req, 1, FILENAME_OFFSET(type, newpath)); \
    } while (0)

static __always_inline void load_connect_address(struct uring_request *request, struct io_connect *connect)
{
    __u64 size = (__u32)BPF_CORE_READ(connect, addr_len);

    if (size <= sizeof(request->address) &&
        !bpf_probe_read_user(request->address, size, BPF_CORE_READ(connect, addr)))
        request->address_size = size;
}

/* Saves what is particular to the kind of operation, and sends its paths. */
static __always_inline void load_operation(struct task_state *state, __u64 req, struct uring_request *request)
{
    __u64 *values = request->values;

    switch (request->rule - FIRST_URING_RULE) {
    case IORING_OP_OPENAT:
    case IORING_OP_OPENAT2:
        values[URING_FD] = BPF_CORE_READ((struct io_open *)req, dfd);
        values[URING_FLAGS] = BPF_CORE_READ((struct io_open *)req, how.flags);
        values[URING_DIRECT] = BPF_CORE_READ((struct io_open *)req, file_slot);
        report_request_path(state, req, 0, FILENAME_OFFSET(io_open, filename));
        break;
    case IORING_OP_UNLINKAT:
        values[URING_FD] = BPF_CORE_READ((struct io_unlink *)req, dfd);
        values[URING_FLAGS] = BPF_CORE_READ((struct io_unlink *)req, flags);
        report_request_path(state, req, 0, FILENAME_OFFSET(io_unlink, filename));
        break;
    case IORING_OP_MKDIRAT:
        values[URING_FD] = BPF_CORE_READ((struct io_mkdir *)req, dfd);
        values[URING_MODE] = BPF_CORE_READ((struct io_mkdir *)req, mode);
        report_request_path(state, req, 0, FILENAME_OFFSET(io_mkdir, filename));
        break;
    case IORING_OP_RENAMEAT:
        LOAD_TWO_PATHS(io_rename, state, req, values);
        break;
    case IORING_OP_SYMLINKAT:
    case IORING_OP_LINKAT:
        LOAD_TWO_PATHS(io_link, state, req, values);
        break;
    case IORING_OP_SPLICE:
        break;
    case IORING_OP_CONNECT:
        load_connect_address(request, (struct io_connect *)req);
        break;
    case URING_OP_FTRUNCATE:
        if (bpf_core_type_exists(struct io_ftrunc))
            values[URING_MODE] = BPF_CORE_READ((struct io_ftrunc *)req, len);
        break;
    default:
        /* The data of a read or a write begins with a struct kiocb, which has the offset. */
        values[URING_MODE] = BPF_CORE_READ((struct kiocb *)req, ki_pos);
    }
}

/* Sends a record without waiting for a completion. `fd` is only for RECORD_CLOSE. */
__noinline int report_at_submission(struct task_state *state, __u32 kind, __u32 rule, __u32 fd)
{
    struct scratch_buffer *scratch = state ? begin_record(SCRATCH_URING_SUBMIT, state, kind, rule) : NULL;
    if (!scratch)
        return 0;

    set_argument(scratch, URING_FD, fd);
    if (kind == RECORD_CLOSE) {
        changes_of(fd)->closed = scratch->record.time;
        add_file(scratch, 0, current_file(fd));
    }
    submit_scratch(state, scratch, rule_at(rule)->aspects);
    return 0;
}

/* Says that a request's outcome will not be seen. For one that only reads, that does not matter. */
static __always_inline void report_unfinished(struct task_state *state, __u32 rule)
{
    if (rule_at(rule)->aspects & ~RECORD_ASPECT_READS)
        report_at_submission(state, RECORD_UNFINISHED, rule, 0);
}

/* If the map still has a request at this address, its completion overflowed the ring and passed no
 * tracepoint. */
static __always_inline void drop_stale_request(struct task_state *state, __u64 req)
{
    struct uring_request *stale = bpf_map_lookup_elem(&uring_requests, &req);

    if (stale) {
        report_unfinished(state, stale->rule);
        bpf_map_delete_elem(&uring_requests, &req);
    }
}

static __always_inline bool skips_completion(__u64 req)
{
    __u8 flags = 0;

    bpf_core_read(&flags, sizeof(flags), &((struct io_kiocb *)req)->flags);
    return flags & REQ_F_CQE_SKIP;
}

/* Adds the request to the map, for on_uring_complete. */
static __always_inline void save_request(struct task_state *state, __u64 req, __u32 rule)
{
    static const struct uring_request zeros; /* too large for the stack */

    bpf_map_update_elem(&uring_requests, &req, &zeros, BPF_ANY);
    struct uring_request *request = bpf_map_lookup_elem(&uring_requests, &req);
    if (!request) {
        count_lost(1, rule_at(rule)->aspects);
        return;
    }

    request->submitted = bpf_ktime_get_ns();
    request->pid = state->pid;
    request->tid = state->tid;
    request->rule = rule;
    request->values[URING_REQUEST] = req;
    if (rule_at(rule)->timed)
        request->values[BEGAN_AT] = request->submitted;

    if (rule_at(rule)->operands[0].path)
        report_mounts_if_new(state, SCRATCH_URING_SUBMIT);
    load_operation(state, req, request);

    /* Those pieces belong to the record of the completion, and not to the task's next one. */
    request->partly_dropped = state->partly_dropped;
    state->partly_dropped = false;
}

/* The tracepoint's name depends on the kernel, so user space attaches this by hand. */
SEC("raw_tp")
int BPF_PROG(on_uring_submit, __u64 req)
{
    struct task_state *state = state_of(bpf_get_current_task_btf());
    if (!state || !bpf_core_type_exists(struct io_cmd_data))
        return 0;

    __u32 opcode = BPF_CORE_READ((struct io_kiocb *)req, opcode);
    __u32 rule = opcode < URING_LIMIT ? FIRST_URING_RULE + opcode : UNKNOWN_RULE;
    fds_change_asynchronously = true;
    end_batches(state);
    drop_stale_request(state, req);

    switch (rule_at(rule)->action) {
    case ACTION_SUCCESS:
        /* These are the operations that we cannot follow. They are a blind spot, whatever their outcome. */
        report_at_submission(state, RECORD_CALL, rule, 0);
        break;
    case ACTION_CLOSE:
        if (!BPF_CORE_READ((struct io_close *)req, file_slot))
            report_at_submission(state, RECORD_CLOSE, rule, BPF_CORE_READ((struct io_close *)req, fd));
        break;
    case ACTION_REPORT:
        if (skips_completion(req))
            report_unfinished(state, rule);
        else
            save_request(state, req, rule);
        break;
    default:
        break;
    }
    return 0;
}

/* Completion. */

/*
 * Adds the directory at which a relative path starts. The kernel looked it up at some time between the
 * submission and now, so it is left out if it has changed meanwhile.
 */
__noinline int add_base_directory(struct scratch_buffer *scratch, __u32 operand, int fd, __u64 submitted)
{
    struct fd_changes *changes = changes_of(fd);
    if (changes->replacing || changes->replaced >= submitted)
        return 0;

    if (fd == AT_FDCWD)
        add_cwd(scratch, operand);
    else if (changes->closed < submitted)
        add_file(scratch, operand, current_file(fd));
    return 0;
}

/* Adds an operand that has to be looked up in the current task. */
static __always_inline void add_task_operand(struct scratch_buffer *scratch,
                                             const struct uring_request *request, __u32 operand)
{
    const struct operand_rule *where = &rule_at(request->rule)->operands[operand];

    if (where->path) {
        int fd = request->values[where->fd == URING_FD ? URING_FD : URING_SECOND_FD];
        add_base_directory(scratch, operand, fd, request->submitted);
    } else if (where->fd == FROM_CWD) {
        add_cwd(scratch, operand);
    } else if (where->fd == FROM_RESULT && !request->values[URING_DIRECT]) {
        add_file(scratch, operand, current_file(scratch->record.result));
    }
}

static __always_inline void add_request_operands(struct scratch_buffer *scratch,
                                                 const struct uring_request *request, __u64 req)
{
    const struct rule *rule = rule_at(request->rule);

    /* An operation on a descriptor holds its own reference to the file. */
    if (!rule->operands[0].path && rule->operands[0].fd != FROM_RESULT)
        add_file(scratch, 0, BPF_CORE_READ((struct io_kiocb *)req, file));

    /* Other descriptors and directories can be looked up only in the process that made the request. */
    struct task_state *state = state_of(bpf_get_current_task_btf());
    if (state && state->pid == request->pid) {
        add_task_operand(scratch, request, 0);
        add_task_operand(scratch, request, 1);
        if (rule->operands[0].path)
            add_root_if_different(scratch);
    }

    struct record_part *part = begin_part(scratch, sizeof(request->address));
    if (part && request->address_size) {
        bpf_probe_read_kernel(part + 1, sizeof(request->address), request->address);
        end_part(scratch, part, PART_BLOB, OPERAND_OTHER, request->address_size);
    }
}

SEC("raw_tp")
int BPF_PROG(on_uring_complete, __u64 ring_context, __u64 req)
{
    /* Until on_uring_submit sets this flag, the map is empty. */
    if (!fds_change_asynchronously || !bpf_core_type_exists(struct io_cmd_data))
        return 0;

    struct uring_request *request = bpf_map_lookup_elem(&uring_requests, &req);
    if (!request)
        return 0;

    struct scratch_buffer *scratch =
        begin_record_for(SCRATCH_URING_COMPLETE, request->pid, request->tid, RECORD_CALL, request->rule);
    if (!scratch)
        return 0;

    __builtin_memcpy(scratch->record.args, &request->values[ARG1], sizeof(scratch->record.args));
    scratch->record.result = BPF_CORE_READ((struct io_kiocb *)req, cqe.res);
    add_request_operands(scratch, request, req);
    if (request->partly_dropped || !try_submit_scratch(scratch))
        count_lost(1, rule_at(request->rule)->aspects);

    bpf_map_delete_elem(&uring_requests, &req);
    return 0;
}
