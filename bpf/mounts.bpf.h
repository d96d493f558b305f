/* SPDX-License-Identifier: MIT OR GPL-2.0-only */
/* The mount table of a task that has another than the recorder's, without which its paths mean nothing. */
#pragma once

#include "task.bpf.h"

#define MOUNT_BATCH 32
#define MOUNT_BATCHES 64

static __always_inline struct mount *mount_listed(struct list_head *item)
{
    return (void *)item - bpf_core_field_offset(struct mount, mnt_child);
}

/* Parents come before their children. Returns 0 after the last. */
__noinline long next_mount(__u64 current)
{
    struct mount *mount = (void *)current;
    struct list_head *next = BPF_CORE_READ(mount, mnt_mounts.next);
    for (int i = 0; i < 64; i++) {
        if ((void *)next != (void *)mount + bpf_core_field_offset(struct mount, mnt_mounts))
            return (long)mount_listed(next);
        struct mount *parent = BPF_CORE_READ(mount, mnt_parent);
        if (parent == mount)
            break;
        next = BPF_CORE_READ(mount, mnt_child.next);
        mount = parent;
    }
    return 0;
}

/* Returns whether there is another. */
__noinline int report_mount(struct task_state *state, __u32 which, __u64 first, __u32 index)
{
    struct draft *draft = state ? start_draft(which, state, RECORD_MOUNT, 0) : NULL;
    if (!draft)
        return 0;
    __u64 mount = index ? draft->next_mount : first;
    draft->record.args[0] = index;
    if (mount) {
        draft->record.args[1] = mount;
        draft->record.args[2] = (__u64)BPF_CORE_READ((struct mount *)mount, mnt_parent);
        enter_mount(draft, (void *)mount);
        draft->dentry = draft->mount_root;
        add_place(draft, 0, 0, false);
        draft->next_mount = next_mount(mount);
    }
    return submit_piece(state, draft) && mount;
}

__noinline int report_mount_batch(struct task_state *state, __u32 which, __u64 first, __u32 batch)
{
    for (__u32 i = 0; i < MOUNT_BATCH; i++)
        if (!report_mount(state, which, first, batch * MOUNT_BATCH + i))
            return 0;
    return 1;
}

__noinline int report_mounts_if_new(struct task_state *state, __u32 which)
{
    struct mnt_namespace *space =
        BPF_CORE_READ((struct task_struct *)bpf_get_current_task(), nsproxy, mnt_ns);
    __u64 version = BPF_CORE_READ(space, event), root = (__u64)BPF_CORE_READ(space, root);
    if (!state || !is_foreign(space) || (state->mounts == (__u64)space && state->mounts_version == version))
        return 0;
    for (__u32 batch = 0; batch < MOUNT_BATCHES && report_mount_batch(state, which, root, batch); batch++)
        ;
    state->mounts = state->spoiled ? 0 : (__u64)space;
    state->mounts_version = version;
    return 0;
}
