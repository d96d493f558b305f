/* SPDX-License-Identifier: MIT OR GPL-2.0-only */
/* Builds the records of the system calls that are reported one by one. Each call's rule says what goes into
 * it. */
#pragma once

#include <linux/aio_abi.h>
#include <linux/fs.h>
#include <linux/mman.h>

#include "transfer.bpf.h"

#define PROC_FD_PREFIX "/proc/self/fd/"
#define PROC_FD_PREFIX_LENGTH (sizeof(PROC_FD_PREFIX) - 1)
#define MAX_FD_DIGITS 7

/* The most requests that are reported of one io_submit, and how many of them the inner loop takes. */
#define MAX_AIO_REQUESTS 1024
#define AIO_GROUP_SIZE 32

/*
 * Set once a writable file has been mapped shared but read-only. Until then, no mprotect can lead to a write.
 */
bool mprotect_matters;

/*
 * Returns N if the user's string is /proc/self/fd/N or a path below that, and otherwise -1. glibc changes
 * open files through such paths, which will mean something else or nothing by the time that user space sees
 * them.
 */
__noinline int parse_proc_fd(__u64 path)
{
    union path_start {
        char text[24];
        __u64 words[3];
    };
    const union path_start prefix = {.text = PROC_FD_PREFIX};
    union path_start start = {0};

    bpf_probe_read_user_str(start.text, sizeof(start), (void *)path);

    /* This compares a word at a time. The shift drops the two bytes of the second word that follow the
     * prefix. */
    if (start.words[0] != prefix.words[0] || start.words[1] << 16 != prefix.words[1] << 16)
        return -1;

    int fd = 0;
    for (int digits = 0; digits <= MAX_FD_DIGITS; digits++) {
        char next = start.text[PROC_FD_PREFIX_LENGTH + digits];
        if (next < '0' || next > '9')
            return digits && (next == '\0' || next == '/') ? fd : -1;
        fd = fd * 10 + next - '0';
    }
    return -1;
}

static __always_inline bool is_absolute(__u64 user_path)
{
    char first = 0;

    bpf_probe_read_user(&first, 1, (void *)user_path);
    return first == '/';
}

/* Adds a descriptor's file, or a path and the directory at which it starts. */
__noinline int add_operand(struct scratch_buffer *scratch, struct task_state *state,
                           struct call_context *call, __u32 operand)
{
    if (!scratch || !state || !call)
        return 0;

    const struct operand_rule *where = &rule_at(call->rule)->operands[operand & 1];
    if (where->fd == NOWHERE)
        return 0;

    __u64 path = value_at(call, where->path);
    int fd = (int)value_at(call, where->fd);
    bool via_proc_fd = false;
    if (path) {
        add_text(scratch, operand, path, USER_ADDRESS);
        if (is_absolute(path)) {
            fd = parse_proc_fd(path);
            if (fd < 0)
                return 0;
            via_proc_fd = true;
        }
    }

    bool may_race = call->shared && result_of(call) >= 0;
    if (fd == AT_FDCWD && (where->path || where->fd == FROM_CWD)) {
        if (may_race && rule_at(call->rule)->by_name)
            check_race(state, call->rule, fd, 0, 0);
        return add_cwd(scratch, operand);
    }

    struct file *file = file_of(call, fd);
    add_file_via(scratch, operand, file, via_proc_fd);
    if (may_race) {
        /* on_enter has looked up only the descriptors that are arguments. */
        bool seen_at_entry = !via_proc_fd && where->fd != FROM_CWD && where->fd != FROM_RESULT;
        check_race(state, call->rule, fd, (__u64)file,
                   seen_at_entry ? state->file_at_entry[operand & 1] : (__u64)file);
    }
    return 0;
}

/* Begins a RECORD_CALL with the call's arguments and result. */
static __always_inline struct scratch_buffer *begin_call_record(__u32 scratch_id, struct task_state *state,
                                                                struct call_context *call)
{
    struct scratch_buffer *scratch = begin_record(scratch_id, state, RECORD_CALL, call->rule);

    if (scratch) {
        __builtin_memcpy(scratch->record.args, &call->values[ARG1], sizeof(scratch->record.args));
        scratch->record.result = result_of(call);
    }
    return scratch;
}

/* Puts something that user space needs in the place of an argument that it does not. */
static __always_inline void set_argument(struct scratch_buffer *scratch, int where, __u64 value)
{
    scratch->record.args[where - ARG1] = value;
}

