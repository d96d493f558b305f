/* Looks system calls up in syscalls.def. */
#include "collect/probe/syscall_names.h"

#include <pthread.h>

#include "base/alloc.h"
#include "bpf/syscall_rules.h"

struct listed_syscall {
    const char *name;
    short native, compat;
    enum syscall_class class;
};

/* The 32-bit calls of Arm are not listed, so each of them is a blind spot. */
#if defined(__x86_64__)
#define SYSCALL(call, x86_64, i386, arm64, kind) \
    {.name = #call, .native = (x86_64), .compat = (i386), .class = SYSCALL_##kind},
#elif defined(__aarch64__)
#define SYSCALL(call, x86_64, i386, arm64, kind) \
    {.name = #call, .native = (arm64), .compat = -1, .class = SYSCALL_##kind},
#else
#error "syscalls.def has no numbers for this architecture"
#endif

/* Sorted by name. */
static const struct listed_syscall listed[] = {
#include "collect/probe/syscalls.def"
};

/* By the first argument of socketcall(2). */
/* clang-format off */
static const char *const socketcall_names[SOCKETCALL_LIMIT] = {
    NULL, "socket", "bind", "connect", "listen", "accept", "getsockname", "getpeername", "socketpair", "send",
    "recv", "sendto", "recvfrom", "shutdown", "setsockopt", "getsockopt", "sendmsg", "recvmsg", "accept4",
    "recvmmsg", "sendmmsg",
};
/* clang-format on */

static const char *names_by_index[FIRST_SOCKETCALL_RULE];

static void index_names(void)
{
    for (const struct listed_syscall *call = listed; call < listed + LENGTH(listed); call++) {
        if (call->native >= 0)
            names_by_index[call->native] = call->name;
        if (call->compat >= 0)
            names_by_index[FIRST_COMPAT_RULE + call->compat] = call->name;
    }
}

const char *syscall_name(unsigned index)
{
    static pthread_once_t once = PTHREAD_ONCE_INIT;

    if (index >= FIRST_URING_RULE)
        return NULL;
    if (index >= FIRST_SOCKETCALL_RULE)
        return socketcall_names[index - FIRST_SOCKETCALL_RULE];

    pthread_once(&once, index_names);
    return names_by_index[index];
}

static int by_name(const void *name, const void *call)
{
    return strcmp(name, ((const struct listed_syscall *)call)->name);
}

enum syscall_class syscall_class_of(const char *name)
{
    const struct listed_syscall *call = bsearch(name, listed, LENGTH(listed), sizeof(*listed), by_name);

    return call ? call->class : SYSCALL_UNLISTED;
}
