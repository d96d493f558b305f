/* SPDX-License-Identifier: MIT OR GPL-2.0-only */
/*
 * Coalesces reads and writes, which are far too frequent for a record each.
 *
 * A batch is a series of transfers by one thread with the same file, system call and errno. Its first
 * transfer is sent at once as a RECORD_IO_START, which describes the file and puts the batch in order with
 * what other threads do. Later ones only add to batch.totals. Those are sent as a RECORD_IO_MORE:
 *
 * - when a transfer comes more than BATCH_REPORT_INTERVAL after the batch's last record;
 * - when another batch needs the slot, which is chosen by the direction and the descriptor;
 * - by end_batches(), before the thread reports a call such as open, close or rename, and as it forks, execs
 * or exits. So the thread's I/O is in order with whatever else it does to files.
 *
 * A transfer to an explicit address, as with sendto, is always a batch of its own.
 *
 * Most transfers take the fast path, which does not even look the descriptor up. That is safe if the thread
 * shares its descriptors with no other: then only its own calls can change what the descriptor leads to, and
 * each such call ends its batches.
 */
#pragma once

#include "call.bpf.h"

#define BATCH_REPORT_INTERVAL (100 * NSEC_PER_MSEC)
#define SLOTS_PER_DIRECTION (BATCH_SLOTS / 2)
#define UIO_MAXIOV 1024 /* the most messages that sendmmsg takes */

/* struct mmsghdr, in units of a pointer of the caller's ABI. */
#define MMSGHDR_WORDS 8
#define MMSGHDR_MSG_LEN_WORD 7

/* The operands of a transfer's rule. */
enum {
    OPERAND_READ,
    OPERAND_WRITTEN
};

/* For a rule that has only one of them. */
static __always_inline __u32 sole_operand(const struct rule *rule)
{
    return rule->operands[OPERAND_WRITTEN].fd != NOWHERE ? OPERAND_WRITTEN : OPERAND_READ;
}

static __always_inline __u32 batch_slot(__u32 operand, __u32 fd)
{
    return operand * SLOTS_PER_DIRECTION + fd % SLOTS_PER_DIRECTION;
}

static __always_inline struct batch *batch_in(struct task_state *state, __u64 slot)
{
    barrier_var(slot);
    return &state->batches[slot % BATCH_SLOTS];
}

/* Reports what a batch has added up since its last record. */
__noinline int flush_batch(struct task_state *state, __u32 slot)
{
    if (!state)
        return 0;

    struct batch *batch = &state->batches[slot % BATCH_SLOTS];
    if (!batch->totals.calls)
        return 0;

    struct record record = new_record(state, RECORD_IO_MORE, batch->rule);
    record.io = batch->totals;
    if (!try_submit(&record, sizeof(record)))
        count_lost(batch->totals.calls, rule_at(batch->rule)->aspects);

    batch->totals.bytes = 0;
    batch->totals.calls = 0;
    batch->totals.seeks = 0;
    return 0;
}

static __always_inline void end_batch(struct task_state *state, struct batch *batch, __u32 slot)
{
    if (batch->totals.calls)
        flush_batch(state, slot);
    batch->file = 0;
    batch->fast_path = false;
}

__noinline int end_batches(struct task_state *state)
{
    if (!state || !state->has_batches)
        return 0;

    for (__u32 slot = 0; slot < BATCH_SLOTS; slot++)
        end_batch(state, &state->batches[slot], slot);
    state->has_batches = false;
    return 0;
}

/* Whether the call is a plain read or write: of one file, at its position, with the descriptor in ARG1. */
static __always_inline bool allows_fast_path(const struct call_context *call, const struct rule *rule,
                                             const struct operand_rule *operand)
{
    bool copies = rule->operands[OPERAND_READ].fd && rule->operands[OPERAND_WRITTEN].fd;

    return !call->shared && !call->compat && rule->action == ACTION_TRANSFER && !operand->offset &&
           !rule->blob && !copies;
}

