/* One system call as a backend saw it, before it becomes events. */
#pragma once

#include "bpf/record.h"
#include "evidence/stream/event.h"

struct endpoint {
    const char *protocol;
    char local[64], peer[BLOB_SIZE + 16];
    pid_t peer_pid; /* of a unix socket */
    bool stream;
};

/* An open file, or the directory at which a path starts. */
struct object {
    const char *path; /* NULL if the descriptor led nowhere */
    const char *kind;
    uint64_t key;      /* tells open files apart while they are open */
    const char *shown; /* the path in the process's own mounts; NULL if those are ours */
    const char *lower; /* as in struct translation; may be NULL */
    uint32_t mount_namespace;
    uint64_t device, inode, size;
    uint64_t links; /* of a regular file; 0 if it is not known */
    unsigned flags;
    bool readable, writable, created, maybe_created, removed;
    bool lost;   /* its place is not known */
    bool direct; /* the operand's text named it as /proc/self/fd/N */
    const struct endpoint *endpoint;
};

struct operand {
    struct object object;
    const char *text; /* the path as given; NULL if there is none or it could not be read */
    bool unreadable;
};

struct syscall;

struct call {
    const struct syscall *syscall;
    int64_t time;
    uint32_t pid, tid;
    uint64_t values[FROM_RESULT + 1]; /* indexed as the rules do */
    int64_t result;                   /* negative errno on failure */
    bool compat;
    uint64_t resident;
    struct operand operands[OPERAND_COUNT];
    struct bytes blob;
    int64_t began; /* for a call whose rule is timed; 0 if it is not known */
};

static inline uint64_t call_errno(const struct call *call)
{
    return call->result < 0 && call->result > -4096 ? (uint64_t)-call->result : 0;
}

static inline struct event call_event(const struct call *call, enum event_type type)
{
    return (struct event){
        .type = type, .pid = call->pid, .tid = call->tid == call->pid ? 0 : call->tid, .time = call->time};
}
