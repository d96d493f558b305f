/* SPDX-License-Identifier: MIT OR GPL-2.0-only */
/*
 * What record.bpf.c shares with user space (lib/collect/record/ebpf): the records in the ring buffer, and the
 * contents of the maps. None of this is ever stored.
 *
 * A record is a struct record, followed by any number of parts. A part is a struct record_part and its data,
 * padded to PART_ALIGNMENT. What is too large for one record, or is known earlier, is sent ahead in records
 * called pieces. User space keeps those until the record that they belong to comes.
 */
#pragma once

#include "syscall_rules.h"

/* The program's copies of the ASPECT_ flags that it needs. */
#define RECORD_ASPECT_READS (1 << 0)
#define RECORD_ASPECT_MEMORY (1 << 5)

enum record_kind {
    RECORD_CALL,       /* a system call that has returned, or an io_uring operation that has completed */
    RECORD_CLOSE,      /* a descriptor is about to be closed */
    RECORD_IO_START,   /* the first call of a batch of reads or writes, with the file */
    RECORD_IO_MORE,    /* the calls of that batch since its last record */
    RECORD_RACE,       /* another thread replaced a descriptor or the working directory during the call */
    RECORD_UNFINISHED, /* an io_uring operation whose outcome will not be seen */
    RECORD_FILENAME,   /* a piece: the kernel's copy of one of the call's paths */
    RECORD_MOUNT, /* a piece: one entry of the task's mount table; an entry with the id 0 ends the table */
    RECORD_INHERITED, /* a file that a process had open when it was adopted; `result` is the descriptor */
    RECORD_FORK,
    RECORD_ARGUMENTS,   /* a piece of the arguments of a RECORD_EXEC */
    RECORD_ENVIRONMENT, /* a piece of its environment */
    RECORD_EXEC,
    RECORD_THREAD_EXIT,
    RECORD_EXIT,
    RECORD_SIGNAL,
    RECORD_STACK,      /* a piece of the stack of a RECORD_CRASH */
    RECORD_BLOCK,      /* a piece of a RECORD_CRASH: memory that holds a part of a Python stack */
    RECORD_CRASH,      /* a fatal signal, with the registers */
    RECORD_PEAK,       /* `resident` is the most that the address space has had */
    RECORD_PRINT,      /* a piece of what one call wrote to descriptor 1 or 2 */
    RECORD_PRINT_GAPS, /* only `print_gaps`, of a process that outlives the recording */
};

/* The most RECORD_FILENAME that one call has. */
#define MAX_FILENAMES 4

/* The number of entries in each thread's fd cache, which record.bpf.c explains. */
#define FD_CACHE_SLOTS 32

enum fd_cache_use {
    FD_CACHE_UNUSED,
    FD_CACHE_STORE, /* the record describes the file, and user space is to keep that description */
    FD_CACHE_HIT,   /* the record does not describe the file, because user space has kept a description */
};

/* For descriptors 1 and 2 of a process, how many of the calls that wrote to each could not be sent. */
struct print_gaps {
    __u32 counts[PRINT_FDS];
};

struct record {
    __u64 time; /* by CLOCK_MONOTONIC */
    __u32 pid, tid;
    __u16 kind; /* enum record_kind */
    __u16 rule; /* the index of the call's rule */

    union {
        __u32 resident; /* in pages; for RECORD_FORK, RECORD_PEAK and calls about memory */
        struct {
            __u8 use; /* enum fd_cache_use */
            __u8 slot, operand;
            __u8 copy_slot; /* if it is not `slot`, it gets the same description */
        } fd_cache;         /* for RECORD_CLOSE, RECORD_IO_START, fcntl and calls that open a file */
    };

    union {
        struct {
            __u64 args[6];
            __s64 result;
        };
        struct batch_totals io;
        struct {
            __u64 owner; /* the thread's id, or the address of the io_uring request */
            __u64 index; /* among the owner's paths */
            __u64 freed; /* the text was read after the kernel had freed it, so it may be damaged */
        } filename;
        struct {
            __u64 index; /* in the table */
            __u64 id, parent_id;
        } mount;
        struct {
            __u32 parent;
            __u32 scripted;      /* exec: the kernel ran an interpreter in place of the file */
            __u32 old_tid;       /* exec: a thread that is not the leader takes over the leader's id */
            __u32 shares_memory; /* fork: CLONE_VM */
            __u64 arguments_size, environment_size, code_start, loader_base;
        } process;
        struct {
            struct print_gaps print_gaps; /* RECORD_PRINT, RECORD_PRINT_GAPS and both kinds of exit */
            __u32 wait_status;            /* RECORD_EXIT */
            struct {
                __u32 fd;
                __u32 written; /* the call's result */
                __u32 size;    /* of all the pieces, which are the end of what was written */
                __u32 offset;  /* of this piece among them */
            } print;
        };
        __u64 strings_offset; /* RECORD_ARGUMENTS and RECORD_ENVIRONMENT */
        __u64 stack_address;  /* RECORD_STACK */
        __u64 block_address;  /* RECORD_BLOCK */
        __u64 python_state;   /* RECORD_CRASH: the address of the thread's PyThreadState, or 0 */
        __u64 minor_faults;   /* RECORD_PEAK */
        struct {
            __s32 number, code;
            __u64 detail; /* si_pid or si_addr, as `code` says */
        } signal;
    };
};

