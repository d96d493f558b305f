#include "run/jail/confine.h"

#include <fcntl.h>
#include <linux/capability.h>
#include <linux/filter.h>
#include <linux/sched.h>
#include <linux/seccomp.h>
#include <seccomp.h>
#include <sys/ioctl.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "base/error.h"
#include "base/file.h"
#include "base/units.h"

#define WAIT_KILLABLE (1 << 5) /* Linux 5.19 */
#define NUMBER_OF_FCHMODAT2 452

/* The kernel ignores the upper half of an int, so the filter must too. */
#define IS(argument, value) \
    { \
        argument, SCMP_CMP_MASKED_EQ, UINT32_MAX, value \
    }
#define HAS(argument, bits) \
    { \
        argument, SCMP_CMP_MASKED_EQ, bits, bits \
    }

struct refusal {
    const char *name;
    int error;
    struct scmp_arg_cmp conditions[2];
};

/* clang-format off */
/* Calls that need a capability are not listed one by one: there is none, and no way to a namespace that gives any. */
static const struct refusal always[] = {
    {.name = "ptrace", .error = EPERM}, {.name = "process_vm_readv", .error = EPERM}, {.name = "process_vm_writev", .error = EPERM}, {.name = "pidfd_getfd", .error = EPERM},
    {.name = "bpf", .error = EPERM}, {.name = "perf_event_open", .error = EPERM}, {.name = "userfaultfd", .error = EPERM}, {.name = "syslog", .error = EPERM}, {.name = "fanotify_init", .error = EPERM},
    {.name = "mount", .error = EPERM}, {.name = "open_tree", .error = EPERM}, {.name = "setns", .error = EPERM}, {.name = "open_by_handle_at", .error = EPERM},
    {.name = "add_key", .error = EPERM}, {.name = "request_key", .error = EPERM}, {.name = "keyctl", .error = EPERM},
    {.name = "unshare", .error = EPERM, .conditions = {HAS(0, CLONE_NEWUSER)}}, {.name = "clone", .error = EPERM, .conditions = {HAS(0, CLONE_NEWUSER)}},
    /* Programs fall back from these if they seem not to exist. Their arguments are out of a filter's sight. */
    {.name = "clone3", .error = ENOSYS}, {.name = "io_uring_setup", .error = ENOSYS},
    /* Typing into the terminal. */
    {.name = "ioctl", .error = EPERM, .conditions = {IS(1, TIOCSTI)}}, {.name = "ioctl", .error = EPERM, .conditions = {IS(1, TIOCLINUX)}},
    /* Other families, such as vsock, have no namespaces. */
    {.name = "socket", .error = EAFNOSUPPORT, .conditions = {{.arg = 0, .op = SCMP_CMP_GT, .datum_a = AF_NETLINK}}}, {.name = "socket", .error = EAFNOSUPPORT, .conditions = {{.arg = 0, .op = SCMP_CMP_EQ, .datum_a = AF_KEY}}},
    /* Ways to a peer without connect. A unix socket of the raw type is a datagram socket. */
    {.name = "socket", .error = EACCES, .conditions = {IS(0, AF_UNIX), {.arg = 1, .op = SCMP_CMP_MASKED_EQ, .datum_a = 0xe, .datum_b = SOCK_DGRAM}}},
    {.name = "socketpair", .error = EACCES, .conditions = {IS(0, AF_UNIX), {.arg = 1, .op = SCMP_CMP_MASKED_EQ, .datum_a = 0xe, .datum_b = SOCK_DGRAM}}},
    {.name = "sendto", .error = EOPNOTSUPP, .conditions = {HAS(3, MSG_FASTOPEN)}}, {.name = "sendmsg", .error = EOPNOTSUPP, .conditions = {HAS(2, MSG_FASTOPEN)}},
    {.name = "sendmmsg", .error = EOPNOTSUPP, .conditions = {HAS(3, MSG_FASTOPEN)}},
    {.name = "setsockopt", .error = EPERM, .conditions = {IS(1, IPPROTO_IP), IS(2, IP_OPTIONS)}}, {.name = "setsockopt", .error = EPERM, .conditions = {IS(1, IPPROTO_IPV6), IS(2, IPV6_RTHDR)}},
    {.name = "setsockopt", .error = EPERM, .conditions = {IS(1, IPPROTO_IPV6), IS(2, IPV6_2292PKTOPTIONS)}},
};

/* Each of these would make the terminal signal those in front of it, or take it from them. */
static const struct refusal on_a_terminal[] = {
    {.name = "ioctl", .error = EPERM, .conditions = {IS(1, TIOCSWINSZ)}}, {.name = "ioctl", .error = EPERM, .conditions = {IS(1, TIOCSCTTY)}}, {.name = "ioctl", .error = EPERM, .conditions = {IS(1, TIOCSETD)}},
    {.name = "ioctl", .error = EPERM, .conditions = {IS(1, FIOASYNC)}}, {.name = "fcntl", .error = EPERM, .conditions = {IS(1, F_SETFL), HAS(2, O_ASYNC)}},
};

