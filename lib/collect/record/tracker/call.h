/* One system call as a backend saw it, before the tracker turns it into events. */
#pragma once

#include "bpf/syscall_rules.h"
#include "evidence/stream/event.h"

/* A result from -1 to -MAX_ERRNO is an error, as in the kernel. */
#define MAX_ERRNO 4095
/* A call that a signal interrupts returns one of these inside the kernel, where a tracepoint sees it. The
 * process never does: the call is restarted, or fails with EINTR. */
#define ERESTARTSYS 512
#define ERESTART_RESTARTBLOCK 516

/* The addresses of a socket, as format_sockaddr() writes them. One that is not known is "". */
struct endpoint {
    const char *protocol;
    char local[64];
    char peer[BLOB_SIZE + 16];
    pid_t peer_pid; /* of a unix socket */
    bool stream;
};

/* A path that begins with this and a number starts at that descriptor. */
#define PROC_SELF_FD "/proc/self/fd/"

/* An open file, or the directory at which a relative path starts. */
struct file_object {
    const char *path; /* in the recorder's mount namespace; NULL if the descriptor was not open */
    const char *kind;
    uint64_t key; /* tells open files apart while they are open, as the address of a struct file does */

    /* These are set only for a file that was reached through other mounts than the recorder's. */
    const char *ns_path; /* its path in that mount namespace */
    const char *lower;   /* as in struct translation */
    uint32_t mount_namespace;
    uint64_t mount_id; /* as in that namespace's table; 0 if it is not known */

    uint64_t device, inode, size;
    uint64_t links; /* of a regular file; 0 if it is not known */
    unsigned flags; /* O_APPEND and the like */
    bool readable, writable;
    bool created, maybe_created; /* by the open that made this object */
    bool removed;
    bool path_unknown;               /* `path` only describes it, since its real path could not be found */
    bool via_proc_fd;                /* the operand's text named it as /proc/self/fd/N */
    const struct endpoint *endpoint; /* NULL unless it is a socket */
};

/* A file that a call names: by a descriptor, by a path, or by a path below a directory's descriptor. */
struct operand {
    struct file_object object;
    const char *text; /* the path as given; NULL if there is none or it could not be read */
    bool unreadable;
};

struct syscall;

struct call {
    const struct syscall *syscall;
    int64_t time;  /* at which it returned */
    int64_t began; /* only if its rule is timed; 0 if it is not known */
    uint32_t pid, tid;
    uint64_t values[FROM_RESULT + 1]; /* values[1] to values[6] are its arguments, as the rules count them */
    int64_t result;                   /* a negative errno on failure */
    bool compat;                      /* it was made through the 32-bit ABI */
    uint64_t resident;                /* the bytes that the process has in memory, for a call about memory */
    struct operand operands[OPERAND_COUNT];
    struct bytes blob; /* the structure that an argument points to, such as a sockaddr */
};

/* The errno with which it failed, or 0. */
static inline uint64_t call_errno(const struct call *call)
{
    return call->result < 0 && call->result >= -MAX_ERRNO ? (uint64_t)-call->result : 0;
}

/* An event with the call's process, thread and time, and no fields yet. */
static inline struct event call_event(const struct call *call, enum event_type type)
{
    return (struct event){
        .type = type,
        .pid = call->pid,
        .tid = call->tid == call->pid ? 0 : call->tid,
        .time = call->time,
    };
}

/* The O_ flags of any of the calls that open a file. */
unsigned call_open_flags(const struct call *call);

/* Writes a sockaddr as events give it, or "" if it names nothing. */
void format_sockaddr(struct bytes sockaddr, char *text, size_t size);
