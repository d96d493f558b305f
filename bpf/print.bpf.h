/* SPDX-License-Identifier: MIT OR GPL-2.0-only */
/*
 * Sends what a process writes to descriptors 1 and 2, in which user space looks for lines.
 *
 * There can be any amount of this data, and it must not crowd out other records. So it is sent only while the
 * ring is less than half full. A call that cannot be sent whole is a gap. Gaps are counted for each process,
 * and the counts travel with its later pieces and with its exit, so reporting a gap takes no room of its own.
 */
#pragma once

#include "transfer.bpf.h"

#define PRINT_PIECE_SIZE MAX_BLOB_SIZE
/* Each step sends a piece or ends an iovec, so a call needs UIO_MAXIOV steps and a few more at most. */
#define PRINT_INNER_STEPS 33
#define PRINT_OUTER_STEPS 32
_Static_assert(PRINT_INNER_STEPS *PRINT_OUTER_STEPS >= UIO_MAXIOV + MAX_PRINT_SIZE / PRINT_PIECE_SIZE,
               "too few steps");

enum print_status {
    PRINT_CONTINUES,
    PRINT_DONE,
    PRINT_FAILED
};

/* Whether there is a NUL among the BINARY_SAMPLE_SIZE bytes of the task's memory at `address`. */
__noinline int sample_has_nul(__u64 address)
{
    __u32 scratch_id = SCRATCH_PRINT;
    struct scratch_buffer *scratch = bpf_map_lookup_elem(&scratches, &scratch_id);
    if (!scratch || bpf_probe_read_user(scratch->bytes, BINARY_SAMPLE_SIZE, (void *)address) < 0)
        return false;

    const __u64 *words = (const __u64 *)scratch->bytes;
    __u64 found = 0;
    for (__u32 i = 0; i < BINARY_SAMPLE_SIZE / sizeof(*words); i++)
        found |= nul_bits(words[i]);
    return found != 0;
}

/* User space makes the same test. Making it here too keeps most binary data out of the ring. */
static __always_inline bool is_binary(__u64 end, __u32 size)
{
    return size >= MIN_BINARY_SIZE && sample_has_nul(end - size) && sample_has_nul(end - BINARY_SAMPLE_SIZE);
}

static __always_inline bool load_next_iovec(struct print_cursor *cursor)
{
    __u64 word = cursor->pointer_size == sizeof(__u32) ? sizeof(__u32) : sizeof(__u64);
    const char *iovec = (const char *)cursor->next_iovec;

    cursor->address = 0;
    cursor->next_iovec += 2 * word;
    return !bpf_probe_read_user(&cursor->address, word, iovec) &&
           !bpf_probe_read_user(&cursor->left, word, iovec + word);
}

static __always_inline bool send_print_piece(struct task_state *state, __u64 size)
{
    const struct print_cursor *cursor = &state->print;
    if (bpf_ringbuf_query(&ring, BPF_RB_AVAIL_DATA) + size >= bpf_ringbuf_query(&ring, BPF_RB_RING_SIZE) / 2)
        return false;

    struct scratch_buffer *scratch = begin_record(SCRATCH_PRINT, state, RECORD_PRINT, NO_RULE);
    if (!scratch)
        return false;

    scratch->record.print_gaps = cursor->gaps;
    scratch->record.print.fd = cursor->fd;
    scratch->record.print.written = cursor->written;
    scratch->record.print.size = cursor->size;
    scratch->record.print.offset = cursor->offset;
    return add_blob(scratch, cursor->address, size) && try_submit_scratch(scratch);
}

/* Sends one piece, or passes over one buffer. This and the next return an enum print_status. */
__noinline int print_step(struct task_state *state)
{
    if (!state)
        return PRINT_FAILED;

    struct print_cursor *cursor = &state->print;
    if (!cursor->left && !load_next_iovec(cursor))
        return PRINT_FAILED;

    __u64 skipped = MIN(cursor->skip, cursor->left);
    cursor->skip -= skipped;
    cursor->address += skipped;
    cursor->left -= skipped;
    if (!cursor->left)
        return PRINT_CONTINUES;

    __u64 wanted = MIN(cursor->size - cursor->offset, PRINT_PIECE_SIZE);
    __u64 size = MIN(cursor->left, wanted);
    if (!send_print_piece(state, size))
        return PRINT_FAILED;

    cursor->address += size;
    cursor->left -= size;
    cursor->offset += size;
    return cursor->offset == cursor->size ? PRINT_DONE : PRINT_CONTINUES;
}

__noinline int print_steps(struct task_state *state)
{
    int status = PRINT_CONTINUES;

    for (int i = 0; i < PRINT_INNER_STEPS && status == PRINT_CONTINUES; i++)
        status = print_step(state);
    return status;
}

/* Sends the end of the `written` bytes that a call wrote, or counts a gap. */
static __always_inline void report_print(struct task_state *state, struct call_context *call,
                                         struct print_gaps *gaps, __u32 written)
{
    struct print_cursor *cursor = &state->print;
    __u32 fd = call->values[ARG1];

    *cursor = (struct print_cursor){
        .fd = fd, .written = written, .size = MIN(written, MAX_PRINT_SIZE), .gaps = *gaps};
    if (rule_at(call->rule)->prints == PRINTS_IOVECS) {
        cursor->next_iovec = call->values[ARG2];
        cursor->pointer_size = user_pointer_size(call);
    } else {
        cursor->address = call->values[ARG2];
        cursor->left = written;
        if (is_binary(cursor->address + written, cursor->size))
            cursor->size = BINARY_SAMPLE_SIZE;
    }
    cursor->skip = written - cursor->size;

    int status = PRINT_CONTINUES;
    for (int i = 0; i < PRINT_OUTER_STEPS && status == PRINT_CONTINUES; i++)
        status = print_steps(state);
    if (status != PRINT_DONE)
        __sync_fetch_and_add(&gaps->counts[(fd - 1) % PRINT_FDS], 1);
}

/* For a task that outlives the recording, and so has no exit to carry its counts. */
static __always_inline void report_print_gaps(struct task_state *state)
{
    struct record record = new_record(state, RECORD_PRINT_GAPS, NO_RULE);

    record.print_gaps = state->print_gaps;
    if (record.print_gaps.counts[0] || record.print_gaps.counts[1])
        submit(&record, NO_ASPECTS);
}
