/* SPDX-License-Identifier: MIT OR GPL-2.0-only */
/* Kills a process that opens a forbidden file, before the call returns to it. */
#pragma once

#include "describe.bpf.h"

struct {
    __uint(type, BPF_MAP_TYPE_HASH);
    __uint(max_entries, 1);
    __type(key, struct forbidden_key);
    __type(value, struct forbidden_name);
} forbidden SEC(".maps");

const volatile bool enforcing;
bool breached; /* from then on, each of the others dies as its next call returns */

__noinline int kill_if_forbidden(__u64 address)
{
    struct file *file = (void *)address;
    struct inode *inode = BPF_CORE_READ(file, f_inode);
    struct forbidden_key key;
    struct forbidden_name name = {0};
    key.inode = BPF_CORE_READ(inode, i_ino);
    key.device = BPF_CORE_READ(inode, i_sb, s_dev);
    const struct forbidden_name *known = bpf_map_lookup_elem(&forbidden, &key);
    __u32 mode = BPF_CORE_READ(file, f_mode);
    if (!known)
        return 0;
    if (mode & 1 << 20 /* FMODE_CREATED */) { /* the number has passed to a new file */
        bpf_map_delete_elem(&forbidden, &key);
        return 0;
    }
    bpf_probe_read_kernel_str(name.start, sizeof(name.start),
                              BPF_CORE_READ(file, f_path.dentry, d_name.name));
    bool same = name.start[0] == known->start[0] && name.start[1] == known->start[1];
    if (mode & 1 /* FMODE_READ */ && (same || !known->start[0])) {
        breached = true;
        bpf_send_signal(9);
    }
    return 0;
}
