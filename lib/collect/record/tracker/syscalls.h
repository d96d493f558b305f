/* The table of system calls: for each, what a backend gathers and which function turns that into events. */
#pragma once

#include "collect/probe/syscall_names.h"
#include "collect/record/tracker/call.h"

struct tracker;

/* How a read or a write holds its data in the caller's memory. */
enum data_layout {
    DATA_IN_KERNEL, /* it does not, as with sendfile */
    DATA_BUFFER,    /* ARG2 is the address, and ARG3 the size */
    DATA_IOVECS,    /* ARG2 is an array of struct iovec, and ARG3 their number */
    DATA_MSGHDR,    /* ARG2 is a struct msghdr */
    DATA_MMSGHDRS,  /* ARG2 is an array of struct mmsghdr, and the result is how many were used */
};

struct syscall {
    const char *name;
    /* NULL if the backend reports it in another way, as it does reads and writes, or not at all. */
    void (*report)(struct tracker *tracker, const struct call *call);
    enum event_type type; /* of the event that it usually becomes */
    struct rule rule;
    uint8_t value;    /* the argument that is its mode, size, signal, command or target pid */
    uint8_t flags;    /* the argument that is its flags */
    unsigned implied; /* flags that it always has, as creat has O_CREAT */
    enum data_layout layout;
    const char *hides; /* for a call that opens a blind spot: what the program did */
};

/* The entry of io_uring_setup, which is a blind spot unless the backend sees the ring's operations. */
extern const struct syscall unseen_uring;

/*
 * NULL for a call that is only counted. One that syscalls.def does not list gets an entry for a blind spot.
 */
const struct syscall *syscall_find(const char *name);
/* The same by the index of its rule, but never NULL. */
const struct syscall *syscall_at(unsigned index);

static inline bool syscall_has_messages(const struct syscall *syscall)
{
    return syscall->layout == DATA_MSGHDR || syscall->layout == DATA_MMSGHDRS;
}

static inline uint64_t call_value(const struct call *call)
{
    return call->values[call->syscall->value];
}

static inline unsigned call_flags(const struct call *call)
{
    return (unsigned)call->values[call->syscall->flags] | call->syscall->implied;
}
