/*
 * The jail's seccomp filter. It allows every system call except those in the tables below, and hands
 * connect() and listen() to the supervisor (gateway.c).
 *
 * Calls that need a capability are not listed one by one. The jail has none over the host, and cannot create
 * a user namespace that would give it any.
 */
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
#include <sys/resource.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "base/error.h"
#include "base/file.h"

/* These are newer than the headers of some build hosts. */
#define FILTER_FLAG_WAIT_KILLABLE_RECV (1 << 5) /* Linux 5.19 */
#define NR_FCHMODAT2 452

/* The level of libseccomp's API that has SCMP_ACT_NOTIFY. */
#define API_LEVEL_NOTIFY 5

/* Selects the bits of a socket type in which SOCK_DGRAM and SOCK_RAW agree, and none of the flags. */
#define DGRAM_OR_RAW_MASK 0xe

/* The kernel pipes no core to a program under this limit. Under any other it does, even under 0. */
#define NO_PIPED_CORE 1

/* A system call fails with `error` if all of the conditions hold. */
struct deny_rule {
    const char *name;
    int error;
    struct scmp_arg_cmp conditions[2];
};

/* clang-format off */
/* Conditions on argument `n`, from 0. The kernel ignores the upper half of an int, so ARG_IS does too. */
#define ARG_MASKED(n, mask, value) \
    {.arg = (n), .op = SCMP_CMP_MASKED_EQ, .datum_a = (mask), .datum_b = (value)}
#define ARG_IS(n, value) ARG_MASKED(n, UINT32_MAX, value)
#define ARG_HAS(n, bits) ARG_MASKED(n, bits, bits)
#define ARG_COMPARES(n, comparison, value) {.arg = (n), .op = (comparison), .datum_a = (value)}

#define DENY(call, code) {.name = #call, .error = (code)}
#define DENY_IF(call, code, ...) {.name = #call, .error = (code), .conditions = {__VA_ARGS__}}

/* Access to other processes. */
static const struct deny_rule process_rules[] = {
    DENY(ptrace, EPERM),
    DENY(process_vm_readv, EPERM),
    DENY(process_vm_writev, EPERM),
    DENY(pidfd_getfd, EPERM),
};

static const struct deny_rule common_rules[] = {
    /* Kernel interfaces that some hosts leave open to unprivileged users. */
    DENY(bpf, EPERM),
    DENY(perf_event_open, EPERM),
    DENY(userfaultfd, EPERM),
    DENY(syslog, EPERM),
    DENY(fanotify_init, EPERM),

    /* Another view of the file system. */
    DENY(mount, EPERM),
    DENY(open_tree, EPERM),
    DENY(setns, EPERM),
    DENY(open_by_handle_at, EPERM),

    /* The kernel's keyrings. */
    DENY(add_key, EPERM),
    DENY(request_key, EPERM),
    DENY(keyctl, EPERM),

    /* A new user namespace would give the process capabilities. */
    DENY_IF(unshare, EPERM, ARG_HAS(0, CLONE_NEWUSER)),
    DENY_IF(clone, EPERM, ARG_HAS(0, CLONE_NEWUSER)),

    /* A filter cannot read these calls' arguments, which are in memory. ENOSYS makes programs fall back. */
    DENY(clone3, ENOSYS),
    DENY(io_uring_setup, ENOSYS),

    /* Injecting input into a terminal. */
    DENY_IF(ioctl, EPERM, ARG_IS(1, TIOCSTI)),
    DENY_IF(ioctl, EPERM, ARG_IS(1, TIOCLINUX)),

    /* Other address families. Some, such as vsock, ignore network namespaces. */
    DENY_IF(socket, EAFNOSUPPORT, ARG_COMPARES(0, SCMP_CMP_GT, AF_NETLINK)),
    DENY_IF(socket, EAFNOSUPPORT, ARG_COMPARES(0, SCMP_CMP_EQ, AF_KEY)),
};

/* Ways around the supervisor, which decides what may be reached. */
static const struct deny_rule peer_rules[] = {
    /* Reaching a peer without connect(): unix datagrams, which SOCK_RAW also gives, and TCP Fast Open. */
    DENY_IF(socket, EACCES, ARG_IS(0, AF_UNIX), ARG_MASKED(1, DGRAM_OR_RAW_MASK, SOCK_DGRAM)),
    DENY_IF(socketpair, EACCES, ARG_IS(0, AF_UNIX), ARG_MASKED(1, DGRAM_OR_RAW_MASK, SOCK_DGRAM)),
    DENY_IF(sendto, EOPNOTSUPP, ARG_HAS(3, MSG_FASTOPEN)),
    DENY_IF(sendmsg, EOPNOTSUPP, ARG_HAS(2, MSG_FASTOPEN)),
    DENY_IF(sendmmsg, EOPNOTSUPP, ARG_HAS(3, MSG_FASTOPEN)),

    /* Source routing, which would send packets to another host than the granted peer. */
    DENY_IF(setsockopt, EPERM, ARG_IS(1, IPPROTO_IP), ARG_IS(2, IP_OPTIONS)),
    DENY_IF(setsockopt, EPERM, ARG_IS(1, IPPROTO_IPV6), ARG_IS(2, IPV6_RTHDR)),
    DENY_IF(setsockopt, EPERM, ARG_IS(1, IPPROTO_IPV6), ARG_IS(2, IPV6_2292PKTOPTIONS)),
};

