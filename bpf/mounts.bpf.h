/* SPDX-License-Identifier: MIT OR GPL-2.0-only */
/*
 * Sends the mount table of a task whose mounts are not the recorder's. User space needs it to resolve that
 * task's paths, and cannot read it from /proc, because the task may have changed it or exited by then.
 */
#pragma once

#include "describe.bpf.h"

/* At most MOUNT_GROUPS * MOUNT_GROUP_SIZE mounts are sent. */
#define MOUNT_GROUP_SIZE 32
#define MOUNT_GROUPS 64
#define MAX_MOUNT_DEPTH 64

/* The kernel's next_mnt(): goes through the tree with parents before their children. Returns 0 after the
 * last. */
__noinline long next_mount(__u64 current)
{
    struct mount *mount = (void *)current;
    struct list_head *next = BPF_CORE_READ(mount, mnt_mounts.next);

    for (int i = 0; i < MAX_MOUNT_DEPTH; i++) {
        struct list_head *children = (void *)mount + bpf_core_field_offset(struct mount, mnt_mounts);
        if (next != children)
            return (long)CORE_CONTAINER_OF(next, struct mount, mnt_child);

        struct mount *parent = BPF_CORE_READ(mount, mnt_parent);
        if (parent == mount)
            break;
        next = BPF_CORE_READ(mount, mnt_child.next);
        mount = parent;
    }
    return 0;
}

/* Sends the next mount, or the entry that ends the table. Returns whether to go on. */
__noinline int report_mount(struct task_state *state, __u32 scratch_id, __u64 root_mount, __u32 index)
{
    struct scratch_buffer *scratch = state ? begin_record(scratch_id, state, RECORD_MOUNT, NO_RULE) : NULL;
    if (!scratch)
        return false;

    __u64 mount = index ? scratch->next_mount : root_mount;
    scratch->record.mount.index = index;
    if (mount) {
        scratch->record.mount.id = mount;
        scratch->record.mount.parent_id = (__u64)BPF_CORE_READ((struct mount *)mount, mnt_parent);

        /* The two paths of a mount's root dentry are its mount point, and what is mounted there. */
        walk_set_mount(&scratch->walk, (void *)mount);
        scratch->walk.dentry = scratch->walk.mount_root;
        add_dentry(scratch, 0, 0, false);
        scratch->next_mount = next_mount(mount);
    }
    return submit_piece(state, scratch) && mount;
}

__noinline int report_mount_group(struct task_state *state, __u32 scratch_id, __u64 root_mount, __u32 group)
{
    for (__u32 i = 0; i < MOUNT_GROUP_SIZE; i++)
        if (!report_mount(state, scratch_id, root_mount, group * MOUNT_GROUP_SIZE + i))
            return false;
    return true;
}

/* Sends the current task's mount table, unless user space has it already. */
__noinline int report_mounts_if_new(struct task_state *state, __u32 scratch_id)
{
    struct mnt_namespace *mnt_ns = BPF_CORE_READ(current_task(), nsproxy, mnt_ns);
    __u64 event = BPF_CORE_READ(mnt_ns, event);
    __u64 root_mount = (__u64)BPF_CORE_READ(mnt_ns, root);

    if (!state || !is_other_mount_table(mnt_ns))
        return 0;
    if (state->mnt_ns == (__u64)mnt_ns && state->mnt_ns_event == event)
        return 0;

    for (__u32 group = 0; group < MOUNT_GROUPS; group++)
        if (!report_mount_group(state, scratch_id, root_mount, group))
            break;

    /* A table that did not fit in the ring is sent again next time. */
    state->mnt_ns = state->partly_dropped ? 0 : (__u64)mnt_ns;
    state->mnt_ns_event = event;
    return 0;
}