/* A call that only makes a new descriptor or finds nothing leaves the fd caches valid. Any other may not. */
static __always_inline bool may_outdate_fd_caches(const struct rule *rule)
{
    return !rule_opens_file(rule) && rule->operands[0].fd != FROM_RESULT && rule->action != ACTION_LOOKUP;
}

__noinline int report_call(struct task_state *state, struct call_context *call)
{
    if (!state || !call)
        return 0;

    const struct rule *rule = rule_at(call->rule);
    if (rule->action != ACTION_LOOKUP)
        end_batches(state);
    struct scratch_buffer *scratch = begin_call_record(SCRATCH_RETURN, state, call);
    if (!scratch)
        return 0;

    __s64 result = result_of(call);
    if (may_outdate_fd_caches(rule))
        invalidate_fd_caches();
    if (rule->timed)
        set_argument(scratch, BEGAN_AT, state->began);

    add_operand(scratch, state, call, 0);
    if (rule_opens_file(rule) && !call->shared && result >= 0) {
        fd_cache_forget(state, result);
        add_file_cached(scratch, state, 1, result, (__u64)file_of(call, result));
    } else if (rule->operands[1].fd) {
        add_operand(scratch, state, call, 1);
    }

    if (!call->same_mounts && looks_up_path(rule))
        add_root_if_different(scratch);
    if (rule->text)
        add_text(scratch, OPERAND_OTHER, value_at(call, rule->text), USER_ADDRESS);
    if (rule->blob)
        add_blob(scratch, value_at(call, rule->blob), blob_size(call, rule));

    submit_scratch(state, scratch, rule->aspects);
    return 0;
}

/*
 * Reports an fcntl that has duplicated a descriptor or set close-on-exec. A walk of a directory tree makes
 * several for each directory, and they change no path, so they use the fd cache.
 */
__noinline int report_fcntl(struct task_state *state, struct call_context *call)
{
    if (!state || !call)
        return 0;

    end_batches(state);
    struct scratch_buffer *scratch = begin_call_record(SCRATCH_RETURN, state, call);
    if (!scratch)
        return 0;

    __u32 fd = call->values[ARG1];
    int type = add_file_cached(scratch, state, 0, fd, (__u64)file_of(call, fd)) & S_IFMT;

    /* A socket may yet get its addresses from a send, as with TCP Fast Open, which outdates no cache. */
    if (type == S_IFSOCK)
        fd_cache_forget(state, fd);
    if ((__u32)call->values[ARG2] != F_SETFD)
        fd_cache_duplicate(scratch, state, fd, result_of(call));
    submit_scratch(state, scratch, rule_at(call->rule)->aspects);
    return 0;
}

/* Called on entry to close, dup2 and the like, while the descriptor still leads to the file. */
__noinline int report_close(struct task_state *state, struct call_context *call)
{
    if (!state || !call)
        return 0;

    /* chdir closes nothing, and neither does dup2(fd, fd). */
    const struct rule *rule = rule_at(call->rule);
    __u32 fd = value_at(call, rule->operands[0].fd);
    if (fd == AT_FDCWD || (rule->action == ACTION_REPLACE && fd == (__u32)call->values[ARG1]))
        return 0;

    end_batches(state);
    struct scratch_buffer *scratch = begin_call_record(SCRATCH_ENTER, state, call);
    if (!scratch)
        return 0;

    struct file *file = file_of(call, fd);
    if (call->shared)
        changes_of(fd)->closed = scratch->record.time;
    if (!file)
        return 0;

    scratch->record.kind = RECORD_CLOSE;
    add_file_cached(scratch, state, 0, fd, (__u64)file);
    fd_cache_forget(state, fd);
    submit_scratch(state, scratch, rule->aspects);
    return 0;
}

/* Reports FICLONE or FICLONERANGE, with the file that is copied as the second operand. */
__noinline int report_clone(struct task_state *state, struct call_context *call)
{
    if (!state || !call)
        return 0;

    end_batches(state);
    struct scratch_buffer *scratch = begin_call_record(SCRATCH_RETURN, state, call);
    if (!scratch)
        return 0;

    __u32 source_fd = call->values[ARG3];
    if ((__u32)call->values[ARG2] == FICLONERANGE) {
        struct file_clone_range *range = (void *)call->values[ARG3];
        add_blob(scratch, (__u64)range, sizeof(*range));
        bpf_probe_read_user(&source_fd, sizeof(source_fd), &range->src_fd);
    }

    add_operand(scratch, state, call, 0);
    add_file(scratch, 1, file_of(call, source_fd));
    submit_scratch(state, scratch, rule_at(call->rule)->aspects);
    return 0;
}

