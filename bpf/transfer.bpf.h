/* SPDX-License-Identifier: MIT OR GPL-2.0-only */
/* Reads and writes, summed into runs. */
#pragma once

#include "call.bpf.h"

#define RUN_REPORT_INTERVAL 100000000
#define MESSAGES_LIMIT 1024

static __always_inline __u64 offset_before(struct file *file, __u64 bytes)
{
    __u64 after = BPF_CORE_READ(file, f_pos);
    return after >= bytes ? after - bytes : 0;
}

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
    return offset_before(file, transfer->bytes);
}

static __always_inline struct run *run_of(struct task_state *state, __u32 operand, __u32 fd)
{
    __u64 slot = operand * (RUN_SLOTS / 2) + fd % (RUN_SLOTS / 2);
    barrier_var(slot);
    return &state->runs[slot % RUN_SLOTS];
}

/* The first call of a run is reported at once, which puts it in order with what other threads do. */
__noinline int start_run(struct task_state *state, struct call *call, struct transfer *transfer)
{
    if (!state || !call || !transfer)
        return 0;
    const struct rule *rule = rule_at(call->rule);
    const struct operand_rule *operand = &rule->operands[transfer->operand & 1];
    __u32 fd = *value_at(call, operand->fd);
    __u32 slot = (transfer->operand & 1) * (RUN_SLOTS / 2) + fd % (RUN_SLOTS / 2);
    struct run *run = run_of(state, transfer->operand, fd);
    if (run->totals.calls)
        flush_run(state, slot);
    run->file = run->settled = 0;
    struct draft *draft = start_draft(DRAFT_EXIT, state, RECORD_RUN_START, call->rule);
    if (!draft)
        return 0;
    draft->record.run = (struct run_totals){.bytes = transfer->bytes,
                                            .offset = transfer->offset,
                                            .last = draft->record.time,
                                            .calls = 1,
                                            .seeks = 0,
                                            .error = transfer->error,
                                            .slot = slot};
    struct file *file = (void *)transfer->file;
    int type = add_descriptor(draft, state, 0, fd, transfer->file) & S_IFMT;
    if (transfer->address)
        add_blob(draft, transfer->address,
                 transfer->address_size < BLOB_SIZE ? transfer->address_size : BLOB_SIZE);
    if (!submit_draft(state, draft, rule->aspects) || transfer->address)
        return 0;

    run->file = transfer->file;
    run->inode = call->shared ? (__u64)BPF_CORE_READ(file, f_inode) : 0;
    run->next_offset = transfer->offset + transfer->bytes;
    run->started = draft->record.time;
    run->rule = call->rule;
    run->fd = fd;
    run->totals.error = transfer->error;
    run->totals.slot = slot;
    run->seekable = type == S_IFREG || type == S_IFBLK;
    run->settled = !call->shared && !call->compat && !transfer->error && !operand->offset && !rule->blob &&
                   rule->action == ACTION_TRANSFER && !(rule->operands[0].fd && rule->operands[1].fd);
    state->open_runs = 1;
    return 0;
}

/* Verdicts order a write to a file against other events. For the rest, the time of the tick will do. */
static __always_inline void extend_run(struct task_state *state, struct run *run, __u64 offset, __u64 bytes)
{
    struct run_totals *totals = &run->totals;
    __u64 jiffy = bpf_jiffies64();
    bool first = !totals->calls++;
    if (first)
        totals->offset = offset;
    totals->seeks += offset != run->next_offset;
    totals->bytes += bytes;
    run->next_offset = offset + bytes;
    if (!first && jiffy == run->jiffy && !(run->seekable && totals->slot >= RUN_SLOTS / 2))
        return;
    run->jiffy = jiffy;
    totals->last = bpf_ktime_get_ns();
    if (totals->last - run->started > RUN_REPORT_INTERVAL) {
        flush_run(state, totals->slot);
        run->started = totals->last;
    }
}

/* The hot path: one more plain read or write of a settled run. Returns whether it was one. */
static __always_inline bool extend_settled_run(struct task_state *state, __u32 rule, __u32 fd, __s64 result)
{
    struct run *run = run_of(state, rule_at(rule)->operands[1].fd != NOWHERE, fd);
    if (!run->settled || run->rule != rule || run->fd != fd || result < 0 || descriptors_move)
        return false;
    __u64 offset = run->next_offset;
    if (run->seekable)
        offset = offset_before((struct file *)run->file, result);
    extend_run(state, run, offset, result);
    return true;
}

/* Returns whether the transfer belongs to no run yet. */
__noinline int join_run(struct task_state *state, struct call *call, struct transfer *transfer)
{
    if (!state || !call || !transfer)
        return 0;
    __u32 operand = transfer->operand & 1;
    __u32 fd = *value_at(call, rule_at(call->rule)->operands[operand].fd);
    struct run *run = run_of(state, operand, fd);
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
    transfer->file = (__u64)file;
    transfer->offset = transfer_offset(call, transfer, file);
    if (!same || transfer->address)
        return 1;
    extend_run(state, run, transfer->offset, transfer->bytes);
    return 0;
}

static __always_inline void add_transfer(struct task_state *state, struct call *call,
                                         struct transfer *transfer)
{
    if (join_run(state, call, transfer))
        start_run(state, call, transfer);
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
    if (!state || !call || index >= (__s64)call->values[FROM_RESULT])
        return 0;
    __u64 stride = call->compat ? 32 : 64, header = call->values[2] + index * stride;
    struct transfer *transfer = &state->transfer;
    *transfer = (struct transfer){.operand = rule_at(call->rule)->operands[1].fd != NOWHERE};
    bpf_probe_read_user(&transfer->bytes, 4, (void *)(header + stride / 8 * 7));
    if (transfer->operand)
        load_destination(call, transfer, header);
    add_transfer(state, call, transfer);
    return 1;
}

static __always_inline void report_transfers(struct task_state *state, struct call *call,
                                             const struct rule *rule)
{
    __s64 result = (__s64)call->values[FROM_RESULT];
    struct transfer *transfer = &state->transfer;
    *transfer = (struct transfer){.bytes = result > 0 ? result : 0, .error = result < 0 ? -result : 0};
    if (rule->action == ACTION_MESSAGES && result > 0) {
        /* One long loop, since another level of calls would pass the limit of eight frames. */
        for (__u32 index = 0; index < MESSAGES_LIMIT && add_message(state, call, index); index++)
            ;
        return;
    }
    if (rule->operands[0].fd)
        add_transfer(state, call, transfer);
    if (!rule->operands[1].fd)
        return;
    transfer->operand = 1;
    if (rule->action != ACTION_TRANSFER) {
        load_destination(call, transfer, call->values[2]);
    } else if (rule->blob) {
        transfer->address = *value_at(call, rule->blob);
        transfer->address_size = blob_size(call, rule);
    }
    add_transfer(state, call, transfer);
}
