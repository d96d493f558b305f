/* SPDX-License-Identifier: MIT OR GPL-2.0-only */
/*
 * Copies the Python frames of a crashing thread, whose memory will be gone before user space hears of it.
 *
 * The program does not know which processes are Python, nor which version. It looks among the thread's own
 * variables for a pointer to something that is shaped like the PyThreadState of one of python_shapes. From
 * there it sends the blocks of memory that hold the frames, their code objects and what those point to. User
 * space, which does know, reads the stack out of the blocks and then drops them.
 *
 * Each loop is in a global function of its own, so that the verifier goes through it only once.
 */
#pragma once

#include "output.bpf.h"

const volatile struct python_shape python_shapes[MAX_PYTHON_SHAPES];
const volatile __u32 python_shape_count;

/* glibc's struct pthread, with the values of pthread keys, and the thread-local variables are this near. */
#define THREAD_AREA_RADIUS 2048
#define WORDS_PER_GROUP 32
#define MAX_PYTHON_FRAMES 64
#define MAX_OBJECT_BLOCKS 32
/* These are no less than the part of each struct that user space reads. */
#define TSTATE_SIZE 256
#define FRAME_SIZE 112
#define HEADER_SIZE 256
#define MAX_CHARACTER_SIZE 4

static __always_inline __u64 user_word(__u64 address)
{
    __u64 word = 0;

    bpf_probe_read_user(&word, sizeof(word), (void *)address);
    return word;
}

static __always_inline __u64 thread_pointer(void)
{
    struct task_struct *task = bpf_get_current_task_btf();

#ifdef __TARGET_ARCH_x86
    return BPF_CORE_READ(task, thread.fsbase);
#else
    return BPF_CORE_READ(task, thread.uw.tp_value);
#endif
}

static __always_inline const volatile struct python_shape *shape_at(__u64 index)
{
    return &python_shapes[index % MAX_PYTHON_SHAPES];
}

static __always_inline __u64 innermost_frame(const volatile struct python_shape *shape, __u64 tstate)
{
    __u64 frame = user_word(tstate + shape->tstate_frame);

    return shape->has_cframe ? user_word(frame + shape->cframe_frame) : frame;
}

static __always_inline __u64 code_of(const volatile struct python_shape *shape, __u64 frame)
{
    return user_word(frame + shape->frame_code) & ~(__u64)shape->tag_mask;
}

/* Whether it is this thread's state, and its frame leads to an object whose name and file are of one type. */
__noinline int has_python_shape(__u64 tstate, __u64 index)
{
    const volatile struct python_shape *shape = shape_at(index);
    __u64 pthread = user_word(tstate + shape->tstate_pthread);
    if (index >= python_shape_count ||
        pthread - thread_pointer() + THREAD_AREA_RADIUS > 2ULL * THREAD_AREA_RADIUS)
        return false;

    __u64 code = code_of(shape, innermost_frame(shape, tstate));
    __u64 name_type = user_word(user_word(code + shape->code_name) + shape->object_type);
    __u64 file_type = user_word(user_word(code + shape->code_file) + shape->object_type);
    __u64 metatype = user_word(name_type + shape->object_type);
    return metatype && name_type == file_type && user_word(metatype + shape->object_type) == metatype;
}

/* Returns the index of its shape, or -1. */
__noinline int find_python_shape(__u64 tstate)
{
    if (!tstate || tstate % sizeof(__u64))
        return -1;

    for (int index = 0; index < MAX_PYTHON_SHAPES; index++)
        if (has_python_shape(tstate, index))
            return index;
    return -1;
}

/* Returns which word of the group at `address` points to the thread's state, or -1. */
__noinline int find_python_state(__u64 address)
{
    for (int word = 0; word < WORDS_PER_GROUP; word++)
        if (find_python_shape(user_word(address + word * sizeof(__u64))) >= 0)
            return word;
    return -1;
}

/* Half of the ring is left to the records that claims depend on. */
__noinline int report_block(struct task_state *state, __u64 address, __u64 end)
{
    if (!state || address >= end ||
        bpf_ringbuf_query(&ring, BPF_RB_AVAIL_DATA) > bpf_ringbuf_query(&ring, BPF_RB_RING_SIZE) / 2)
        return 0;

    struct scratch_buffer *scratch = begin_record(SCRATCH_SIGNAL, state, RECORD_BLOCK, NO_RULE);
    if (scratch && add_blob(scratch, address, MEMORY_BLOCK_SIZE)) {
        scratch->record.block_address = address;
        try_submit_scratch(scratch);
    }
    return 0;
}

__noinline int report_object(struct task_state *state, __u64 address, __u64 size)
{
    __u64 start = address / MEMORY_BLOCK_SIZE * MEMORY_BLOCK_SIZE;

    for (__u64 block = 0; block < MAX_OBJECT_BLOCKS; block++)
        report_block(state, start + block * MEMORY_BLOCK_SIZE, address + size);
    return 0;
}

/* `field` points to a str or a bytes, which both have their length at the same offset. */
static __always_inline void report_sequence(struct task_state *state,
                                            const volatile struct python_shape *shape, __u64 field,
                                            __u64 item_size)
{
    __u64 object = user_word(field);

    report_object(state, object, HEADER_SIZE + user_word(object + shape->object_size) * item_size);
}

/* `callee` is the frame that was reported before. In a recursion, the two share their code. */
__noinline int report_python_frame(struct task_state *state, __u64 index, __u64 frame, __u64 callee)
{
    const volatile struct python_shape *shape = shape_at(index);
    __u64 code = code_of(shape, frame);
    if (!frame)
        return 0;

    report_object(state, frame, FRAME_SIZE);
    if (code == code_of(shape, callee))
        return 0;

    report_object(state, code, HEADER_SIZE);
    report_sequence(state, shape, code + shape->code_name, MAX_CHARACTER_SIZE);
    report_sequence(state, shape, code + shape->code_file, MAX_CHARACTER_SIZE);
    report_sequence(state, shape, code + shape->code_line_table, 1);
    if (shape->code_tlbc)
        report_object(state, user_word(code + shape->code_tlbc), MEMORY_BLOCK_SIZE);
    return 0;
}

__noinline int report_python_frames(struct task_state *state, __u64 tstate)
{
    __u64 index = find_python_shape(tstate);
    const volatile struct python_shape *shape = shape_at(index);
    __u64 frame_previous = shape->frame_previous;

    report_object(state, tstate, TSTATE_SIZE);
    report_object(state, user_word(tstate + shape->tstate_frame), FRAME_SIZE);

    __u64 frame = innermost_frame(shape, tstate);
    __u64 callee = 0;
    for (int depth = 0; depth < MAX_PYTHON_FRAMES; depth++) {
        report_python_frame(state, index, frame, callee);
        callee = frame;
        frame = user_word(frame + frame_previous);
    }
    return 0;
}

/* Returns the address of the current thread's PyThreadState, or 0 if it runs no Python code. */
static __always_inline __u64 report_python(struct task_state *state)
{
    const __u64 group_size = WORDS_PER_GROUP * sizeof(__u64);
    __u64 start = thread_pointer() - THREAD_AREA_RADIUS;

    for (__u64 offset = 0; offset < 2ULL * THREAD_AREA_RADIUS; offset += group_size) {
        int word = find_python_state(start + offset);
        if (word < 0)
            continue;

        __u64 tstate = user_word(start + offset + word * sizeof(__u64));
        report_python_frames(state, tstate);
        return tstate;
    }
    return 0;
}
