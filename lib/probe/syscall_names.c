#include "probe/syscall_names.h"

#include "base/alloc.h"
#include "bpf/record.h"

/* clang-format off */
#define SYSCALL(number, name) [number] = #name,
static const char *const native_names[SYSCALL_LIMIT] = {
#include "generated/syscalls.h"
};
static const char *const compat_names[SYSCALL_LIMIT] = {
#include "generated/syscalls32.h"
};

/* Calls that may be newer than the build's headers. From 424 on, every architecture has the same numbers. */
#define FIRST_RECENT 451
static const char *const recent_names[] = {
    "cachestat", "fchmodat2", "map_shadow_stack", "futex_wake", "futex_wait", "futex_requeue", "statmount",
    "listmount", "lsm_get_self_attr", "lsm_set_self_attr", "lsm_list_modules", "mseal", "setxattrat", "getxattrat",
    "listxattrat", "removexattrat", "open_tree_attr", "file_getattr", "file_setattr", "listns", "rseq_slice_yield",
};

static const char *const socketcall_names[SOCKETCALL_LIMIT] = {
    NULL, "socket", "bind", "connect", "listen", "accept", "getsockname", "getpeername", "socketpair", "send",
    "recv", "sendto", "recvfrom", "shutdown", "setsockopt", "getsockopt", "sendmsg", "recvmsg", "accept4",
    "recvmmsg", "sendmmsg",
};
/* clang-format on */

const char *syscall_name(unsigned index)
{
    if (index >= FIRST_SOCKETCALL_RULE)
        return index < FIRST_URING_RULE ? socketcall_names[index - FIRST_SOCKETCALL_RULE] : NULL;
    unsigned number = index % SYSCALL_LIMIT;
    if (number - FIRST_RECENT < LENGTH(recent_names))
        return recent_names[number - FIRST_RECENT];
    return (index < FIRST_COMPAT_RULE ? native_names : compat_names)[number];
}