__noinline int start_batch(struct task_state *state, struct call_context *call, struct transfer *transfer)
{
    if (!state || !call || !transfer)
        return 0;

    const struct rule *rule = rule_at(call->rule);
    const struct operand_rule *operand = &rule->operands[transfer->operand & 1];
    __u32 fd = value_at(call, operand->fd);
    __u32 slot = batch_slot(transfer->operand & 1, fd);
    struct batch *batch = batch_in(state, slot);
    end_batch(state, batch, slot);

    struct scratch_buffer *scratch = begin_record(SCRATCH_RETURN, state, RECORD_IO_START, call->rule);
    if (!scratch)
        return 0;
    scratch->record.io = (struct batch_totals){
        .bytes = transfer->bytes,
        .offset = transfer->offset,
        .last = scratch->record.time,
        .calls = 1,
        .error = transfer->error,
        .slot = slot,
    };
    struct file *file = (void *)transfer->file;
    int type = add_file_cached(scratch, state, 0, fd, transfer->file) & S_IFMT;
    if (transfer->address)
        add_blob(scratch, transfer->address, MIN(transfer->address_size, BLOB_SIZE));
    if (!submit_scratch(state, scratch, rule->aspects) || transfer->address)
        return 0;

    batch->file = transfer->file;
    batch->inode = call->shared ? (__u64)BPF_CORE_READ(file, f_inode) : 0;
    batch->next_offset = transfer->offset + transfer->bytes;
    batch->reported = scratch->record.time;
    batch->rule = call->rule;
    batch->fd = fd;
    batch->totals.error = transfer->error;
    batch->totals.slot = slot;
    batch->seekable = type == S_IFREG || type == S_IFBLK;
    batch->fast_path = !transfer->error && allows_fast_path(call, rule, operand);
    state->has_batches = true;
    return 0;
}

static __always_inline void extend_batch(struct task_state *state, struct batch *batch, __u64 offset,
                                         __u64 bytes)
{
    struct batch_totals *totals = &batch->totals;
    __u64 jiffy = bpf_jiffies64();
    bool first = totals->calls == 0;

    if (first)
        totals->offset = offset;
    totals->calls++;
    totals->seeks += offset != batch->next_offset;
    totals->bytes += bytes;
    batch->next_offset = offset + bytes;

    /* Reading the clock is much of the cost, so once a jiffy is enough. The exception is a write to a file,
     * whose order among other events can decide a verdict. */
    bool writes_file = batch->seekable && totals->slot >= SLOTS_PER_DIRECTION;
    if (!first && jiffy == batch->jiffy && !writes_file)
        return;

    batch->jiffy = jiffy;
    totals->last = bpf_ktime_get_ns();
    if (totals->last - batch->reported > BATCH_REPORT_INTERVAL) {
        flush_batch(state, totals->slot);
        batch->reported = totals->last;
    }
}

/* Where the file position was before a transfer of `bytes` moved it. */
static __always_inline __u64 position_before(struct file *file, __u64 bytes)
{
    __u64 after = BPF_CORE_READ(file, f_pos);

    return after >= bytes ? after - bytes : 0;
}

/* Adds a call to its batch if the fast path allows. Returns whether it did. */
static __always_inline bool try_fast_path(struct task_state *state, __u32 rule, __u32 fd, __s64 result)
{
    struct batch *batch = batch_in(state, batch_slot(sole_operand(rule_at(rule)), fd));
    if (!batch->fast_path || batch->rule != rule || batch->fd != fd || result < 0 ||
        fds_change_asynchronously)
        return false;

    __u64 offset = batch->next_offset;
    if (batch->seekable)
        offset = position_before((struct file *)batch->file, result);
    extend_batch(state, batch, offset, result);
    return true;
}

/* The offset in `file` at which the transfer began. */
static __always_inline __u64 transfer_offset(struct call_context *call, const struct transfer *transfer,
                                             struct file *file)
{
    const struct rule *rule = rule_at(call->rule);
    __u8 where = rule->operands[transfer->operand & 1].offset;
    __u64 argument = value_at(call, where);

    /* splice and the like take a pointer, which may be NULL, and have advanced the offset behind it. */
    if (where && rule->offset_pointer && argument) {
        __u64 after = 0;
        bpf_probe_read_user(&after, rule->offset_pointer == sizeof(__u32) ? sizeof(__u32) : sizeof(__u64),
                            (void *)argument);
        return after - transfer->bytes;
    }

    /*
     * A 32-bit program passes an offset in two halves. For preadv2 and pwritev2, -1 means the file position.
     */
    if (call->compat)
        argument |= value_at(call, where + 1) << 32;
    if (where && !rule->offset_pointer && argument != -1ULL)
        return argument;

