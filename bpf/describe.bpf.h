/* SPDX-License-Identifier: MIT OR GPL-2.0-only */
/*
 * Building a record: a file's identity and path, a socket's addresses, a caller's strings. These are global
 * functions, which the verifier checks once instead of at every call; that keeps loading fast.
 */
#pragma once

#include "kernel.h"
#include "record.h"

#define PATH_LIMIT 4096
#define NAME_LIMIT 256
/* A path built by chdir can be longer than any that a call accepts. */
#define WALK_LIMIT 6144
#define WALK_STEPS 2200
#define DRAFT_SIZE 31000

struct draft {
    __u64 dentry, mount; /* where the walk up a path has got to */
    __u32 used, walk_end;
    union {
        struct record record;
        char bytes[DRAFT_SIZE];
    };
};

/* The depth of the recorder's pid namespace. */
__u32 pid_level;

/* Room for `size` more bytes, in a form that the verifier can bound. */
static __always_inline void *draft_room(struct draft *draft, __u64 size)
{
    __u64 used = draft->used;
    barrier_var(used);
    return used <= DRAFT_SIZE - size ? draft->bytes + used : NULL;
}

static __always_inline void finish_part(struct draft *draft, struct part *part, __u16 kind, __u16 operand,
                                        __u32 size)
{
    *part = (struct part){kind, operand, size};
    draft->used = (__u32)((char *)(part + 1) - draft->bytes) + ((size + 7) & ~7U);
}

enum {
    WALK_ON,
    WALK_DONE,
    WALK_ROOTLESS,
    WALK_CUT
};

__noinline int walk_step(struct draft *draft)
{
    if (!draft)
        return WALK_CUT;
    struct dentry *dentry = (void *)draft->dentry;
    struct mount *mount = (void *)draft->mount;
    if (dentry == BPF_CORE_READ(mount, mnt.mnt_root)) {
        struct mount *above = BPF_CORE_READ(mount, mnt_parent);
        draft->dentry = (__u64)BPF_CORE_READ(mount, mnt_mountpoint);
        draft->mount = (__u64)above;
        return above == mount ? WALK_DONE : WALK_ON;
    }
    char *name = draft_room(draft, NAME_LIMIT);
    if (!name || draft->used > draft->walk_end)
        return WALK_CUT;
    long size = bpf_probe_read_kernel_str(name, NAME_LIMIT, BPF_CORE_READ(dentry, d_name.name));
    if (size <= 0)
        return WALK_CUT;
    draft->used += size;
    draft->dentry = (__u64)BPF_CORE_READ(dentry, d_parent);
    return draft->dentry == (__u64)dentry ? WALK_ROOTLESS : WALK_ON;
}

/* Two short loops cost the verifier far less than one long one. */
__noinline int walk_steps(struct draft *draft)
{
    int state = WALK_ON;
    for (int i = 0; i < 44 && state == WALK_ON; i++)
        state = walk_step(draft);
    return state;
}

__noinline int walk_path(struct draft *draft)
{
    int state = WALK_ON;
    for (int i = 0; i < WALK_STEPS / 44 && state == WALK_ON; i++)
        state = walk_steps(draft);
    return state;
}

__noinline int add_socket(struct draft *draft, __u32 operand, __u64 address)
{
    struct part *part = draft ? draft_room(draft, sizeof(*part) + sizeof(struct socket_facts)) : NULL;
    if (!part)
        return 0;
    struct socket_facts *facts = (void *)(part + 1);
    struct sock *sock = BPF_CORE_READ((struct socket *)address, sk);
    facts->family = BPF_CORE_READ(sock, __sk_common.skc_family);
    facts->type = BPF_CORE_READ(sock, sk_type);
    facts->protocol = BPF_CORE_READ(sock, sk_protocol);
    facts->local_port = BPF_CORE_READ(sock, __sk_common.skc_num);
    facts->peer_port = __builtin_bswap16(BPF_CORE_READ(sock, __sk_common.skc_dport));
    facts->name_size = facts->peer_pid = 0;
    if (facts->family == AF_INET) {
        bpf_core_read(facts->local, 4, &sock->__sk_common.skc_rcv_saddr);
        bpf_core_read(facts->peer, 4, &sock->__sk_common.skc_daddr);
    } else if (facts->family == AF_INET6 && bpf_core_field_exists(sock->__sk_common.skc_v6_daddr)) {
        bpf_core_read(facts->local, 16, &sock->__sk_common.skc_v6_rcv_saddr);
        bpf_core_read(facts->peer, 16, &sock->__sk_common.skc_v6_daddr);
    } else if (facts->family == AF_UNIX && bpf_core_type_exists(struct unix_sock)) {
        struct unix_sock *peer = (void *)BPF_CORE_READ((struct unix_sock *)sock, peer);
        struct unix_address *name = BPF_CORE_READ(peer, addr);
        facts->name_size = BPF_CORE_READ(name, len);
        bpf_core_read(facts->name, BLOB_SIZE, &name->name);
        facts->peer_pid = pid_at_level(BPF_CORE_READ(sock, sk_peer_pid), pid_level);
    }
    finish_part(draft, part, PART_SOCKET, operand, sizeof(*facts));
    return 0;
}