/* Each of these would make the host's terminal signal its foreground processes, or take it from them. */
static const struct deny_rule terminal_rules[] = {
    DENY_IF(ioctl, EPERM, ARG_IS(1, TIOCSWINSZ)),
    DENY_IF(ioctl, EPERM, ARG_IS(1, TIOCSCTTY)),
    DENY_IF(ioctl, EPERM, ARG_IS(1, TIOCSETD)),
    DENY_IF(ioctl, EPERM, ARG_IS(1, FIOASYNC)),
    DENY_IF(fcntl, EPERM, ARG_IS(1, F_SETFL), ARG_HAS(2, O_ASYNC)),
};

/* Files that root creates in the jail are root's on the host too, so none may become set-user-ID. */
static const struct deny_rule root_rules[] = {
    DENY_IF(chmod, EPERM, ARG_HAS(1, S_ISUID)),
    DENY_IF(fchmod, EPERM, ARG_HAS(1, S_ISUID)),
    DENY_IF(fchmodat, EPERM, ARG_HAS(2, S_ISUID)),
    DENY_IF(creat, EPERM, ARG_HAS(1, S_ISUID)),
    DENY_IF(mknod, EPERM, ARG_HAS(1, S_ISUID)),
    DENY_IF(mknodat, EPERM, ARG_HAS(2, S_ISUID)),
    DENY_IF(open, EPERM, ARG_HAS(1, O_CREAT), ARG_HAS(2, S_ISUID)),
    DENY_IF(openat, EPERM, ARG_HAS(2, O_CREAT), ARG_HAS(3, S_ISUID)),
    DENY_IF(open, EPERM, ARG_HAS(1, O_TMPFILE), ARG_HAS(2, S_ISUID)),
    DENY_IF(openat, EPERM, ARG_HAS(2, O_TMPFILE), ARG_HAS(3, S_ISUID)),
    DENY(openat2, ENOSYS), /* its mode is in memory */
};

/* These do nothing and report success, since many scripts set the limit and would stop at an error. */
static const struct deny_rule core_rules[] = {
    DENY_IF(setrlimit, 0, ARG_IS(0, RLIMIT_CORE)),
    DENY_IF(prlimit64, 0, ARG_IS(1, RLIMIT_CORE), ARG_COMPARES(2, SCMP_CMP_NE, 0)),
};

static const struct deny_rule loading_rules[] = {
    DENY_IF(mmap, EPERM, ARG_HAS(2, PROT_EXEC)),
    DENY_IF(mprotect, EPERM, ARG_HAS(2, PROT_EXEC)),
    DENY(execve, EPERM),
    DENY(execveat, EPERM),
};
/* clang-format on */

/* Returns 0 or a negative errno, as libseccomp does. */
static int add_deny_rules(scmp_filter_ctx filter, const struct deny_rule *rules, size_t count)
{
    for (const struct deny_rule *rule = rules; rule < rules + count; rule++) {
        unsigned conditions = (rule->conditions[0].op != 0) + (rule->conditions[1].op != 0);
        int error =
            seccomp_rule_add_array(filter, SCMP_ACT_ERRNO(rule->error),
                                   seccomp_syscall_resolve_name(rule->name), conditions, rule->conditions);
        if (error)
            return error;
    }
    return 0;
}

static int add_rules_for_grants(scmp_filter_ctx filter, bool terminal)
{
    bool root = getuid() == 0;
    int error = add_deny_rules(filter, peer_rules, LENGTH(peer_rules));

    if (!error && terminal)
        error = add_deny_rules(filter, terminal_rules, LENGTH(terminal_rules));
    if (!error && root)
        error = add_deny_rules(filter, root_rules, LENGTH(root_rules));
    /* This belongs with root_rules, but libseccomp may not know its name. */
    if (!error && root)
        error = seccomp_rule_add(filter, SCMP_ACT_ERRNO(ENOSYS), NR_FCHMODAT2, 0);

    if (!error)
        error = seccomp_rule_add(filter, SCMP_ACT_NOTIFY, SCMP_SYS(connect), 0);
    if (!error)
        error = seccomp_rule_add(filter, SCMP_ACT_NOTIFY, SCMP_SYS(listen), 0);
    return error;
}

static bool are_cores_piped(void)
{
    AUTO_CLOSE int fd = open("/proc/sys/kernel/core_pattern", O_RDONLY | O_CLOEXEC);
    char first;

    return fd_read_at(fd, &first, sizeof(first), 0) == sizeof(first) && first == '|';
}

