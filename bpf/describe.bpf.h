/* SPDX-License-Identifier: MIT OR GPL-2.0-only */
/*
 * Adds a description of a file to a record: its identity, its path and, for a socket, its addresses.
 *
 * Tracepoints may not call bpf_d_path(), so walk_path() does what d_path() does. It follows d_parent, crosses
 * from the root of each mount to its mount point, and appends each name that it passes. It stops at the
 * recorder's root directory or at the top of the mount tree, and not at the task's root, so a chroot does not
 * change a path.
 */
#pragma once

#include "output.bpf.h"

#define MAX_NAME_SIZE 256
/* This is more than PATH_MAX, because a series of chdir calls can reach a longer path than any one call
 * accepts. */
#define MAX_WALK_SIZE 6144
/* A walk takes at most INNER_STEPS * OUTER_STEPS steps. */
#define INNER_STEPS 44
#define OUTER_STEPS 50

enum walk_status {
    WALK_CONTINUES,
    WALK_DONE,
    WALK_DISCONNECTED, /* it came to a dentry that is its own parent, and is not the root of its mount */
    WALK_TRUNCATED
};

static __always_inline void walk_set_mount(struct dentry_walk *walk, struct mount *mount)
{
    walk->mount = (__u64)mount;
    walk->mount_root = (__u64)BPF_CORE_READ(mount, mnt.mnt_root);
}

/* If each read is a call of a helper, those are most of the cost. So this makes only one if the layout
 * allows. */
static __always_inline void walk_read_dentry(struct dentry_walk *walk, struct dentry *dentry)
{
    __u32 distance = bpf_core_field_offset(dentry->d_name.name) - bpf_core_field_offset(dentry->d_parent);

    if (!HAS_DIRECT_READS && distance == offsetof(typeof(walk->fields), name)) {
        bpf_core_read(&walk->fields, sizeof(walk->fields), &dentry->d_parent);
    } else {
        walk->fields.parent = (__u64)BPF_CORE_READ(dentry, d_parent);
        walk->fields.name = (__u64)BPF_CORE_READ(dentry, d_name.name);
    }
}

/* Crosses one mount point or appends one name. This and the next two return an enum walk_status. */
__noinline int walk_step(struct scratch_buffer *scratch)
{
    if (!scratch)
        return WALK_TRUNCATED;

    struct dentry_walk *walk = &scratch->walk;
    struct dentry *dentry = (void *)walk->dentry;
    struct mount *mount = (void *)walk->mount;
    if (walk->dentry == recorder_root_dentry && walk->mount == recorder_root_mount)
        return WALK_DONE;

    if (walk->dentry == walk->mount_root) {
        struct mount *parent_mount = BPF_CORE_READ(mount, mnt_parent);
        walk->dentry = (__u64)BPF_CORE_READ(mount, mnt_mountpoint);
        walk_set_mount(walk, parent_mount);
        return parent_mount == mount ? WALK_DONE : WALK_CONTINUES;
    }

    char *name = scratch_room(scratch, MAX_NAME_SIZE);
    if (!name || scratch->used > walk->limit)
        return WALK_TRUNCATED;

    walk_read_dentry(walk, dentry);
    walk->dentry = walk->fields.parent;
    bool is_root = walk->dentry == (__u64)dentry;
    if (is_root && !mount)
        return WALK_DONE;

    long size = read_kernel_string(name, MAX_NAME_SIZE, (void *)walk->fields.name);
    if (size <= 0)
        return WALK_TRUNCATED;
    scratch->used += size;
    return is_root ? WALK_DISCONNECTED : WALK_CONTINUES;
}

__noinline int walk_steps(struct scratch_buffer *scratch)
{
    int status = WALK_CONTINUES;

    for (int i = 0; i < INNER_STEPS && status == WALK_CONTINUES; i++)
        status = walk_step(scratch);
    return status;
}

/* Appends the path of scratch->walk.dentry. It returns WALK_CONTINUES if it runs out of steps. */
__noinline int walk_path(struct scratch_buffer *scratch)
{
    int status = WALK_CONTINUES;

    if (scratch)
        scratch->walk.limit = scratch->used + MAX_WALK_SIZE;
    for (int i = 0; i < OUTER_STEPS && status == WALK_CONTINUES; i++)
        status = walk_steps(scratch);
    return status;
}

