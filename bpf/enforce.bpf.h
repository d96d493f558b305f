/* SPDX-License-Identifier: MIT OR GPL-2.0-only */
/*
 * Kills a process that opens a forbidden file for reading, before the call returns to it. The other followed
 * processes are then killed as their next system call returns.
 */
#pragma once

#include "kernel.h"
#include "record.h"

/* User space sets its size and fills it. */
struct {
    __uint(type, BPF_MAP_TYPE_HASH);
    __uint(max_entries, 1);
    __type(key, struct forbidden_key);
    __type(value, __u8);
} forbidden SEC(".maps");

const volatile bool enforcing;
bool violated; /* a forbidden file has been opened */

static __always_inline void kill_after_violation(void)
{
    if (enforcing && violated)
        bpf_send_signal(SIGKILL);
}

static __always_inline void kill_if_listed(const struct forbidden_key *key, __u32 f_mode)
{
    if (!bpf_map_lookup_elem(&forbidden, key))
        return;

    if (f_mode & FMODE_CREATED) {
        /* The forbidden file has been removed, and this new one has been given its inode number. */
        bpf_map_delete_elem(&forbidden, key);
    } else if (f_mode & FMODE_READ) {
        violated = true;
        bpf_send_signal(SIGKILL);
    }
}

/* The device that stat gives for the topmost lower layer that has the file, or 0 if none has. */
static __always_inline __u32 lower_layer_device(struct file *file, struct ovl_inode *inode)
{
    struct ovl_path *lower;

    if (bpf_core_field_exists(inode->oe)) {
        struct ovl_entry *entry = BPF_CORE_READ(inode, oe);
        if (!BPF_CORE_READ(entry, __numlower))
            return 0;
        lower = (void *)entry + bpf_core_field_offset(struct ovl_entry, __lowerstack);
    } else {
        struct ovl_entry___of_dentry *entry = BPF_CORE_READ(file, f_path.dentry, d_fsdata);
        if (!BPF_CORE_READ(entry, numlower))
            return 0;
        lower = (void *)entry + bpf_core_field_offset(struct ovl_entry___of_dentry, lowerstack);
    }
    return BPF_CORE_READ(lower, layer, fs, pseudo_dev);
}

/* A file that has been copied up is in two layers, and stat may give the device of either. */
static __always_inline void check_overlay_layers(struct file *file, struct inode *inode,
                                                 struct forbidden_key *key, __u32 f_mode)
{
    struct ovl_inode *ovl_inode = CORE_CONTAINER_OF(inode, struct ovl_inode, vfs_inode);
    struct ovl_fs *overlay = BPF_CORE_READ(inode, i_sb, s_fs_info);

    key->device = lower_layer_device(file, ovl_inode);
    kill_if_listed(key, f_mode);

    if (BPF_CORE_READ(ovl_inode, __upperdentry)) {
        key->device = BPF_CORE_READ(overlay, fs, pseudo_dev);
        kill_if_listed(key, f_mode);
    }
}

/* `address` is that of a struct file that has just been opened. See struct forbidden_key for the keys that it
 * tries. */
__noinline int kill_if_forbidden(__u64 address)
{
    struct file *file = (void *)address;
    struct inode *inode = BPF_CORE_READ(file, f_inode);
    __u32 f_mode = BPF_CORE_READ(file, f_mode);
    __u32 magic = BPF_CORE_READ(inode, i_sb, s_magic);
    __u32 volume = magic == BTRFS_SUPER_MAGIC ? btrfs_subvolume_device(inode) : 0;
    struct forbidden_key key = {0};

    key.inode = BPF_CORE_READ(inode, i_ino);
    key.device = volume ? volume : BPF_CORE_READ(inode, i_sb, s_dev);
    kill_if_listed(&key, f_mode);

    if (magic == OVERLAYFS_SUPER_MAGIC && bpf_core_type_exists(struct ovl_inode)) {
        check_overlay_layers(file, inode, &key, f_mode);
    } else if (!volume) {
        bpf_probe_read_kernel_str(key.name_start, sizeof(key.name_start),
                                  BPF_CORE_READ(file, f_path.dentry, d_name.name));
        kill_if_listed(&key, f_mode);
    }
    return 0;
}
