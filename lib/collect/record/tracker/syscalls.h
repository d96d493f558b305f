/* Every system call that the recorder understands: what the kernel side gathers, and what reports it. */
#pragma once

#include "collect/probe/syscall_names.h"
#include "collect/record/tracker/call.h"

struct tracker;

struct syscall {
    const char *name;
    void (*report)(struct tracker *tracker, const struct call *call);
    enum event_type type;
    struct rule rule;
    uint8_t value, flags; /* where its mode or size, and its flags, are */
    unsigned implied;     /* flags that it always has */
    const char *hides;    /* for a call that opens a blind spot: what the program did */
};

/* For a backend or a kernel that does not show its operations. */
extern const struct syscall unseen_uring;

/* NULL for a call that is only counted. One that syscalls.def does not list has an entry that says so. */
const struct syscall *syscall_find(const char *name);
/* Never NULL: a call that is not known has an entry that says so. */
const struct syscall *syscall_at(unsigned index);

static inline uint64_t call_value(const struct call *call)
{
    return call->values[call->syscall->value];
}

static inline unsigned call_flags(const struct call *call)
{
    return (unsigned)call->values[call->syscall->flags] | call->syscall->implied;
}
