/* SPDX-License-Identifier: MIT OR GPL-2.0-only */
/* Kills a process that opens a forbidden file, before the call returns to it. */
#pragma once

#include "describe.bpf.h"

struct {
    __uint(type, BPF_MAP_TYPE_HASH);
    __uint(max_entries, 1);
    __type(key, struct forbidden_key);
    __type(value, __u8);
} forbidden SEC(".maps");

const volatile bool enforcing;
bool breached; /* from then on, each of the others dies as its next call returns */

static __always_inline void check_key(const struct forbidden_key *key, __u32 mode)
{
    if (!bpf_map_lookup_elem(&forbidden, key))
        return;

    if (mode & FMODE_CREATED) {
        bpf_map_delete_elem(&forbidden, key); /* the number has passed to a new file */
    } else if (mode & FMODE_READ) {
        breached = true;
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

/* A file that has been copied up is in two layers, and stat may give either. */
static __always_inline void check_layers(struct file *file, struct inode *inode, struct forbidden_key *key,
                                         __u32 mode)
{
    struct ovl_inode *layered = (void *)inode - bpf_core_field_offset(struct ovl_inode, vfs_inode);
    struct ovl_fs *overlay = BPF_CORE_READ(inode, i_sb, s_fs_info);

    key->device = lower_layer_device(file, layered);
    check_key(key, mode);
    if (BPF_CORE_READ(layered, __upperdentry)) {
        key->device = BPF_CORE_READ(overlay, fs, pseudo_dev);
        check_key(key, mode);
    }
}

__noinline int kill_if_forbidden(__u64 address)
{
    struct file *file = (void *)address;
    struct inode *inode = BPF_CORE_READ(file, f_inode);
    __u32 mode = BPF_CORE_READ(file, f_mode), magic = BPF_CORE_READ(inode, i_sb, s_magic);
    __u32 volume = magic == BTRFS_SUPER_MAGIC ? btrfs_subvolume_device(inode) : 0;
    struct forbidden_key key = {0};

    key.inode = BPF_CORE_READ(inode, i_ino);
    key.device = volume ? volume : BPF_CORE_READ(inode, i_sb, s_dev);
    check_key(&key, mode);

    if (magic == OVERLAYFS_SUPER_MAGIC && bpf_core_type_exists(struct ovl_inode)) {
        check_layers(file, inode, &key, mode);
    } else if (!volume) {
        bpf_probe_read_kernel_str(key.name_start, sizeof(key.name_start),
                                  BPF_CORE_READ(file, f_path.dentry, d_name.name));
        check_key(&key, mode);
    }
    return 0;
}
