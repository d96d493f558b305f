/* SPDX-License-Identifier: MIT OR GPL-2.0-only */
/*
 * How a system call is described to a backend of the recorder.
 *
 * Each call has a rule, which says when it is reported and which of its arguments are descriptors, paths and
 * structures. The table of rules is in lib/collect/record/tracker/syscalls.c. Every backend
 * follows it, so none needs to know calls by name. This header is here because the BPF program includes it
 * too.
 */
#pragma once

#include <linux/errno.h>
#include <linux/types.h>

/*
 * A rule's index. The native system calls come first, by number, and then the 32-bit ones, the calls inside
 * socketcall, and the operations of io_uring.
 */
#define SYSCALL_LIMIT 512
#define FIRST_COMPAT_RULE SYSCALL_LIMIT
#define FIRST_SOCKETCALL_RULE (2 * SYSCALL_LIMIT)
#define SOCKETCALL_LIMIT 24
#define FIRST_URING_RULE (FIRST_SOCKETCALL_RULE + SOCKETCALL_LIMIT)
#define URING_LIMIT 65
#define UNKNOWN_RULE (FIRST_URING_RULE + URING_LIMIT)
#define RULE_COUNT (UNKNOWN_RULE + 1)

/* What a backend does with a call, besides counting it. */
enum action {
    ACTION_COUNT,      /* nothing */
    ACTION_LOOKUP,     /* stat and the like: report it if is_failed_lookup() */
    ACTION_REPORT,     /* report it when it returns */
    ACTION_SUCCESS,    /* report it if it succeeds */
    ACTION_TRANSFER,   /* coalesce it as I/O: the first operand is read, and the second is written */
    ACTION_MESSAGE,    /* sendmsg: the same, with the destination in a struct msghdr */
    ACTION_MESSAGES,   /* sendmmsg and recvmmsg: the same for each message; the result counts messages */
    ACTION_CLOSE,      /* report it on entry, while the descriptor still leads to the file */
    ACTION_REPLACE,    /* dup2, chdir: report a close on entry, then the new file or a failed lookup */
    ACTION_EXEC,       /* report it if it fails; success is seen as the new program starts */
    ACTION_EXIT,       /* count it on entry, and report what is pending */
    ACTION_NO_RETURN,  /* sigreturn: count it on entry */
    ACTION_IOCTL,      /* report clones, and what succeeds on files, directories and block devices */
    ACTION_FCNTL,      /* report the commands that duplicate a descriptor or set close-on-exec */
    ACTION_MEMORY,     /* report it with the resident size, if it succeeds */
    ACTION_BRK,        /* the same, with the start of the heap as its second argument */
    ACTION_MMAP,       /* the same, with the mapped file */
    ACTION_MPROTECT,   /* the same, if it may make a shared mapping of a file writable */
    ACTION_SOCKETCALL, /* follow the rule of the call inside it */
    ACTION_SECCOMP,    /* note whether it installs a supervisor, which can change descriptors */
    ACTION_AIO_SUBMIT, /* report each struct iocb */
    ACTION_AIO_REAP,   /* report the array of struct io_event */
};

/*
 * Whether a call that looks a path up has failed because of what it found. Other errors are about the call
 * itself, and readlink says EINVAL of every file that is no link.
 */
static inline int is_failed_lookup(long result)
{
    return result < 0 && result != -EINVAL && result != -EFAULT && result != -EBADF && result != -ENOSYS &&
           result != -EINTR && result >= -EHWPOISON;
}

/* What several actions have in common. */
enum action_flag {
    /* There is something to do on entry to the call. */
    ACTS_ON_ENTRY = 1 << 0,
    /* Nothing is claimed about what the call did to a file, so it does not matter if another thread races
     * with it. */
    IGNORES_RACES = 1 << 1,
};

static inline unsigned action_flags(enum action action)
{
    switch (action) {
    case ACTION_COUNT:
    case ACTION_LOOKUP:
        return IGNORES_RACES;
    case ACTION_CLOSE:
    case ACTION_REPLACE:
    case ACTION_EXEC:
    case ACTION_EXIT:
    case ACTION_NO_RETURN:
        return ACTS_ON_ENTRY;
    default:
        return 0;
    }
}

/* Where a rule finds a value. It is an index into a call's array of values, whose element NOWHERE is 0. */
enum {
    NOWHERE,
    ARG1,
    ARG2,
    ARG3,
    ARG4,
    ARG5,
    ARG6,
    FROM_CWD,    /* the value is AT_FDCWD */
    FROM_RESULT, /* the value is the call's result */
    VALUE_COUNT,

    /* A timed call has no sixth argument. The time at which it began is passed there. */
    BEGAN_AT = ARG6,
};

