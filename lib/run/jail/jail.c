#include "run/jail/jail.h"

#include <linux/sched.h>
#include <poll.h>
#include <sys/signalfd.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <unistd.h>

#include "base/error.h"
#include "base/file.h"
#include "base/host.h"
#include "base/units.h"
#include "run/jail/confine.h"
#include "run/jail/inside.h"
#include "run/jail/network.h"
#include "sys/child.h"

struct jail {
    struct grants grants;
    struct portals portals;
    struct cgroup_limits *cgroups;
    pid_t first;
    int channel, signals;
};

static void jail_cleanup(struct jail *jail)
{
    if (jail->first > 0) {
        kill(jail->first, SIGKILL);
        waitpid(jail->first, NULL, 0);
    }
    cgroup_limits_free(jail->cgroups);
    fd_cleanup(&jail->channel);
    fd_cleanup(&jail->signals);
    portals_cleanup(&jail->portals);
    grants_cleanup(&jail->grants);
}

/* Returns the portal's descriptor, or -1. `message` is left alone if none has come. */
static int receive(int channel, struct message *message, int flags)
{
    union {
        struct cmsghdr header;
        char room[CMSG_SPACE(sizeof(int))];
    } control = {{0}};
    int fd = -1;
    if (recvmsg(channel,
                &(struct msghdr){.msg_iov = &(struct iovec){message, sizeof(*message)},
                                 .msg_iovlen = 1,
                                 .msg_control = &control,
                                 .msg_controllen = sizeof(control)},
                MSG_CMSG_CLOEXEC | flags) > 0 &&
        control.header.cmsg_type == SCM_RIGHTS)
        memcpy(&fd, CMSG_DATA(&control.header), sizeof(fd));
    return fd;
}

static int receive_portals(struct jail *jail)
{
    for (size_t i = 0; i < 2 + jail->grants.peers.count; i++) {
        struct message message = {.text = "the jail ended while it was being built"};
        int fd = receive(jail->channel, &message, 0);
        if (fd < 0)
            return fail("%s", message.text);
        if (i < 2)
            *(i ? &jail->portals.sockets : &jail->portals.calls) = fd;
        else
            vec_push(&jail->portals.datagrams, fd);
    }
    return 0;
}

static int check_standard_streams(bool *terminal)
{
    struct stat status;
    for (int fd = 0; fd <= STDERR_FILENO; fd++) {
        *terminal |= isatty(fd);
        if (fstat(fd, &status) == 0 && S_ISDIR(status.st_mode))
            return fail("descriptor %d is a directory, which would lead out of the jail", fd);
    }
    return 0;
}

static int start(struct jail *jail, const struct jail_options *options, bool terminal)
{
    static const int handled[] = {SIGINT,  SIGTERM,  SIGHUP,  SIGQUIT, SIGUSR1,
                                  SIGUSR2, SIGWINCH, SIGTSTP, SIGCONT, SIGCHLD};
    struct inside inside = {.options = options,
                            .grants = &jail->grants,
                            .cgroups = jail->cgroups,
                            .uid = getuid(),
                            .gid = getgid()};
    AUTO(buf) struct buf filter = {0};
    int ends[2];
    for (size_t i = 0; i < LENGTH(handled); i++)
        sigaddset(&inside.handled, handled[i]);
    signal(SIGCHLD, SIG_DFL);
    sigprocmask(SIG_BLOCK, &inside.handled, &inside.original_mask);
    if ((jail->signals = signalfd(-1, &inside.handled, SFD_CLOEXEC)) < 0 ||
        socketpair(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC, 0, ends) < 0)
        return fail_errno("cannot prepare the jail");
    jail->channel = ends[0];
    inside.channel = ends[1];
    jail->first = (pid_t)syscall(SYS_clone,
                                 CLONE_NEWUSER | CLONE_NEWNS | CLONE_NEWPID | CLONE_NEWNET | CLONE_NEWIPC |
                                     CLONE_NEWUTS | SIGCHLD,
                                 0, 0, 0, 0);
    if (jail->first == 0) {
        close(ends[0]);
        inside_run(&inside);
    }
    fd_cleanup(&inside.channel);
    if (jail->first < 0)
        return fail_errno(
            "cannot make namespaces (see user.max_user_namespaces, and any AppArmor or container policy)");
    /* Meanwhile the other process makes the mounts. If it has failed, what it says tells more than a failed
     * send. */
    if (confine_compile(terminal, &filter) < 0)
        return -1;
    send(jail->channel, filter.data, filter.size, MSG_NOSIGNAL);
    return receive_portals(jail);
}

/* Returns whether the jail has ended. */
static bool take_signal(struct jail *jail, struct jail_ending *ending)
{
    struct signalfd_siginfo info;
    int status;
    if (read(jail->signals, &info, sizeof(info)) > 0 && info.ssi_signo != SIGCHLD) {
        kill(jail->first, (int)info.ssi_signo);
        if (info.ssi_signo == SIGTSTP)
            raise(SIGSTOP);
    }
    if (waitpid(jail->first, &status, WNOHANG) <= 0)
        return false;
    jail->first = 0;
    ending->code = child_exit_code(status);
    return true;
}

static void supervise(struct jail *jail, int64_t timeout, struct jail_ending *ending)
{
    AUTO(datagrams) struct datagrams *relay = datagrams_new(&jail->grants, &jail->portals);
    struct pollfd fds[] = {{.fd = jail->signals, .events = POLLIN},
                           {.fd = jail->portals.calls, .events = POLLIN},
                           {.fd = datagrams_fd(relay), .events = POLLIN}};
    for (int64_t deadline = host_monotonic() + timeout; !(fds[0].revents && take_signal(jail, ending));) {
        int64_t left = deadline - host_monotonic();
        if (timeout && left <= 0 && !ending->timed_out)
            ending->timed_out = kill(jail->first, SIGKILL) == 0;
        poll(fds, LENGTH(fds), timeout && left > 0 ? (int)MIN(left / MILLISECOND + 1, INT32_MAX) : -1);
        if (fds[1].revents & POLLIN)
            gateway_answer(&jail->grants, &jail->portals);
        else if (fds[1].revents)
            fds[1].fd = -1;
        if (fds[2].revents)
            datagrams_relay(relay);
    }
    for (int rest = 0; rest < 10000 && datagrams_relay(relay);) /* what it sent last */
        rest++;
}

int jail_run(const struct jail_options *options, struct jail_ending *ending)
{
    AUTO(jail) struct jail jail = {.portals = {.calls = -1, .sockets = -1}, .channel = -1, .signals = -1};
    struct resource_limits limits = options->limits;
    struct message last = {.kind = MESSAGE_PORTAL};
    bool terminal = false;
    limits.processes += limits.processes != 0; /* the first is ours */
    if (check_standard_streams(&terminal) < 0 ||
        grants_resolve(&options->grants, options->command.at[0], &jail.grants) < 0 ||
        !(jail.cgroups = cgroup_limits_new(limits, true)) || start(&jail, options, terminal) < 0)
        return -1;
    *ending = (struct jail_ending){0};
    supervise(&jail, options->timeout, ending);
    receive(jail.channel, &last, MSG_DONTWAIT);
    ending->exec_errno = last.error;
    ending->hit_memory = cgroup_limits_hit_memory(jail.cgroups);
    ending->hit_processes = cgroup_limits_hit_processes(jail.cgroups);
    return last.kind == MESSAGE_FAILURE ? fail("%s", last.text) : 0;
}
