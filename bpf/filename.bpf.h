/* SPDX-License-Identifier: MIT OR GPL-2.0-only */
/*
 * Sends the kernel's own copies of a call's paths.
 *
 * Another thread can rewrite the caller's string during a call, and calls such as unlink and rename leave no
 * descriptor to check it by. What counts is the struct filename into which getname() copied the string. No
 * tracepoint shows that while it is in use, but kmem_cache_free shows it as it is freed, just before the call
 * returns. lib/collect/record/ebpf/kernel_paths.c compares the two.
 */
#pragma once

#include "call.bpf.h"

/*
 * The third argument of kmem_cache_free when it frees a struct filename. Whether that is the slab cache or
 * its name differs between kernels, so it is learnt from the lookup of CALIBRATION_PATH. It is 0 until then.
 */
__u64 filename_cache;

static __always_inline void report_filename(struct task_state *state, __u32 scratch_id, __u64 owner,
                                            __u32 index, __u64 text, bool freed)
{
    struct scratch_buffer *scratch = begin_record(scratch_id, state, RECORD_FILENAME, NO_RULE);
    if (!scratch)
        return;

    scratch->record.filename.owner = owner;
    scratch->record.filename.index = index;
    scratch->record.filename.freed = freed;
    add_text(scratch, 0, text, KERNEL_ADDRESS);
    submit_piece(state, scratch);
}

/* The address of filename.iname, which holds a path of the usual length. */
static __always_inline __u64 embedded_text(__u64 filename)
{
    return filename + bpf_core_field_offset(struct filename, iname);
}

/* `object` may be of any type. */
static __always_inline bool is_calibration_filename(__u64 object)
{
    char text[sizeof(CALIBRATION_PATH)];
    bool same = !bpf_probe_read_kernel(text, sizeof(text), (void *)embedded_text(object));

    for (int i = 0; i < sizeof(text); i++)
        same &= text[i] == CALIBRATION_PATH[i];
    return same && (__u64)BPF_CORE_READ((struct filename *)object, name) == embedded_text(object);
}

/* No text in UTF-8 looks like this. */
static __always_inline bool is_kernel_address(__u64 value)
{
    return value >> 56 == 0xff;
}

SEC("raw_tp/kmem_cache_free")
int BPF_PROG(on_cache_free, __u64 call_site, __u64 object, __u64 cache)
{
    if (!filename_cache) {
        if (is_calibration_filename(object))
            filename_cache = cache;
        return 0;
    }
    if (cache != filename_cache)
        return 0;

    struct task_struct *task = bpf_get_current_task_btf();
    long number = syscall_number((struct pt_regs *)bpf_task_pt_regs(task));
    if (!rule_at(rule_index(task, number))->by_name)
        return 0;

    struct task_state *state = state_of(task);
    if (!state || state->filenames >= MAX_FILENAMES)
        return 0;

    /*
     * A long path is not embedded. Before Linux 7.0 it takes up the whole of the object, so `name` is only
     * its first eight bytes. From 7.0, `name` points to a buffer that has just been freed.
     */
    __u64 name = (__u64)BPF_CORE_READ((struct filename *)object, name);
    bool embedded = name == embedded_text(object);
    bool freed = !embedded && is_kernel_address(name);
    __u64 text = embedded || freed ? name : object;

    report_filename(state, SCRATCH_FILENAME, state->tid, state->filenames++, text, freed);
    return 0;
}
