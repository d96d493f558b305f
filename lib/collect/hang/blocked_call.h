/* The system call in which a thread is blocked, read from /proc without stopping the thread. */
#pragma once

#include "sys/processes.h"

#define CALL_ARGUMENT_COUNT 6

/* What a call waits for, as far as its name and arguments say. */
enum call_shape {
    SHAPE_OTHER,
    SHAPE_TRANSFER,  /* `descriptors` has what it reads or writes */
    SHAPE_MULTIPLEX, /* poll, select or epoll_wait: any of `descriptors` */
    SHAPE_CONNECT,
    SHAPE_OPEN,
    SHAPE_PATH, /* any other call that looks a path up */
    SHAPE_FLOCK,
    SHAPE_FCNTL,
    SHAPE_WAIT4,
    SHAPE_WAITID,
    SHAPE_VFORK,
    SHAPE_FUTEX,
    SHAPE_SLEEP,
    SHAPE_SIGNAL,
    SHAPE_IPC,
};

struct awaited_descriptor {
    int fd;
    bool writing;
};

struct blocked_call {
    pid_t pid, tid;
    int memory; /* the process's /proc/PID/mem, borrowed; or -1 */
    char state; /* as in /proc/PID/stat; 0 if the thread has gone */
    bool denied;

    const char *name; /* NULL if it is in no call */
    bool compat;      /* it is a 32-bit call */
    enum call_shape shape;
    uint64_t arguments[CALL_ARGUMENT_COUNT];
    int path_index;  /* the argument that is a path; if it is not the first, a directory comes before it */
    uint64_t sp, pc; /* 0 if it is running */
    int64_t limit;   /* the call gives up after at most this long; 0 if it never does */
    VEC(struct awaited_descriptor) descriptors;
};

void blocked_call_read(struct blocked_call *call, pid_t pid, pid_t tid, int memory);
/* Reads exactly `size` bytes of the thread's memory. */
bool blocked_call_peek(const struct blocked_call *call, uint64_t address, void *data, size_t size);
void blocked_call_cleanup(struct blocked_call *call);