    return position_before(file, transfer->bytes);
}

/* Fills in the transfer's file and offset, and adds it to its batch. Returns whether it needs a new batch
 * instead. */
__noinline int join_batch(struct task_state *state, struct call_context *call, struct transfer *transfer)
{
    if (!state || !call || !transfer)
        return false;

    __u32 operand = transfer->operand & 1;
    __u32 fd = value_at(call, rule_at(call->rule)->operands[operand].fd);
    struct batch *batch = batch_in(state, batch_slot(operand, fd));
    struct file *file = file_of(call, fd);
    bool matches =
        batch->file == (__u64)file && batch->rule == call->rule && batch->totals.error == transfer->error;

    if (call->shared) {
        if (transfer->bytes)
            check_race(state, call->rule, fd, (__u64)file, state->file_at_entry[operand]);

        /* Another thread may have closed the file, and a new struct file may have been given its address. */
        if (matches)
            matches = changes_of(fd)->closed < batch->reported &&
                      batch->inode == (__u64)BPF_CORE_READ(file, f_inode);
    }
    if (!file)
        return false;

    transfer->file = (__u64)file;
    transfer->offset = transfer_offset(call, transfer, file);
    if (!matches || transfer->address)
        return true;

    extend_batch(state, batch, transfer->offset, transfer->bytes);
    return false;
}

static __always_inline void add_transfer(struct task_state *state, struct call_context *call,
                                         struct transfer *transfer)
{
    if (join_batch(state, call, transfer))
        start_batch(state, call, transfer);
}

/* Reads msg_name and msg_namelen, with which a struct msghdr begins. */
static __always_inline void load_destination(struct call_context *call, struct transfer *transfer,
                                             __u64 msghdr)
{
    __u64 pointer_size = user_pointer_size(call);

    bpf_probe_read_user(&transfer->address, pointer_size, (void *)msghdr);
    bpf_probe_read_user(&transfer->address_size, sizeof(__u32), (void *)(msghdr + pointer_size));
    if (!transfer->address_size)
        transfer->address = 0;
}

/* Adds one message of sendmmsg or recvmmsg. Returns false if `index` is past the last. */
__noinline int add_message(struct task_state *state, struct call_context *call, __u32 index)
{
    if (!state || !call || index >= result_of(call))
        return false;

    __u64 word = user_pointer_size(call);
    __u64 mmsghdr = call->values[ARG2] + index * word * MMSGHDR_WORDS;
    struct transfer *transfer = &state->transfer;

    *transfer = (struct transfer){.operand = sole_operand(rule_at(call->rule))};
    bpf_probe_read_user(&transfer->bytes, sizeof(__u32), (void *)(mmsghdr + word * MMSGHDR_MSG_LEN_WORD));
    if (transfer->operand == OPERAND_WRITTEN)
        load_destination(call, transfer, mmsghdr);
    add_transfer(state, call, transfer);
    return true;
}

/* The slow path: adds each of the call's transfers to a batch. */
static __always_inline void report_transfers(struct task_state *state, struct call_context *call,
                                             const struct rule *rule)
{
    __s64 result = result_of(call);

    if (rule->action == ACTION_MESSAGES && result > 0) {
        /* This is one long loop, because another level of calls would pass the limit of eight frames. */
        for (__u32 index = 0; index < UIO_MAXIOV; index++)
            if (!add_message(state, call, index))
                break;
        return;
    }

    struct transfer *transfer = &state->transfer;
    *transfer = (struct transfer){
        .bytes = result > 0 ? result : 0,
        .operand = OPERAND_READ,
        .error = result < 0 ? -result : 0,
    };
    if (rule->operands[OPERAND_READ].fd)
        add_transfer(state, call, transfer);
    if (!rule->operands[OPERAND_WRITTEN].fd)
        return;

    transfer->operand = OPERAND_WRITTEN;
    if (rule->action != ACTION_TRANSFER) {
        load_destination(call, transfer, call->values[ARG2]);
    } else if (rule->blob) {
        transfer->address = value_at(call, rule->blob);
        transfer->address_size = blob_size(call, rule);
    }
    add_transfer(state, call, transfer);
}