/* Whether an ioctl on `fd` can change stored data. One on a terminal or a socket cannot. */
__noinline int is_storage(struct call_context *call, __u32 fd)
{
    if (!call)
        return false;

    int type = file_type((__u64)file_of(call, fd));
    return type == S_IFREG || type == S_IFDIR || type == S_IFBLK;
}

static __always_inline void report_ioctl(struct task_state *state, struct call_context *call)
{
    __u32 request = call->values[ARG2];

    if (request == FICLONE || request == FICLONERANGE)
        report_clone(state, call);
    else if (is_storage(call, call->values[ARG1]))
        report_call(state, call);
}

/* Reports brk, mmap, mprotect and the like. */
__noinline int report_memory(struct task_state *state, struct call_context *call)
{
    struct scratch_buffer *scratch = state && call ? begin_call_record(SCRATCH_RETURN, state, call) : NULL;
    if (!scratch)
        return 0;

    const struct rule *rule = rule_at(call->rule);
    __u8 aspects = rule->aspects;
    scratch->record.resident = resident_pages(BPF_CORE_READ(current_task(), mm));
    if (rule->action == ACTION_BRK)
        set_argument(scratch, ARG2, BPF_CORE_READ(current_task(), mm, start_brk));

    __u64 protection = call->values[ARG3], flags = call->values[ARG4];
    if (rule->action == ACTION_MMAP && !(flags & MAP_ANONYMOUS)) {
        struct file *file = file_of(call, call->values[ARG5]);
        add_operand(scratch, state, call, 0);

        /* The file can be changed through this mapping, so its loss would affect more than the figures of
         * memory. */
        if (flags & MAP_SHARED && BPF_CORE_READ(file, f_mode) & FMODE_WRITE) {
            aspects = ALL_ASPECTS;
            if (!(protection & PROT_WRITE))
                mprotect_matters = true;
        }
    }

    submit_scratch(state, scratch, aspects);
    return 0;
}

/*
 * Reports one request of io_submit(context, count, iocbs), as a call whose second argument is the address of
 * the struct iocb. Its third says that the report is not certain. Returns false if `index` is past the last
 * request.
 */
__noinline int report_aio_request(struct task_state *state, struct call_context *call, __u32 index)
{
    if (!state || !call || index >= call->values[FROM_RESULT])
        return false;

    struct scratch_buffer *scratch = begin_call_record(SCRATCH_RETURN, state, call);
    if (!scratch)
        return false;

    __u64 iocb = 0, pointer_size = user_pointer_size(call);
    __u32 fd = -1;
    bpf_probe_read_user(&iocb, pointer_size, (void *)(call->values[ARG3] + index * pointer_size));
    bpf_probe_read_user(&fd, sizeof(fd), &((struct iocb *)iocb)->aio_fildes);

    set_argument(scratch, ARG2, iocb);
    set_argument(scratch, ARG3, call->shared || call->values[FROM_RESULT] > MAX_AIO_REQUESTS);
    add_blob(scratch, iocb, sizeof(struct iocb));
    add_file(scratch, 0, file_of(call, fd));
    submit_scratch(state, scratch, rule_at(call->rule)->aspects);
    return true;
}

__noinline int report_aio_group(struct task_state *state, struct call_context *call, __u32 first)
{
    for (__u32 i = 0; i < AIO_GROUP_SIZE; i++)
        if (!report_aio_request(state, call, first + i))
            return false;
    return true;
}

static __always_inline void report_aio_requests(struct task_state *state, struct call_context *call)
{
    for (__u32 first = 0; first < MAX_AIO_REQUESTS; first += AIO_GROUP_SIZE)
        if (!report_aio_group(state, call, first))
            break;
}

/* Reports io_getevents(context, min_count, count, events) with the events that it returned. */
__noinline int report_aio_results(struct task_state *state, struct call_context *call)
{
    struct scratch_buffer *scratch = state && call ? begin_call_record(SCRATCH_RETURN, state, call) : NULL;
    if (!scratch)
        return 0;

    __u64 size = call->values[FROM_RESULT] * sizeof(struct io_event);
    add_blob(scratch, call->values[ARG4], MIN(size, MAX_BLOB_SIZE));
    submit_scratch(state, scratch, rule_at(call->rule)->aspects);
    return 0;
}