/* `socket` is the address of a struct socket. */
__noinline int add_socket(struct scratch_buffer *scratch, __u32 operand, __u64 socket)
{
    struct record_part *part = scratch ? begin_part(scratch, sizeof(struct socket_info)) : NULL;
    if (!part)
        return 0;

    struct socket_info *info = (void *)(part + 1);
    struct sock *sock = BPF_CORE_READ((struct socket *)socket, sk);
    info->family = BPF_CORE_READ(sock, __sk_common.skc_family);
    info->type = BPF_CORE_READ(sock, sk_type);
    info->protocol = BPF_CORE_READ(sock, sk_protocol);
    info->local_port = BPF_CORE_READ(sock, __sk_common.skc_num);
    info->peer_port = __builtin_bswap16(BPF_CORE_READ(sock, __sk_common.skc_dport));
    info->name_size = 0;
    info->peer_pid = 0;

    if (info->family == AF_INET) {
        bpf_core_read(info->local, IPV4_ADDRESS_SIZE, &sock->__sk_common.skc_rcv_saddr);
        bpf_core_read(info->peer, IPV4_ADDRESS_SIZE, &sock->__sk_common.skc_daddr);
    } else if (info->family == AF_INET6 && bpf_core_field_exists(sock->__sk_common.skc_v6_daddr)) {
        bpf_core_read(info->local, IPV6_ADDRESS_SIZE, &sock->__sk_common.skc_v6_rcv_saddr);
        bpf_core_read(info->peer, IPV6_ADDRESS_SIZE, &sock->__sk_common.skc_v6_daddr);
    } else if (info->family == AF_UNIX && bpf_core_type_exists(struct unix_sock)) {
        struct unix_sock *peer = (void *)BPF_CORE_READ((struct unix_sock *)sock, peer);
        struct unix_address *address = BPF_CORE_READ(peer, addr);
        info->name_size = BPF_CORE_READ(address, len);
        bpf_core_read(info->name, sizeof(info->name), &address->name);
        info->peer_pid = pid_at_level(BPF_CORE_READ(sock, sk_peer_pid), pid_level);
    }

    end_part(scratch, part, PART_SOCKET, operand, sizeof(*info));
    return 0;
}

static __always_inline __u32 mount_namespace_id(struct mnt_namespace *mnt_ns)
{
    if ((__u64)mnt_ns == recorder_mnt_ns)
        return 0;
    return BPF_CORE_READ(mnt_ns, ns.inum) ?: NO_MOUNT_NAMESPACE;
}

/*
 * A path through other mounts than the recorder's may lead elsewhere for the recorder. So this adds the path
 * from the root of the file system, by which user space finds the file among its own mounts.
 */
static __always_inline void add_fs_path(struct scratch_buffer *scratch, __u32 operand, struct file_info *info,
                                        struct dentry *dentry, struct mnt_namespace *mnt_ns)
{
    info->other_mounts = true;
    info->mount_namespace = mount_namespace_id(mnt_ns);

    struct record_part *part = begin_part(scratch, 0);
    if (!part) {
        info->truncated = true;
        return;
    }
    scratch->used += sizeof(*part);
    __u32 start = scratch->used;

    scratch->walk.dentry = (__u64)dentry;
    scratch->walk.mount = 0;
    scratch->walk.mount_root = 0;
    info->truncated = walk_path(scratch) != WALK_DONE;
    end_part(scratch, part, PART_FS_PATH, operand, scratch->used - start);
}

static __always_inline void describe_open_file(struct file_info *info, struct file *file, struct inode *inode)
{
    if ((info->mode & S_IFMT) == S_IFREG) {
        info->size = BPF_CORE_READ(inode, i_size);
        info->links = BPF_CORE_READ(inode, i_nlink);
    } else {
        info->special_device = BPF_CORE_READ(inode, i_rdev);
    }
    info->f_flags = BPF_CORE_READ(file, f_flags);
    info->f_mode = BPF_CORE_READ(file, f_mode);
}

/* The kernel's d_unlinked(). */
static __always_inline bool is_unlinked(struct dentry *dentry)
{
    return !BPF_CORE_READ(dentry, d_hash.pprev) && BPF_CORE_READ(dentry, d_parent) != dentry;
}