/* In a part, a path is a list of its components from the last to the first, each ending in a NUL. */
enum part_kind {
    PART_FILE,    /* a struct file_info and the file's path */
    PART_FS_PATH, /* follows a PART_FILE that has `other_mounts`: its path from the root of its file system */
    PART_SOCKET,  /* follows the PART_FILE of a socket: a struct socket_info */
    PART_TEXT,    /* a string with its NUL; empty if it could not be read */
    PART_BLOB,    /* bytes of the task's memory, or its registers */
};

#define PART_ALIGNMENT 8

struct record_part {
    __u16 kind;    /* enum part_kind */
    __u16 operand; /* which of the call's operands it is about */
    __u32 size;    /* of the data, without padding */
};

/* The file_info.mount_namespace of a mount that has been detached. */
#define NO_MOUNT_NAMESPACE 0xffffffffU

struct file_info {
    __u64 file;  /* the address of its struct file; 0 for a directory that is not open */
    __u64 mount; /* the address of its struct mount, which is that mount's id in a RECORD_MOUNT */
    __u64 inode;
    __u64 size;           /* of an open regular file */
    __u32 device;         /* s_dev */
    __u32 special_device; /* i_rdev, of any other open file */
    __u32 magic;          /* s_magic */
    __u32 f_flags, f_mode;
    __u32 links;  /* of an open regular file */
    __u32 volume; /* the device of its btrfs subvolume, if the kernel has the types of btrfs */
    __u32
        mount_namespace; /* with `other_mounts`: the namespace's inode number, or 0 if it is the recorder's */
    __u16 mode;
    __u8 truncated : 1;    /* the path is too long, and its first components are missing */
    __u8 disconnected : 1; /* the dentry is in no directory tree, as with a pipe, a socket or a memfd */
    __u8 unlinked : 1;
    __u8 other_mounts : 1; /* it is in another mount namespace, or ours has changed since the start */
    __u8 via_proc_fd : 1;  /* the call's path named this descriptor, as /proc/self/fd/N */
};

struct socket_info {
    __u16 family, type, protocol, local_port, peer_port;
    __u16 name_size;
    __u32 peer_pid; /* of a unix socket */
    __u8 local[16], peer[16];
    char name[BLOB_SIZE]; /* the sockaddr of a unix socket's peer */
};

#define MEMORY_BLOCK_SIZE 512
#define MAX_PYTHON_SHAPES 16

/* Offsets in the structs of one version of CPython, as in lib/collect/symbols/python_layout.h. */
struct python_shape {
    __u16 tstate_pthread, tstate_frame, has_cframe, cframe_frame;
    __u16 frame_previous, frame_code, tag_mask;
    __u16 object_type, object_size;
    __u16 code_name, code_file, code_line_table, code_tlbc;
};

/* A value of the map `counts`. */
struct call_count {
    __u64 calls, errors;
};

/* A value of the map `uring_requests`: an operation that has been submitted and has not completed. */
struct uring_request {
    __u64 submitted;
    __u64 values[ARG6 + 1];
    __u32 pid, tid;
    __u16 rule;
    __u16 address_size;
    __u8 partly_dropped;     /* one of its pieces did not fit in the ring buffer */
    char address[BLOB_SIZE]; /* of a connect */
};

/*
 * A key of the map `forbidden`: a file that must not be opened for reading, by the device and inode that stat
 * gives. On a kernel that lacks the types of btrfs or overlayfs, the program cannot find that device for
 * their files. So such a file has a second key, with the superblock's device and the start of the file's
 * name.
 */
struct forbidden_key {
    __u64 inode, device;
    __u64 name_start[2];
};

/*
 * User space looks this path up once, so that on_cache_free can learn which slab cache holds struct filename.
 */
#define CALIBRATION_PATH "/\1ks\1"

/* What the task iterator visit_tasks is to do. */
enum iterator_job {
    ITERATOR_ADOPT,         /* start following the processes in the map `pids_to_adopt` */
    ITERATOR_ADOPT_AT_EXEC, /* the same, but report nothing that they do before their next exec */
    ITERATOR_FLUSH,         /* report the batches of I/O that are still open */
};