/* Describes the `struct path` at `address`, which belongs to the open file `opened` unless that is 0. */
__noinline int add_path(struct draft *draft, __u32 operand, __u64 address, __u64 opened, int direct)
{
    struct part *part = draft ? draft_room(draft, sizeof(*part) + sizeof(struct file_facts)) : NULL;
    if (!part)
        return 0;
    struct file_facts *facts = (void *)(part + 1);
    struct path *path = (void *)address;
    struct file *file = (void *)opened;
    struct dentry *dentry = BPF_CORE_READ(path, dentry);
    struct inode *inode = BPF_CORE_READ(dentry, d_inode);
    struct super_block *super = BPF_CORE_READ(inode, i_sb);
    *facts = (struct file_facts){.file = opened, .direct = direct};
    facts->inode = BPF_CORE_READ(inode, i_ino);
    facts->mode = BPF_CORE_READ(inode, i_mode);
    facts->device = BPF_CORE_READ(super, s_dev);
    if (file) {
        facts->size = BPF_CORE_READ(inode, i_size);
        facts->special_device = BPF_CORE_READ(inode, i_rdev);
        facts->flags = BPF_CORE_READ(file, f_flags);
        facts->access = BPF_CORE_READ(file, f_mode);
    }
    __u32 start = draft->used + sizeof(*part);
    draft->used = start + sizeof(*facts);
    draft->walk_end = draft->used + WALK_LIMIT;
    draft->dentry = (__u64)dentry;
    draft->mount = (__u64)BPF_CORE_READ(path, mnt) - bpf_core_field_offset(struct mount, mnt);
    int state = walk_path(draft);
    facts->cut = state == WALK_CUT || state == WALK_ON;
    facts->rootless = state == WALK_ROOTLESS;
    if (state == WALK_ROOTLESS)
        facts->magic = BPF_CORE_READ(super, s_magic);
    else
        facts->removed = !BPF_CORE_READ(dentry, d_hash.pprev) && BPF_CORE_READ(dentry, d_parent) != dentry;
    finish_part(draft, part, PART_FILE, operand, draft->used - start);
    if (file && (facts->mode & S_IFMT) == S_IFSOCK && state == WALK_ROOTLESS)
        add_socket(draft, operand, (__u64)BPF_CORE_READ(file, private_data));
    return 0;
}

static __always_inline void add_file(struct draft *draft, __u32 operand, struct file *file, bool direct)
{
    if (file)
        add_path(draft, operand, (__u64)file + bpf_core_field_offset(struct file, f_path), (__u64)file,
                 direct);
}

__noinline int add_text(struct draft *draft, __u32 operand, __u64 address, int in_kernel)
{
    struct part *part = draft ? draft_room(draft, sizeof(*part) + PATH_LIMIT) : NULL;
    if (!part)
        return 0;
    long size = in_kernel ? bpf_probe_read_kernel_str(part + 1, PATH_LIMIT, (void *)address)
                          : bpf_probe_read_user_str(part + 1, PATH_LIMIT, (void *)address);
    finish_part(draft, part, PART_TEXT, operand, size > 0 ? size : 0);
    return 0;
}

/* Returns whether it could be read. */
__noinline int add_blob(struct draft *draft, __u64 address, __u64 size)
{
    struct part *part = draft ? draft_room(draft, sizeof(*part) + ARGUMENTS_PIECE) : NULL;
    if (!part || size > ARGUMENTS_PIECE || bpf_probe_read_user(part + 1, size, (void *)address) < 0)
        return 0;
    finish_part(draft, part, PART_BLOB, OPERAND_OTHER, size);
    return 1;
}
