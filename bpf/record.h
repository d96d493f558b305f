/* SPDX-License-Identifier: MIT OR GPL-2.0-only */
/* What the recorder's BPF program and its loader agree on. None of this is ever stored. */
#pragma once

#include <linux/types.h>

/* Rules are indexed by system call number: native, then 32-bit, then the calls inside socketcall, then
 * io_uring's operations. */
#define SYSCALL_LIMIT 512
#define FIRST_COMPAT_RULE SYSCALL_LIMIT
#define FIRST_SOCKETCALL_RULE (2 * SYSCALL_LIMIT)
#define SOCKETCALL_LIMIT 24
#define FIRST_URING_RULE (FIRST_SOCKETCALL_RULE + SOCKETCALL_LIMIT)
#define URING_LIMIT 65
#define UNKNOWN_RULE (FIRST_URING_RULE + URING_LIMIT)
#define RULE_COUNT (UNKNOWN_RULE + 1)

enum action {
    ACTION_COUNT,    /* only counted */
    ACTION_ABSENT,   /* the same, unless it finds nothing in other mounts than ours */
    ACTION_REPORT,   /* reported when it returns */
    ACTION_SUCCESS,  /* reported when it succeeds */
    ACTION_TRANSFER, /* summed into runs: the first operand is read, the second written */
    ACTION_MESSAGE,  /* sendmsg */
    ACTION_MESSAGES, /* sendmmsg and recvmmsg, whose result counts messages */
    ACTION_CLOSE,    /* reported on entry, while the descriptor still leads to the file */
    ACTION_REPLACE,  /* dup2 and chdir: a close, and a swap under other threads */
    ACTION_EXEC,
    ACTION_EXIT,
    ACTION_NO_RETURN,
    ACTION_IOCTL,
    ACTION_FCNTL,
    ACTION_MEMORY,
    ACTION_BRK,
    ACTION_MMAP,
    ACTION_MPROTECT,
    ACTION_SOCKETCALL,
    ACTION_SECCOMP,
    ACTION_AIO_SUBMIT,
    ACTION_AIO_REAP,
};

#define RECORD_ASPECT_READS (1 << 0)
#define RECORD_ASPECT_MEMORY (1 << 5)

/* Where a value is: 1 to 6 are the arguments. */
enum {
    NOWHERE = 0,
    BEGAN_AT = 6,
    FROM_CWD = 7,
    FROM_RESULT = 8
};

struct operand_rule {
    __u8 fd, path;
    __u8 offset; /* where a transfer's explicit offset is */
};

struct rule {
    __u8 action, aspects;
    struct operand_rule operands[2];
    __u8 blob;           /* an argument that points to a structure to copy */
    __u8 text;           /* an argument that points to a string that is not looked up */
    __u8 offset_pointer; /* offsets are passed by a pointer to this many bytes */
    __u8 by_name;        /* nothing but its paths says what it changed */
    __u8 timed;          /* the time at which it began is given as its value BEGAN_AT */
};

/* The values of an io_uring operation, laid out like the arguments of renameat2. */
enum {
    URING_FD = 1,
    URING_REQUEST = 2,
    URING_SECOND_FD = 3,
    URING_MODE = 4, /* or a size or an offset */
    URING_FLAGS = 5,
    URING_DIRECT = 6, /* the file goes to the ring's own table */
};

/* An operation that has been submitted and has not completed. */
struct uring_request {
    __u64 submitted, values[FROM_CWD];
    __u32 pid, tid;
    __u16 rule, address_size;
    __u8 spoiled;
    char address[128];
};

/*
 * A file that must not be opened for reading, by the device and inode that stat gives. Without the types of
 * btrfs or overlayfs the program cannot tell their volumes apart. So such a file is also listed under the
 * superblock's device, with the start of its name.
 */
struct forbidden_key {
    __u64 inode, device;
    __u64 name_start[2];
};

/* The recorder looks this name up once, so that the program can learn where the kernel keeps paths. */
#define CALIBRATION_NAME "/\1ks\1"