/* Describes the dentry and mount in scratch->walk. `open_file` is the address of their struct file, or 0. */
__noinline int add_dentry(struct scratch_buffer *scratch, __u32 operand, __u64 open_file, int via_proc_fd)
{
    struct record_part *part = scratch ? begin_part(scratch, sizeof(struct file_info)) : NULL;
    if (!part)
        return 0;

    struct file_info *info = (void *)(part + 1);
    struct file *file = (void *)open_file;
    struct dentry *dentry = (void *)scratch->walk.dentry;
    struct inode *inode = BPF_CORE_READ(dentry, d_inode);
    struct super_block *super = BPF_CORE_READ(inode, i_sb);
    struct mount *mount = (void *)scratch->walk.mount;
    struct mnt_namespace *mnt_ns = BPF_CORE_READ(mount, mnt_ns);

    *info = (struct file_info){.file = open_file, .mount = scratch->walk.mount, .via_proc_fd = via_proc_fd};
    info->inode = BPF_CORE_READ(inode, i_ino);
    info->mode = BPF_CORE_READ(inode, i_mode);
    info->device = BPF_CORE_READ(super, s_dev);
    if (file)
        describe_open_file(info, file, inode);

    __u32 start = scratch->used + sizeof(*part);
    scratch->used = start + sizeof(*info);
    int status = walk_path(scratch);
    info->truncated = status == WALK_TRUNCATED || status == WALK_CONTINUES;
    info->disconnected = status == WALK_DISCONNECTED;
    end_part(scratch, part, PART_FILE, operand, scratch->used - start);

    if (status != WALK_DISCONNECTED)
        info->unlinked = is_unlinked(dentry);
    if (status == WALK_DONE && is_other_mount_table(mnt_ns))
        add_fs_path(scratch, operand, info, dentry, mnt_ns);
    scratch->last_mode = info->mode;
    scratch->last_in_other_mounts = info->other_mounts;

    info->magic = BPF_CORE_READ(super, s_magic);
    if (info->magic == BTRFS_SUPER_MAGIC)
        info->volume = btrfs_subvolume_device(inode);
    if (file && (info->mode & S_IFMT) == S_IFSOCK && status == WALK_DISCONNECTED)
        add_socket(scratch, operand, (__u64)BPF_CORE_READ(file, private_data));
    return 0;
}

/* Sets scratch->walk to the struct path at `address`. */
static __always_inline void walk_start_at(struct scratch_buffer *scratch, __u64 address)
{
    struct path *path = (void *)address;

    scratch->walk.dentry = (__u64)BPF_CORE_READ(path, dentry);
    walk_set_mount(&scratch->walk, CORE_CONTAINER_OF(BPF_CORE_READ(path, mnt), struct mount, mnt));
}

/* `file` may be NULL, and then nothing is added. */
static __always_inline void add_file_via(struct scratch_buffer *scratch, __u32 operand, struct file *file,
                                         bool via_proc_fd)
{
    if (!file || !scratch)
        return;

    walk_start_at(scratch, (__u64)file + bpf_core_field_offset(struct file, f_path));
    add_dentry(scratch, operand, (__u64)file, via_proc_fd);
}

static __always_inline void add_file(struct scratch_buffer *scratch, __u32 operand, struct file *file)
{
    add_file_via(scratch, operand, file, false);
}

/* Describes the struct path at `offset` in the current task's fs_struct. */
__noinline int add_task_directory(struct scratch_buffer *scratch, __u32 operand, __u64 offset)
{
    if (!scratch)
        return 0;

    walk_start_at(scratch, (__u64)BPF_CORE_READ(current_task(), fs) + offset);
    return add_dentry(scratch, operand, 0, false);
}

static __always_inline int add_cwd(struct scratch_buffer *scratch, __u32 operand)
{
    return add_task_directory(scratch, operand, bpf_core_field_offset(struct fs_struct, pwd));
}

/*
 * User space needs the task's root directory to resolve an absolute path, unless that is the same as its own.
 */
__noinline int add_root_if_different(struct scratch_buffer *scratch)
{
    struct task_struct *task = current_task();

    if ((__u64)BPF_CORE_READ(task, fs, root.dentry) != recorder_root_dentry ||
        is_other_mount_table(BPF_CORE_READ(task, nsproxy, mnt_ns)))
        add_task_directory(scratch, OPERAND_ROOT, bpf_core_field_offset(struct fs_struct, root));
    return 0;
}
