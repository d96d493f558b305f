/* SPDX-License-Identifier: MIT OR GPL-2.0-only */
/*
 * The few kernel types and constants that the programs use, in place of a vmlinux.h, and helpers to read
 * them. Only the fields in use are declared. CO-RE finds their real offsets at load time, so the build needs
 * no BTF. libbpf ignores a ___suffix on a type's name, which is how a second layout of the same type is
 * declared. A type that can belong to a module needs that module's name in lib/collect/probe/kernel_types.c.
 *
 * Three idioms in this folder are there for the verifier:
 *
 * - A __noinline function is a global function, which is verified once and not at every call. That keeps
 *   loading fast. Such a function must test its pointer arguments for NULL, must return a number, takes five
 *   arguments at most, and takes kernel pointers as __u64. Calls nest eight frames deep at most.
 * - A long loop is split into two functions with a short loop each, which costs far less to verify.
 * - barrier_var() keeps the compiler from moving or dropping a bounds check that the verifier has to see.
 */
#pragma once

#include <linux/bpf.h>
#include <linux/types.h>
#include <stdbool.h>

#include <bpf/bpf_core_read.h>
#include <bpf/bpf_helpers.h>
#include <bpf/bpf_tracing.h>

#include "read.bpf.h"

#pragma clang attribute push(__attribute__((preserve_access_index)), apply_to = record)

typedef struct {
    int counter;
} atomic_t;

struct pt_regs {
#ifdef __TARGET_ARCH_x86
    unsigned long di, si, dx, r10, r8, r9, bx, cx, bp, orig_ax, sp;
#else
    __u64 regs[31], sp, orig_x0;
    __s32 syscallno;
#endif
};

struct thread_info {
    unsigned long flags;
    __u32 status;
};

struct super_block {
    __u32 s_dev;
    unsigned long s_magic;
    void *s_fs_info;
};

struct inode {
    unsigned short i_mode;
    unsigned long i_ino;
    unsigned int i_nlink;
    __u32 i_rdev;
    long long i_size;
    struct super_block *i_sb;
};

struct btrfs_root {
    __u32 anon_dev;
};

struct btrfs_inode {
    struct btrfs_root *root;
    struct inode vfs_inode;
};

struct qstr {
    const unsigned char *name;
};

struct hlist_bl_node {
    struct hlist_bl_node **pprev;
};

struct dentry {
    struct hlist_bl_node d_hash;
    struct dentry *d_parent;
    struct qstr d_name;
    struct inode *d_inode;
    void *d_fsdata;
};

struct ovl_sb {
    __u32 pseudo_dev;
};

struct ovl_fs {
    struct ovl_sb *fs; /* an array, whose first element is the upper layer's */
};

struct ovl_layer {
    struct ovl_sb *fs;
};

struct ovl_path {
    struct ovl_layer *layer;
};

struct ovl_entry {
    unsigned int __numlower;
    struct ovl_path __lowerstack[0];
};

/* Before Linux 6.5, when dentry.d_fsdata pointed to it. */
struct ovl_entry___of_dentry {
    unsigned int numlower;
    struct ovl_path lowerstack[0];
};

struct ovl_inode {
    struct inode vfs_inode;
    struct dentry *__upperdentry;
    struct ovl_entry *oe;
};

struct vfsmount {
    struct dentry *mnt_root;
};

struct list_head {
    struct list_head *next;
};

struct ns_common {
    unsigned int inum;
};

struct mnt_namespace {
    struct ns_common ns;
    struct mount *root;
    __u64 event;
};

struct nsproxy {
    struct mnt_namespace *mnt_ns;
};

struct mount {
    struct mount *mnt_parent;
    struct dentry *mnt_mountpoint;
    struct vfsmount mnt;
    struct list_head mnt_mounts, mnt_child;
    struct mnt_namespace *mnt_ns;
};

struct path {
    struct vfsmount *mnt;
    struct dentry *dentry;
};

struct file {
    struct path f_path;
    struct inode *f_inode;
    unsigned int f_flags, f_mode;
    long long f_pos;
    void *private_data;
};