/* Root's files are root's on the host too, where nobody would be kept from running a set-user-id one. */
static const struct refusal as_root[] = {
    {.name = "chmod", .error = EPERM, .conditions = {HAS(1, S_ISUID)}}, {.name = "fchmod", .error = EPERM, .conditions = {HAS(1, S_ISUID)}}, {.name = "fchmodat", .error = EPERM, .conditions = {HAS(2, S_ISUID)}},
    {.name = "creat", .error = EPERM, .conditions = {HAS(1, S_ISUID)}}, {.name = "mknod", .error = EPERM, .conditions = {HAS(1, S_ISUID)}}, {.name = "mknodat", .error = EPERM, .conditions = {HAS(2, S_ISUID)}},
    {.name = "open", .error = EPERM, .conditions = {HAS(1, O_CREAT), HAS(2, S_ISUID)}}, {.name = "openat", .error = EPERM, .conditions = {HAS(2, O_CREAT), HAS(3, S_ISUID)}},
    {.name = "open", .error = EPERM, .conditions = {HAS(1, O_TMPFILE), HAS(2, S_ISUID)}}, {.name = "openat", .error = EPERM, .conditions = {HAS(2, O_TMPFILE), HAS(3, S_ISUID)}},
    {.name = "openat2", .error = ENOSYS},
};
/* clang-format on */

static int refuse(scmp_filter_ctx filter, const struct refusal *refusals, size_t count)
{
    int error = 0;
    for (const struct refusal *each = refusals; each < refusals + count && !error; each++)
        error = seccomp_rule_add_array(
            filter, SCMP_ACT_ERRNO(each->error), seccomp_syscall_resolve_name(each->name),
            (each->conditions[0].op != 0) + (each->conditions[1].op != 0), each->conditions);
    return error;
}

static int add_rules(scmp_filter_ctx filter, bool terminal)
{
    bool root = getuid() == 0;
    return seccomp_attr_set(filter, SCMP_FLTATR_ACT_BADARCH, SCMP_ACT_KILL_PROCESS)
           ?: refuse(filter, always, LENGTH(always))
           ?: refuse(filter, on_a_terminal, terminal ? LENGTH(on_a_terminal) : 0)
           ?: refuse(filter, as_root, root ? LENGTH(as_root) : 0)
           ?: (root ? seccomp_rule_add(filter, SCMP_ACT_ERRNO(ENOSYS), NUMBER_OF_FCHMODAT2, 0) : 0)
           ?: seccomp_rule_add(filter, SCMP_ACT_NOTIFY, SCMP_SYS(connect), 0)
           ?: seccomp_rule_add(filter, SCMP_ACT_NOTIFY, SCMP_SYS(listen), 0);
}

int confine_compile(bool terminal, struct buf *filter)
{
    /* Otherwise the library asks the kernel about each feature. One that lacks any refuses the filter itself.
     */
    seccomp_api_set(5);
    scmp_filter_ctx rules = seccomp_init(SCMP_ACT_ALLOW);
    AUTO_CLOSE int fd = memfd_create("filter", MFD_CLOEXEC);
    int error = rules ? add_rules(rules, terminal) ?: seccomp_export_bpf(rules, fd) : -ENOMEM;
    seccomp_release(rules);
    ssize_t size = error ? -1 : fd_read_at(fd, buf_reserve(filter, 32 * KIB), 32 * KIB, 0);
    if (size <= 0)
        return fail("cannot compile the filter of system calls: %s", strerror(error ? -error : errno));
    filter->size = (size_t)size;
    return 0;
}

/* Loaded by hand for a flag that libseccomp lacks: a signal must not restart a connect that is under way. */
int confine_calls(struct bytes filter)
{
    struct sock_fprog program = {(unsigned short)(filter.size / sizeof(struct sock_filter)),
                                 (void *)filter.data};
    int fd = (int)syscall(SYS_seccomp, SECCOMP_SET_MODE_FILTER,
                          SECCOMP_FILTER_FLAG_NEW_LISTENER | WAIT_KILLABLE, &program);
    if (fd < 0 && errno == EINVAL)
        fd = (int)syscall(SYS_seccomp, SECCOMP_SET_MODE_FILTER, SECCOMP_FILTER_FLAG_NEW_LISTENER, &program);
    return fd < 0 ? fail_errno("cannot filter system calls") : fd;
}

int confine_privileges(void)
{
    for (int capability = 0; prctl(PR_CAPBSET_DROP, capability, 0, 0, 0) == 0;)
        capability++;
    if (errno != EINVAL ||
        syscall(SYS_capset, &(struct __user_cap_header_struct){_LINUX_CAPABILITY_VERSION_3},
                (struct __user_cap_data_struct[2]){{0}}) < 0)
        return fail_errno("cannot give up capabilities");
    return 0;
}
