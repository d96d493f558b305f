/* SPDX-License-Identifier: MIT OR GPL-2.0-only */
/*
 * The kernel's own copies of paths. Another thread can rewrite the caller's string during a call, and unlink
 * or rename leaves no descriptor to check it by. No tracepoint shows the copy in use, but one sees it freed.
 */
#pragma once

#include "call.bpf.h"

#define NAMES_LIMIT 4

/* Whatever the tracepoint identifies the cache of paths by; it differs between kernels. */
__u64 names_cache;

static __always_inline void report_name(struct task_state *state, __u32 which, __u64 owner, __u32 index,
                                        __u64 text, bool freed)
{
    struct draft *draft = start_draft(which, state, RECORD_NAME, 0);
    if (!draft)
        return;
    draft->record.args[NAME_OWNER] = owner;
    draft->record.args[NAME_INDEX] = index;
    draft->record.args[NAME_FREED] = freed;
    add_text(draft, 0, text, true);
    submit_piece(state, draft);
}

SEC("raw_tp/kmem_cache_free")
int BPF_PROG(on_free, __u64 caller, __u64 object, __u64 cache)
{
    if (cache != names_cache && names_cache)
        return 0;
    __u64 embedded = object + bpf_core_field_offset(struct filename, iname);
    if (!names_cache) {
        char text[sizeof(CALIBRATION_NAME)];
        bool same = !bpf_probe_read_kernel(text, sizeof(text), (void *)embedded);
        for (int i = 0; i < sizeof(text); i++)
            same &= text[i] == CALIBRATION_NAME[i];
        if (same && (__u64)BPF_CORE_READ((struct filename *)object, name) == embedded)
            names_cache = cache;
        return 0;
    }
    struct task_struct *task = bpf_get_current_task_btf();
    if (!rule_at(rule_index(task, syscall_number((void *)bpf_task_pt_regs(task))))->by_name)
        return 0;
    struct task_state *state = state_of(task);
    if (!state || state->names >= NAMES_LIMIT)
        return 0;
    /* A long path is kept apart: before Linux 7.0 it is the object, and later it has just been freed. */
    __u64 text = (__u64)BPF_CORE_READ((struct filename *)object, name);
    bool apart = text >> 56 == 0xff && text != embedded;
    report_name(state, DRAFT_NAME, state->tid, state->names++, apart || text == embedded ? text : object,
                apart);
    return 0;
}