struct fdtable {
    unsigned int max_fds;
    struct file **fd;
    unsigned long *close_on_exec;
};

struct files_struct {
    atomic_t count;
    struct fdtable *fdt;
};

struct fs_struct {
    int users;
    struct path root, pwd;
};

struct filename {
    const char *name;
    const char iname[0];
};

struct pid_namespace {
    struct ns_common ns;
};

struct upid {
    int nr;
    struct pid_namespace *ns;
};

struct pid {
    unsigned int level;
    struct upid numbers[1];
};

struct percpu_counter {
    __s64 count;
};

struct mm_struct {
    unsigned long arg_start, arg_end, env_start, env_end, hiwater_rss, start_brk, start_code;
    unsigned long saved_auxv[40];
    struct percpu_counter rss_stat[4];
};

/* Before Linux 6.2. */
struct mm_rss_stat {
    struct {
        __s64 counter;
    } count[4];
};

struct mm_struct___atomic {
    struct mm_rss_stat rss_stat;
};

struct signal_struct {
    atomic_t live;
    int group_exit_code;
    unsigned int flags;
    unsigned long min_flt;
};

struct thread_struct {
#ifdef __TARGET_ARCH_x86
    unsigned long fsbase;
#else
    struct {
        unsigned long tp_value;
    } uw;
#endif
};

struct task_struct {
    struct thread_info thread_info;
    struct task_struct *group_leader, *real_parent;
    struct pid *thread_pid;
    struct mm_struct *mm;
    struct fs_struct *fs;
    struct files_struct *files;
    struct nsproxy *nsproxy;
    struct signal_struct *signal;
    int exit_code;
    char comm[16];
    unsigned long min_flt;
    struct thread_struct thread;
};

struct linux_binprm {
    struct file *file;
    const char *filename, *interp;
};

struct in6_addr {
    __u8 bytes[16];
};

struct sock_common {
    __u32 skc_daddr, skc_rcv_saddr;
    __u16 skc_dport, skc_num;
    unsigned short skc_family;
    struct in6_addr skc_v6_daddr, skc_v6_rcv_saddr;
};

struct sock {
    struct sock_common __sk_common;
    __u16 sk_type, sk_protocol;
    struct pid *sk_peer_pid;
};

struct socket {
    struct sock *sk;
};

struct sockaddr_un {
    unsigned short sun_family;
};

struct unix_address {
    int len;
    struct sockaddr_un name[0];
};

struct unix_sock {
    struct unix_address *addr;
    struct sock *peer;
};

struct bpf_iter__task {
    struct task_struct *task;
};

struct bpf_iter__task_file {
    struct task_struct *task;
    __u32 fd;
    struct file *file;
};

#pragma clang attribute pop

/* The start of siginfo, whose layout is part of the system call interface. */
struct signal_info {
    int number, error, code;
    __u64 address; /* or the sender's pid */
};

#define AF_UNIX 1
#define AF_INET 2
#define AF_INET6 10
#define AT_BASE 7
#define AT_FDCWD (-100)
#define BTRFS_SUPER_MAGIC 0x9123683e
#define OVERLAYFS_SUPER_MAGIC 0x794c7630
#define CLONE_VM 0x100
#define CLONE_FILES 0x400
#define CLONE_THREAD 0x10000
#define MAX_ERRNO 4095
#define F_DUPFD 0
#define F_SETFD 2
#define F_DUPFD_CLOEXEC 1030
#define FMODE_READ 1
#define FMODE_WRITE 2
#define FMODE_CREATED (1 << 20)
#define MM_FILEPAGES 0
#define MM_ANONPAGES 1
#define MM_SHMEMPAGES 3
#define S_IFMT 0170000
#define S_IFDIR 0040000
#define S_IFBLK 0060000
#define S_IFREG 0100000
#define S_IFSOCK 0140000
#define SECCOMP_FILTER_FLAG_NEW_LISTENER (1 << 3)
#define SIGILL 4
#define SIGTRAP 5
#define SIGABRT 6
#define SIGBUS 7
#define SIGFPE 8
#define SIGKILL 9
#define SIGSEGV 11
#define SIGCHLD 17
#define SIGSYS 31
#define SIGRTMIN 32
#define SIG_DFL 0
#define SIG_IGN 1
#define SIGNAL_GROUP_EXIT 4

