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

#define FMODE_READ 1
#define FMODE_CREATED (1 << 20)
#define SIGKILL 9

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

__noinline int kill_if_forbidden(__u64 address)
{
    struct file *file = (void *)address;
    struct inode *inode = BPF_CORE_READ(file, f_inode);
    __u32 mode = BPF_CORE_READ(file, f_mode), volume = 0;
    struct forbidden_key key = {0};

    if ((__u32)BPF_CORE_READ(inode, i_sb, s_magic) == BTRFS_SUPER_MAGIC)
        volume = btrfs_subvolume_device(inode);
    key.inode = BPF_CORE_READ(inode, i_ino);
    key.device = volume ? volume : BPF_CORE_READ(inode, i_sb, s_dev);
    check_key(&key, mode);
    if (volume)
        return 0;

    /* The link count cannot narrow this down, since an overlay gives 1 for a lower file's hard links. */
    key.size_plus_one = BPF_CORE_READ(inode, i_size) + 1;
    check_key(&key, mode);
    key.size_plus_one = 0;

    bpf_probe_read_kernel_str(key.name_start, sizeof(key.name_start),
                              BPF_CORE_READ(file, f_path.dentry, d_name.name));
    check_key(&key, mode);
    return 0;
}
