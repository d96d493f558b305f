/*
 * The jail's supervisor, which stays outside it.
 *
 * 1. It clones the jail's init process (inside.c) into new user, mount, PID, network, IPC and UTS namespaces.
 * 2. While init builds the root directory (root.c), it compiles the seccomp filter and sends that to init.
 * 3. Init confines itself, sends back the descriptors of `struct supervisor_fds`, and starts the command.
 * 4. Until init exits, it forwards signals and UDP (datagrams.c), and answers connect() (gateway.c).
 */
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

/* How many datagrams are still forwarded after the jail has ended. */
#define FINAL_DATAGRAM_LIMIT 10000

struct jail {
    struct grants grants;
    struct supervisor_fds shared_fds;
    struct cgroup_limits *cgroups;
    pid_t init_pid;
    int channel; /* a socket to init */
    int signals; /* a signalfd */
};

static void jail_cleanup(struct jail *jail)
{
    if (jail->init_pid > 0) {
        kill(jail->init_pid, SIGKILL);
        waitpid(jail->init_pid, NULL, 0);
    }
    cgroup_limits_free(jail->cgroups);
    fd_cleanup(&jail->channel);
    fd_cleanup(&jail->signals);
    supervisor_fds_cleanup(&jail->shared_fds);
    grants_cleanup(&jail->grants);
}

/* Receives the next descriptor, or fails with the reason that init gives. */
static int receive_fd(const struct jail *jail)
{
    struct init_message message = {.text = "the jail ended while it was being built"};
    int fd = fd_receive(jail->channel, &message, sizeof(message), 0);
    return fd < 0 ? fail("%s", message.text) : fd;
}

static int receive_supervisor_fds(struct jail *jail)
{
    jail->shared_fds.seccomp_listener = receive_fd(jail);
    if (jail->shared_fds.seccomp_listener < 0)
        return -1;

    jail->shared_fds.sock_diag = receive_fd(jail);
    if (jail->shared_fds.sock_diag < 0)
        return -1;

    for (size_t i = 0; i < jail->grants.peers.count; i++) {
        int fd = receive_fd(jail);
        if (fd < 0)
            return -1;
        vec_push(&jail->shared_fds.datagrams, fd);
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
    struct init_config config = {
        .options = options,
        .grants = &jail->grants,
        .cgroups = jail->cgroups,
        .uid = getuid(),
        .gid = getgid(),
    };
    AUTO(buf) struct buf filter = {0};
    int ends[2];

    for (size_t i = 0; i < LENGTH(handled); i++)
        sigaddset(&config.handled, handled[i]);
    signal(SIGCHLD, SIG_DFL);
    sigprocmask(SIG_BLOCK, &config.handled, &config.original_mask);

    jail->signals = signalfd(-1, &config.handled, SFD_CLOEXEC);
    if (jail->signals < 0 || socketpair(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC, 0, ends) < 0)
        return fail_errno("cannot prepare the jail");
    jail->channel = ends[0];
    config.channel = ends[1];

    jail->init_pid = (pid_t)syscall(SYS_clone,
                                    CLONE_NEWUSER | CLONE_NEWNS | CLONE_NEWPID | CLONE_NEWNET | CLONE_NEWIPC |
                                        CLONE_NEWUTS | SIGCHLD,
                                    0, 0, 0, 0);
    if (jail->init_pid == 0) {
        close(ends[0]);
        init_run(&config);
    }
    fd_cleanup(&config.channel);
    if (jail->init_pid < 0)
        return fail_errno(
            "cannot make namespaces (see user.max_user_namespaces, and any AppArmor or container policy)");

    if (confine_compile(terminal ? CONFINE_WITH_TERMINAL : CONFINE_WITH_GRANTS, &filter) < 0)
        return -1;
    /* If this fails, init has exited, and receive_supervisor_fds() reports the reason that it left. */
    send(jail->channel, filter.data, filter.size, MSG_NOSIGNAL);
    return receive_supervisor_fds(jail);
}

/* Forwards a signal to init. Returns whether the jail has ended. */
static bool take_signal(struct jail *jail, struct jail_ending *ending)
{
    struct signalfd_siginfo info;
    int status;
    if (read(jail->signals, &info, sizeof(info)) > 0 && info.ssi_signo != SIGCHLD) {
        kill(jail->init_pid, (int)info.ssi_signo);
        if (info.ssi_signo == SIGTSTP)
            raise(SIGSTOP);
    }

    if (waitpid(jail->init_pid, &status, WNOHANG) <= 0)
        return false;
    jail->init_pid = 0;
    ending->code = child_exit_code(status);
    return true;
}

static void supervise(struct jail *jail, int64_t timeout, struct jail_ending *ending)
{
    enum {
        SIGNALS,
        CALLS,
        DATAGRAMS
    };
    AUTO(datagrams) struct datagrams *forwarder = datagrams_new(&jail->grants, &jail->shared_fds);
    struct pollfd fds[] = {
        [SIGNALS] = {.fd = jail->signals, .events = POLLIN},
        [CALLS] = {.fd = jail->shared_fds.seccomp_listener, .events = POLLIN},
        [DATAGRAMS] = {.fd = datagrams_fd(forwarder), .events = POLLIN},
    };
    int64_t deadline = host_monotonic() + timeout;

    for (;;) {
        int64_t left = deadline - host_monotonic();
        if (timeout && left <= 0 && !ending->timed_out)
            ending->timed_out = kill(jail->init_pid, SIGKILL) == 0;

        poll(fds, LENGTH(fds), timeout && left > 0 ? (int)MIN(left / MILLISECOND + 1, INT32_MAX) : -1);
        if (fds[CALLS].revents & POLLIN)
            gateway_answer(&jail->grants, &jail->shared_fds);
        else if (fds[CALLS].revents)
            fds[CALLS].fd = -1;
        if (fds[DATAGRAMS].revents)
            datagrams_forward(forwarder);
        if (fds[SIGNALS].revents && take_signal(jail, ending))
            break;
    }

    for (int i = 0; i < FINAL_DATAGRAM_LIMIT; i++)
        if (!datagrams_forward(forwarder))
            break;
}

int jail_run(const struct jail_options *options, struct jail_ending *ending)
{
    AUTO(jail) struct jail jail = {
        .shared_fds = {.seccomp_listener = -1, .sock_diag = -1}, .channel = -1, .signals = -1};
    struct resource_limits limits = options->limits;
    struct init_message last = {.kind = MESSAGE_DESCRIPTOR};
    bool terminal = false;

    if (check_standard_streams(&terminal) < 0 ||
        grants_resolve(&options->grants, options->command.at[0], &jail.grants) < 0)
        return -1;

    /* Init does not count against the user's limit. */
    if (limits.processes)
        limits.processes++;
    jail.cgroups = cgroup_limits_new(limits, true);
    if (!jail.cgroups || start(&jail, options, terminal) < 0)
        return -1;
    *ending = (struct jail_ending){0};
    supervise(&jail, options->timeout, ending);

    fd_receive(jail.channel, &last, sizeof(last), MSG_DONTWAIT);
    ending->exec_errno = last.error;
    ending->hit_memory = cgroup_limits_hit_memory(jail.cgroups);
    ending->hit_processes = cgroup_limits_hit_processes(jail.cgroups);
    return last.kind == MESSAGE_FAILURE ? fail("%s", last.text) : 0;
}