void confine_cores(void)
{
    if (are_cores_piped())
        setrlimit(RLIMIT_CORE, &(struct rlimit){NO_PIPED_CORE, NO_PIPED_CORE});
}

static int add_rules(scmp_filter_ctx filter, enum jail_kind kind)
{
    int error = add_deny_rules(filter, common_rules, LENGTH(common_rules));

    if (!error && kind != CONFINE_SEALED_TRACER)
        error = add_deny_rules(filter, process_rules, LENGTH(process_rules));
    if (!error && kind == CONFINE_SEALED && are_cores_piped())
        error = add_deny_rules(filter, core_rules, LENGTH(core_rules));
    if (!error && (kind == CONFINE_WITH_GRANTS || kind == CONFINE_WITH_TERMINAL))
        error = add_rules_for_grants(filter, kind == CONFINE_WITH_TERMINAL);
    return error;
}

static scmp_filter_ctx begin_rules(void)
{
    /*
     * Setting the level keeps libseccomp from probing the kernel for each feature. A kernel that lacks one
     * refuses the filter anyway.
     */
    seccomp_api_set(API_LEVEL_NOTIFY);

    return seccomp_init(SCMP_ACT_ALLOW);
}

/* Releases the rules. `error` is the result of adding them. */
static int export_rules(scmp_filter_ctx rules, int error, struct buf *filter)
{
    AUTO_CLOSE int fd = memfd_create("filter", MFD_CLOEXEC);

    if (!error)
        error = seccomp_attr_set(rules, SCMP_FLTATR_ACT_BADARCH, SCMP_ACT_KILL_PROCESS);
    if (!error)
        error = seccomp_export_bpf(rules, fd);
    seccomp_release(rules);

    ssize_t size = error ? -1 : fd_read_at(fd, buf_reserve(filter, FILTER_SIZE_LIMIT), FILTER_SIZE_LIMIT, 0);
    if (size <= 0)
        return fail("cannot compile the filter of system calls: %s", strerror(error ? -error : errno));
    filter->size = (size_t)size;
    return 0;
}

int confine_compile(enum jail_kind kind, struct buf *filter)
{
    scmp_filter_ctx rules = begin_rules();

    return export_rules(rules, rules ? add_rules(rules, kind) : -ENOMEM, filter);
}

int confine_compile_no_loading(struct buf *filter)
{
    scmp_filter_ctx rules = begin_rules();

    return export_rules(rules, rules ? add_deny_rules(rules, loading_rules, LENGTH(loading_rules)) : -ENOMEM,
                        filter);
}

static struct sock_fprog program_of(struct bytes filter)
{
    return (struct sock_fprog){.len = (unsigned short)(filter.size / sizeof(struct sock_filter)),
                               .filter = (void *)filter.data};
}

int confine_sealed_calls(struct bytes filter)
{
    struct sock_fprog program = program_of(filter);

    if (syscall(SYS_seccomp, SECCOMP_SET_MODE_FILTER, SECCOMP_FILTER_FLAG_TSYNC, &program) != 0)
        return fail_errno("cannot filter system calls");
    return 0;
}

/*
 * This bypasses libseccomp, which lacks FILTER_FLAG_WAIT_KILLABLE_RECV. Without that flag, a signal could
 * restart a connect() that the supervisor is already making.
 */
int confine_calls(struct bytes filter)
{
    struct sock_fprog program = program_of(filter);
    int fd = (int)syscall(SYS_seccomp, SECCOMP_SET_MODE_FILTER,
                          SECCOMP_FILTER_FLAG_NEW_LISTENER | FILTER_FLAG_WAIT_KILLABLE_RECV, &program);
    if (fd < 0 && errno == EINVAL)
        fd = (int)syscall(SYS_seccomp, SECCOMP_SET_MODE_FILTER, SECCOMP_FILTER_FLAG_NEW_LISTENER, &program);
    return fd < 0 ? fail_errno("cannot filter system calls") : fd;
}

int confine_privileges(uint64_t kept)
{
    struct __user_cap_header_struct header = {.version = _LINUX_CAPABILITY_VERSION_3};
    struct __user_cap_data_struct sets[_LINUX_CAPABILITY_U32S_3] = {0};

    /* Reading fails after the last capability that this kernel has. */
    for (unsigned capability = 0; prctl(PR_CAPBSET_READ, capability, 0, 0, 0) >= 0; capability++) {
        if (kept >> capability & 1) {
            sets[CAP_TO_INDEX(capability)].effective |= CAP_TO_MASK(capability);
            sets[CAP_TO_INDEX(capability)].permitted |= CAP_TO_MASK(capability);
        } else if (prctl(PR_CAPBSET_DROP, capability, 0, 0, 0) < 0) {
            return fail_errno("cannot give up capabilities");
        }
    }
    if (errno != EINVAL || syscall(SYS_capset, &header, sets) < 0)
        return fail_errno("cannot give up capabilities");
    return 0;
}