/* The kernel's IORING_OP_ numbers that are newer than the headers of some builds. */
enum {
    URING_OP_MSG_RING = 40,
    URING_OP_FSETXATTR = 41,
    URING_OP_SETXATTR = 42,
    URING_OP_FGETXATTR = 43,
    URING_OP_GETXATTR = 44,
    URING_OP_SOCKET = 45,
    URING_OP_URING_CMD = 46,
    URING_OP_SEND_ZC = 47,
    URING_OP_SENDMSG_ZC = 48,
    URING_OP_READ_MULTISHOT = 49,
    URING_OP_WAITID = 50,
    URING_OP_FUTEX_WAIT = 51,
    URING_OP_FUTEX_WAKE = 52,
    URING_OP_FUTEX_WAITV = 53,
    URING_OP_FIXED_FD_INSTALL = 54,
    URING_OP_FTRUNCATE = 55,
    URING_OP_BIND = 56,
    URING_OP_LISTEN = 57,
    URING_OP_RECV_ZC = 58,
    URING_OP_EPOLL_WAIT = 59,
    URING_OP_READV_FIXED = 60,
    URING_OP_WRITEV_FIXED = 61,
    URING_OP_PIPE = 62,
    URING_OP_NOP128 = 63,
    URING_OP_URING_CMD128 = 64,
};

/* The values of an io_uring operation, which are laid out like the arguments of renameat2. */
enum {
    URING_FD = ARG1,
    URING_REQUEST = ARG2, /* the address of its struct io_kiocb */
    URING_SECOND_FD = ARG3,
    URING_MODE = ARG4, /* or a size, or an offset */
    URING_FLAGS = ARG5,
    URING_DIRECT = ARG6, /* not 0 if the opened file goes to the ring's own table, and gets no descriptor */
};

/* An operand is a file that a call names. Each field says where a value is. */
struct operand_rule {
    __u8 fd;     /* its descriptor; with `path`, that of the directory at which a relative path starts */
    __u8 path;   /* NOWHERE if it is named by the descriptor alone */
    __u8 offset; /* of a transfer; NOWHERE if it uses the file position */
};

/* A call's operands. Numbers 0 and 1 are those of its rule. */
enum {
    OPERAND_ROOT = 2,  /* the task's root directory, if it is not the recorder's */
    OPERAND_OTHER = 3, /* holds the rule's `text` */
    OPERAND_COUNT
};

/* The most that is copied of a rule's `blob`. It is the size of struct sockaddr_storage. */
#define BLOB_SIZE 128

/* How a call that can print holds its data. The descriptor is ARG1, the address ARG2 and the count ARG3. */
enum print_layout {
    PRINTS_NOTHING,
    PRINTS_BUFFER,
    PRINTS_IOVECS,
};

/* Lines are looked for in what is written to the descriptors from 1 to this. */
#define PRINT_FDS 2
/* Only this many bytes at the end of one call are examined. */
#define MAX_PRINT_SIZE 65536
/*
 * Those bytes are taken for binary data if there are at least MIN_BINARY_SIZE of them, with a NUL among both
 * the first and the last BINARY_SAMPLE_SIZE. Then only that last sample is examined.
 */
#define MIN_BINARY_SIZE 4096
#define BINARY_SAMPLE_SIZE 1024

static inline int is_print_fd(__u32 fd)
{
    return fd >= 1 && fd <= PRINT_FDS;
}

struct rule {
    __u8 action;  /* enum action */
    __u8 aspects; /* the ASPECT_ flags of the evidence that is incomplete if this call is missed */
    struct operand_rule operands[2];
    __u8 blob; /* an argument that points to a structure; the next argument is its size */
    __u8 text; /* an argument that points to a string that is not resolved, such as a link's target */
    __u8 offset_pointer; /* if not 0, an offset argument points to an offset of this many bytes */
    __u8 by_name;        /* it leaves no descriptor, so only its paths say what it changed */
    __u8 timed;          /* the time at which it began is wanted; see BEGAN_AT */
    __u8 prints;         /* enum print_layout */
};

/* Whether the call returns a descriptor for a file that it has opened. That is its second operand. */
static inline int rule_opens_file(const struct rule *rule)
{
    return rule->operands[1].fd == FROM_RESULT;
}

/* Consecutive reads or writes are coalesced into batches. A thread has this many: half for reads, half for
 * writes. */
#define BATCH_SLOTS 8

/* What some calls of one batch add up to. */
struct batch_totals {
    __u64 bytes;
    __u64 offset; /* at which the first of them began */
    __u64 last;   /* the time of the last of them */
    __u32 calls;
    __u32 seeks; /* those that did not begin where the one before had ended */
    __u32 error; /* the errno with which all of them failed, or 0 */
    __u32 slot;  /* which of the thread's batches it is */
};