enum record_kind {
    RECORD_CALL,
    RECORD_CLOSE,
    RECORD_RUN_START,  /* the first call of a run of transfers, with the file */
    RECORD_RUN_MORE,   /* the calls since the run's last record */
    RECORD_RACE,       /* another thread changed a descriptor or a path during the call */
    RECORD_UNFINISHED, /* an io_uring operation whose outcome is not seen */
    RECORD_NAME,       /* the kernel's copy of a path of the call that follows; see enum name_value */
    RECORD_MOUNT, /* one of a table, which an empty one ends; the arguments are its index, id and parent */
    RECORD_INHERITED,
    RECORD_FORK,
    RECORD_ARGUMENTS, /* a piece of the arguments of the exec that follows; the first argument is its offset
                       */
    RECORD_EXEC,
    RECORD_THREAD_EXIT,
    RECORD_EXIT,
    RECORD_SIGNAL,
    RECORD_STACK, /* a piece of the stack of the crash that follows; the first argument is its address */
    RECORD_CRASH, /* with the registers */
    RECORD_PEAK,  /* "resident" is the most that the address space has had */
};

enum name_value {
    NAME_OWNER, /* the thread's id, or the io_uring request */
    NAME_INDEX,
    NAME_FREED, /* it was read after the kernel had let go of it, so it may be damaged */
};

/* Describing a file is most of what a call costs, so both sides remember each thread's latest few. */
#define MEMO_SLOTS 32

enum memo_use {
    MEMO_NONE,
    MEMO_KEEP,
    MEMO_RECALL
};

/* A thread sums transfers in slots: reads in the first half, writes in the second. */
#define RUN_SLOTS 8

struct run_totals {
    __u64 bytes, offset, last;
    __u32 calls, seeks, error, slot;
};

/* SIGILL, SIGTRAP, SIGABRT, SIGBUS, SIGFPE, SIGSEGV and SIGSYS. */
#define CRASH_SIGNALS 0x800009f0U
/* The start of pt_regs, which is laid out as ptrace shows it. */
#if defined(__TARGET_ARCH_x86) || defined(__x86_64__)
#define REGISTERS_SIZE (21 * 8)
#else
#define REGISTERS_SIZE (34 * 8)
#endif
#define STACK_PIECE 4096
#define STACK_LIMIT (32 * STACK_PIECE)
#define ARGUMENTS_PIECE 16384
#define ARGUMENTS_LIMIT (64 * ARGUMENTS_PIECE)

/* Parts follow the record, each padded to eight bytes. */
struct record {
    __u64 time;
    __u32 pid, tid;
    __u16 kind, rule;
    union {
        __u32 resident; /* pages, where the record is about memory */
        struct {
            __u8 use, slot, operand;
        } memo; /* where it is about a descriptor */
    };
    union {
        struct {
            __u64 args[6];
            __s64 result;
        };
        struct run_totals run;
        struct {
            __u32 parent, scripted, old_tid, shares_memory;
            __u64 arguments_size, code_start, loader_base;
        } process;
        __u32 wait_status;
        __u64 faults;
        struct {
            __s32 number, code;
            __u64 detail; /* the sender or the faulting address, as the code says */
        } signal;
    };
};

enum part_kind {
    PART_FILE,  /* a file_facts, then the path's components from last to first, each ending in NUL */
    PART_INNER, /* the same components up to the root of the file system, for a foreign file */
    PART_SOCKET,
    PART_TEXT, /* empty if it could not be read */
    PART_BLOB,
};

/* Parts 0 and 1 belong to the rule's operands. */
enum {
    OPERAND_ROOT = 2,
    OPERAND_OTHER = 3,
    OPERAND_COUNT
};

struct part {
    __u16 kind, operand;
    __u32 size;
};

struct file_facts {
    __u64 file, inode, size;
    __u32 device, special_device, magic, flags, access;
    __u32 links;           /* of an open regular file */
    __u32 volume;          /* the device of its btrfs subvolume, if the kernel's types are known */
    __u32 mount_namespace; /* of a foreign file: 0 if it is the recorder's own, all ones if it is in none */
    __u16 mode;
    __u8 cut : 1;      /* the path is too long */
    __u8 rootless : 1; /* it does not hang in any directory tree */
    __u8 removed : 1;
    __u8 foreign : 1; /* it was reached through mounts that the recorder did not start with */
    __u8 direct : 1;  /* the path named this descriptor, as /proc/self/fd/N */
};

#define BLOB_SIZE 128

struct socket_facts {
    __u16 family, type, protocol, local_port, peer_port, name_size;
    __u32 peer_pid;
    __u8 local[16], peer[16];
    char name[BLOB_SIZE]; /* a unix peer's sockaddr */
};

struct call_count {
    __u64 calls, errors;
};

enum sweep {
    SWEEP_ADOPT, /* start following the processes in the `wanted` map */
    SWEEP_HOLD,  /* the same, but only from their next exec */
    SWEEP_FLUSH, /* report the runs that are still open */
};