#define BITS_PER_LONG 64
#define IPV4_ADDRESS_SIZE 4
#define IPV6_ADDRESS_SIZE 16
#define NSEC_PER_MSEC 1000000ULL
#define NSEC_PER_SEC 1000000000ULL

#define MIN(a, b) ((a) < (b) ? (a) : (b))
#define MAX(a, b) ((a) > (b) ? (a) : (b))

/* container_of(), with the offset that the member has in the running kernel. */
#define CORE_CONTAINER_OF(pointer, type, member) \
    ((type *)((void *)(pointer)-bpf_core_field_offset(type, member)))

/* What syscall_number() gives outside a system call, and after sigreturn has restored the registers. */
#define NO_SYSCALL (-1)

static __always_inline long syscall_number(struct pt_regs *regs)
{
#ifdef __TARGET_ARCH_x86
    return (int)regs->orig_ax;
#else
    return regs->syscallno;
#endif
}

/* The current task as a plain number, for BPF_CORE_READ. */
static __always_inline struct task_struct *current_task(void)
{
    return (struct task_struct *)bpf_get_current_task();
}

/*
 * Makes the verifier forget a pointer's BTF type, by copying it. Only then can it be used in arithmetic or
 * passed to a global function.
 */
static __always_inline void *untyped(void *pointer)
{
    void *number = NULL;

    bpf_probe_read_kernel(&number, sizeof(number), &pointer);
    return number;
}

/* The number that `pid` has in the pid namespace at depth `level`, or 0 if it has none there. */
static __always_inline __u32 pid_at_level(struct pid *pid, __u32 level)
{
    __u32 number = 0;

    pid = untyped(pid);
    if (pid && BPF_CORE_READ(pid, level) >= level)
        read_kernel(&number, sizeof(number),
                    (char *)&pid->numbers[0] + level * bpf_core_type_size(struct upid));
    return number;
}

/* For a task at sched_process_exit: whether its whole process is ending with it. */
static __always_inline bool is_last_thread(struct task_struct *task)
{
    return !task->signal->live.counter;
}

/* For a task at sched_process_exit: the status that wait() gives for its process. */
static __always_inline __u32 wait_status_of(struct task_struct *task)
{
    struct signal_struct *group = task->signal;
    __u32 status = task->group_leader->exit_code;

    if (group->flags & SIGNAL_GROUP_EXIT)
        status = group->group_exit_code;
    return status;
}

/* The device that stat gives for a file on btrfs, or 0 if the types of btrfs are not known. */
static __always_inline __u32 btrfs_subvolume_device(struct inode *inode)
{
    if (!bpf_core_type_exists(struct btrfs_inode))
        return 0;

    struct btrfs_inode *btrfs_inode = CORE_CONTAINER_OF(inode, struct btrfs_inode, vfs_inode);
    return BPF_CORE_READ(btrfs_inode, root, anon_dev);
}

/* The kernel's get_mm_rss(). */
static __always_inline __u32 resident_pages(struct mm_struct *mm)
{
    __s64 pages;

    if (bpf_core_type_exists(struct mm_rss_stat)) {
        struct mm_struct___atomic *old = (void *)mm;
        pages = BPF_CORE_READ(old, rss_stat.count[MM_FILEPAGES].counter) +
                BPF_CORE_READ(old, rss_stat.count[MM_ANONPAGES].counter) +
                BPF_CORE_READ(old, rss_stat.count[MM_SHMEMPAGES].counter);
    } else {
        pages = BPF_CORE_READ(mm, rss_stat[MM_FILEPAGES].count) +
                BPF_CORE_READ(mm, rss_stat[MM_ANONPAGES].count) +
                BPF_CORE_READ(mm, rss_stat[MM_SHMEMPAGES].count);
    }
    return MAX(pages, 0);
}
