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
#define DRAFT_SIZE 32000

struct draft {
    __u64 dentry, mount,
        mount_root; /* where the walk up a path has got to; no mount keeps it in one file system */
    __u64 next_mount, neighbours[3];
    __u32 used, walk_end;
    __u32 last_mode, last_foreign; /* of the place that was last described */
    union {
        struct record record;
        char bytes[DRAFT_SIZE];
    };
};

/* The depth of the recorder's pid namespace, its root directory, and its mount table as it found it. */
__u32 pid_level;
__u64 first_root, first_mount, first_namespace, first_version;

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
    *part = (struct part){.kind = kind, .operand = operand, .size = size};
    draft->used = (__u32)((char *)(part + 1) - draft->bytes) + ((size + 7) & ~7U);
}

enum {
    WALK_ON,
    WALK_DONE,
    WALK_ROOTLESS,
    WALK_CUT
};

static __always_inline void enter_mount(struct draft *draft, struct mount *mount)
{
    draft->mount = (__u64)mount;
    draft->mount_root = (__u64)BPF_CORE_READ(mount, mnt.mnt_root);
}

__noinline int walk_step(struct draft *draft)
{
    if (!draft)
        return WALK_CUT;
    struct dentry *dentry = (void *)draft->dentry;
    struct mount *mount = (void *)draft->mount;
    if (draft->dentry == first_root && draft->mount == first_mount)
        return WALK_DONE;
    if (draft->dentry == draft->mount_root) {
        struct mount *above = BPF_CORE_READ(mount, mnt_parent);
        draft->dentry = (__u64)BPF_CORE_READ(mount, mnt_mountpoint);
        enter_mount(draft, above);
        return above == mount ? WALK_DONE : WALK_ON;
    }
    char *name = draft_room(draft, NAME_LIMIT);
    if (!name || draft->used > draft->walk_end)
        return WALK_CUT;
    /* A read is a call, and calls are most of the cost, so neighbours are read together. */
    __u64 *neighbours = draft->neighbours;
    if (bpf_core_field_offset(dentry->d_name.name) == bpf_core_field_offset(dentry->d_parent) + 16) {
        bpf_core_read(neighbours, 3 * sizeof(*neighbours), &dentry->d_parent);
    } else {
        neighbours[0] = (__u64)BPF_CORE_READ(dentry, d_parent);
        neighbours[2] = (__u64)BPF_CORE_READ(dentry, d_name.name);
    }
    draft->dentry = neighbours[0];
    if (draft->dentry == (__u64)dentry && !mount)
        return WALK_DONE;
    long size = bpf_probe_read_kernel_str(name, NAME_LIMIT, (void *)neighbours[2]);
    if (size <= 0)
        return WALK_CUT;
    draft->used += size;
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
    if (draft)
        draft->walk_end = draft->used + WALK_LIMIT;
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

static __always_inline bool is_foreign(struct mnt_namespace *space)
{
    return (__u64)space != first_namespace || BPF_CORE_READ(space, event) != first_version;
}

/* Through other mounts a path says little, so the file's place in its own file system is given as well. */
static __always_inline void add_inner_path(struct draft *draft, __u32 operand, struct file_facts *facts,
                                           struct dentry *dentry, struct mnt_namespace *space)
{
    struct part *part = draft_room(draft, sizeof(*part));
    facts->foreign = facts->cut = true;
    facts->mount_namespace = (__u64)space == first_namespace ? 0 : BPF_CORE_READ(space, ns.inum) ?: -1;
    if (!part)
        return;
    __u32 start = draft->used += sizeof(*part);
    draft->dentry = (__u64)dentry;
    draft->mount = draft->mount_root = 0;
    facts->cut = walk_path(draft) != WALK_DONE;
    finish_part(draft, part, PART_INNER, operand, draft->used - start);
}

/* Describes a place in a mount, which belongs to the open file `opened` unless that is 0. */
__noinline int add_place(struct draft *draft, __u32 operand, __u64 opened, int direct)
{
    struct part *part = draft ? draft_room(draft, sizeof(*part) + sizeof(struct file_facts)) : NULL;
    if (!part)
        return 0;
    struct file_facts *facts = (void *)(part + 1);
    struct file *file = (void *)opened;
    struct dentry *dentry = (void *)draft->dentry;
    struct inode *inode = BPF_CORE_READ(dentry, d_inode);
    struct super_block *super = BPF_CORE_READ(inode, i_sb);
    struct mount *mount = (void *)draft->mount;
    struct mnt_namespace *space = BPF_CORE_READ(mount, mnt_ns);
    *facts = (struct file_facts){.file = opened, .direct = direct};
    facts->inode = BPF_CORE_READ(inode, i_ino);
    facts->mode = BPF_CORE_READ(inode, i_mode);
    facts->device = BPF_CORE_READ(super, s_dev);
    if (file) {
        if ((facts->mode & S_IFMT) == S_IFREG) {
            facts->size = BPF_CORE_READ(inode, i_size);
            facts->links = BPF_CORE_READ(inode, i_nlink);
        } else {
            facts->special_device = BPF_CORE_READ(inode, i_rdev);
        }
        facts->flags = BPF_CORE_READ(file, f_flags);
        facts->access = BPF_CORE_READ(file, f_mode);
    }
    __u32 start = draft->used + sizeof(*part);
    draft->used = start + sizeof(*facts);
    int state = walk_path(draft);
    facts->cut = state == WALK_CUT || state == WALK_ON;
    facts->rootless = state == WALK_ROOTLESS;
    finish_part(draft, part, PART_FILE, operand, draft->used - start);
    if (state != WALK_ROOTLESS)
        facts->removed = !BPF_CORE_READ(dentry, d_hash.pprev) && BPF_CORE_READ(dentry, d_parent) != dentry;
    if (state == WALK_DONE && is_foreign(space))
        add_inner_path(draft, operand, facts, dentry, space);
    draft->last_mode = facts->mode;
    draft->last_foreign = facts->foreign;
    facts->magic = BPF_CORE_READ(super, s_magic);
    if (facts->magic == BTRFS_SUPER_MAGIC)
        facts->volume = btrfs_subvolume_device(inode);
    if (file && (facts->mode & S_IFMT) == S_IFSOCK && state == WALK_ROOTLESS)
        add_socket(draft, operand, (__u64)BPF_CORE_READ(file, private_data));
    return 0;
}

/* The same for the `struct path` at `address`. */
static __always_inline int add_path(struct draft *draft, __u32 operand, __u64 address, __u64 opened,
                                    int direct)
{
    struct path *path = (void *)address;
    if (!draft)
        return 0;
    draft->dentry = (__u64)BPF_CORE_READ(path, dentry);
    enter_mount(draft, (void *)BPF_CORE_READ(path, mnt) - bpf_core_field_offset(struct mount, mnt));
    return add_place(draft, operand, opened, direct);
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
