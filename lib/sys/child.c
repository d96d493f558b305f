/*
 * Starts a held command. The parent and the child talk over a socket pair:
 *
 * 1. The child sets up its descriptors and credentials, and sends a struct child_status.
 * 2. It waits for one byte, which child_release() sends. Any longer message before that is a seccomp filter,
 *    which it installs and answers with an errno.
 * 3. It calls exec. On success that closes the socket; on failure the child sends its errno.
 */
#include "sys/child.h"

#include <fcntl.h>
#include <linux/filter.h>
#include <linux/sched.h>
#include <linux/seccomp.h>
#include <pwd.h>
#include <sys/prctl.h>
#include <sys/socket.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <unistd.h>

#include "base/error.h"
#include "base/file.h"
#include "base/host.h"
#include "base/units.h"

/* The exit codes of env(1) and of shells. */
#define EXIT_SETUP_FAILED 125
#define EXIT_CANNOT_EXECUTE 126
#define EXIT_NOT_FOUND 127
#define EXIT_SIGNAL_BASE 128

int credentials_find(const char *user, struct credentials *credentials)
{
    uid_t uid = getuid();
    gid_t gid = getgid();
    int64_t number;
    const struct passwd *account = user ? getpwnam(user) : NULL;
    if (!user) {
        host_sudo_user(&uid, &gid);
    } else if (account) {
        uid = account->pw_uid;
    } else if (parse_number(user, &number) == 0 && number < UINT32_MAX) {
        uid = (uid_t)number;
        gid = (gid_t)number;
    } else {
        return fail("there is no user '%s'", user);
    }

    *credentials = (struct credentials){.switches_user = uid != getuid(), .uid = uid, .gid = gid};
    if (credentials->switches_user && getuid() != 0)
        return fail("only root can run a command as another user");

    if (credentials->switches_user && !account)
        account = getpwuid(uid);
    if (!credentials->switches_user || !account) {
        credentials->home = xstrdup(getenv("HOME") ?: "");
        return 0;
    }

    /* Without --user, the group stays the one that the caller of sudo had. */
    if (user)
        credentials->gid = account->pw_gid;
    credentials->name = xstrdup(account->pw_name);
    credentials->home = xstrdup(account->pw_dir);
    rights_find_groups(credentials->name, credentials->gid, &credentials->groups);
    return 0;
}

bool credentials_is_invoker(const struct credentials *credentials)
{
    uid_t uid = getuid();
    host_sudo_user(&uid, &(gid_t){0});
    return credentials->uid == uid;
}

void credentials_cleanup(struct credentials *credentials)
{
    free(credentials->name);
    free(credentials->home);
    free(credentials->groups.at);
}

/* sudo sets HOME, USER and LOGNAME for root, in whose home the user's command could not write. */
void credentials_environment(const struct credentials *credentials, strings *environment)
{
    for (char **variable = environ; *variable; variable++) {
        bool personal = starts_with(*variable, "HOME=") || starts_with(*variable, "USER=") ||
                        starts_with(*variable, "LOGNAME=");
        if (!personal || !credentials->name)
            strings_add(environment, *variable);
    }

    if (credentials->name) {
        vec_push(environment, xprintf("HOME=%s", credentials->home));
        vec_push(environment, xprintf("USER=%s", credentials->name));
        vec_push(environment, xprintf("LOGNAME=%s", credentials->name));
    }
    vec_push(environment, NULL);
}

/* These are raw system calls. glibc's wrappers apply the change to every thread, and after a raw clone() they
 * would try to reach threads that the child does not have. */
static bool switch_user(const struct credentials *user)
{
    if (!user->switches_user)
        return true;
    return syscall(SYS_setgroups, user->groups.count, user->groups.at) == 0 &&
           syscall(SYS_setresgid, user->gid, user->gid, user->gid) == 0 &&
           syscall(SYS_setresuid, user->uid, user->uid, user->uid) == 0;
}

struct spawn_arguments {
    const struct child_setup *setup;
    char **argv;
    char *const *environment;
    int parent_channel, child_channel;
};

/* What the child sends once it is held. */
struct child_status {
    pid_t pid, group;
    int error;
    bool in_cgroup; /* it was cloned into its cgroup, or needs none */
};

static bool redirect_descriptors(const struct child_setup *setup)
{
    if (setup->terminal_fds)
        vec_each(fd, setup->terminal_fds)
            if (dup2(setup->terminal, *fd) < 0)
                return false;
    return dup2(setup->output_fds[0], STDOUT_FILENO) >= 0 && dup2(setup->output_fds[1], STDERR_FILENO) >= 0;
}

/* Returns false with errno set. */
static bool set_up_child(const struct child_setup *setup, pid_t group)
{
    if (group && setpgid(0, group) < 0)
        return false;
    if (!redirect_descriptors(setup))
        return false;
    if (setup->prepare && setup->prepare(setup->context) < 0)
        return false;
    return switch_user(setup->credentials);
}

/* Returns an errno, or 0. */
static int install_filter(struct sock_filter *instructions, size_t count)
{
    struct sock_fprog program = {count, instructions};

    /* The filter is for observing, so it is no reason for the kernel to turn speculation off. */
    if (syscall(SYS_seccomp, SECCOMP_SET_MODE_FILTER, SECCOMP_FILTER_FLAG_SPEC_ALLOW, &program) == 0)
        return 0;

    /* Without CAP_SYS_ADMIN, a process must first give up gaining privileges. */
    if (errno == EACCES && prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0) == 0 &&
        syscall(SYS_seccomp, SECCOMP_SET_MODE_FILTER, SECCOMP_FILTER_FLAG_SPEC_ALLOW, &program) == 0)
        return 0;
    return errno;
}

/* Returns false if the parent has gone. */
static bool wait_for_release(int channel)
{
    struct sock_filter instructions[BPF_MAXINSNS];
    ssize_t size;

    while ((size = read(channel, instructions, sizeof(instructions))) > 1) {
        int error = install_filter(instructions, (size_t)size / sizeof(*instructions));
        send(channel, &error, sizeof(error), MSG_NOSIGNAL);
    }
    return size == 1;
}

static _Noreturn void run_child(const struct spawn_arguments *arguments, pid_t group, bool in_cgroup)
{
    const struct child_setup *setup = arguments->setup;
    int channel = arguments->child_channel;
    close(arguments->parent_channel);

    struct child_status status = {.pid = getpid(), .group = group, .in_cgroup = in_cgroup};
    if (!set_up_child(setup, group))
        status.error = errno;

    /* Without privileges, a tracer and perf can attach only to a dumpable process. Yama also wants
     * PR_SET_PTRACER, because our tracer is not an ancestor. Both settings last only while the child is held.
     */
    if (setup->traceable && !setup->credentials->switches_user) {
        prctl(PR_SET_DUMPABLE, 1);
        prctl(PR_SET_PTRACER, PR_SET_PTRACER_ANY);
    }

    /* This comes after switch_user(), which would clear it. */
    if (setup->dies_with_us)
        prctl(PR_SET_PDEATHSIG, SIGKILL);

    if (send(channel, &status, sizeof(status), MSG_NOSIGNAL) < 0 || status.error ||
        !wait_for_release(channel))
        _exit(EXIT_SETUP_FAILED);

    prctl(PR_SET_PTRACER, 0);
    sigprocmask(SIG_SETMASK, setup->signal_mask, NULL);
    environ = (char **)arguments->environment;
    execvp(arguments->argv[0], arguments->argv);

    int error = errno;
    send(channel, &error, sizeof(error), MSG_NOSIGNAL);
    _exit(error == ENOENT ? EXIT_NOT_FOUND : EXIT_CANNOT_EXECUTE);
}

/* If `group` is not 0, this runs in the session leader of leader.h. The child then joins that process group,
 * and CLONE_PARENT makes it a child of the leader's parent. */
static void spawn(void *context, pid_t group)
{
    const struct spawn_arguments *arguments = context;
    const struct cgroup *cgroup = arguments->setup->cgroup;
    struct pid_steering *steering = arguments->setup->steering;
    pid_t pid = -1;

    if (steering)
        pid_steering_begin(steering, arguments->setup->wanted_pid);

    /*
     * Moving a process into a cgroup waits for an RCU grace period. CLONE_INTO_CGROUP (Linux 5.7) does not.
     */
    if (cgroup) {
        struct clone_args args = {
            .flags = CLONE_INTO_CGROUP | (group ? CLONE_PARENT : 0),
            .exit_signal = group ? 0 : SIGCHLD,
            .cgroup = (uint64_t)cgroup->fd,
        };
        pid = (pid_t)syscall(SYS_clone3, &args, sizeof(args));
    }
    bool in_cgroup = !cgroup || pid >= 0;
    if (pid < 0)
        pid = group ? (pid_t)syscall(SYS_clone, CLONE_PARENT | SIGCHLD, 0, 0, 0, 0) : fork();

    if (pid == 0)
        run_child(arguments, group, in_cgroup);
    if (steering)
        pid_steering_end(steering);
    if (pid < 0) {
        struct child_status status = {.error = errno};
        send(arguments->child_channel, &status, sizeof(status), MSG_NOSIGNAL);
    }
}

static int wait_until_held(const struct child_setup *setup, struct child *child)
{
    struct child_status status = {.error = ECHILD};
    if (read(child->channel, &status, sizeof(status)) < 0)
        return fail_errno("cannot start the command");

    child->pid = status.pid;
    child->group = status.group;
    if (status.error)
        return fail("cannot start the command as user %u: %s", setup->credentials->uid,
                    strerror(status.error));
    return status.in_cgroup ? 0 : cgroup_add(setup->cgroup, child->pid);
}

int child_start(const struct child_setup *setup, struct child *child)
{
    WITH_RIGHTS(RIGHTS_ROOT);
    AUTO(strings) strings environment = {0};
    credentials_environment(setup->credentials, &environment);
    AUTO_FREE char **argv = xcalloc(setup->argv->count + 1, sizeof(char *));
    memcpy(argv, setup->argv->at, setup->argv->count * sizeof(char *));

    int ends[2];
    if (socketpair(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC, 0, ends) < 0)
        return fail_errno("cannot start the command");
    *child = (struct child){.channel = ends[0]};

    struct spawn_arguments arguments = {
        .setup = setup,
        .argv = argv,
        .environment = setup->environment ?: environment.at,
        .parent_channel = ends[0],
        .child_channel = ends[1],
    };
    int result = 0;
    if (setup->terminal_fds)
        result = leader_start(&child->leader, setup->terminal, spawn, &arguments);
    else
        spawn(&arguments, 0);
    fd_cleanup(&ends[1]);

    return result < 0 ? -1 : wait_until_held(setup, child);
}

int child_install_filter(const struct child *child, struct bytes program)
{
    int error = ECHILD;

    if (send(child->channel, program.data, program.size, MSG_NOSIGNAL) < 0 ||
        read(child->channel, &error, sizeof(error)) < 0)
        error = errno;
    errno = error;
    return error ? fail_errno("cannot give the command a seccomp filter") : 0;
}

int child_release(struct child *child)
{
    int error = 0;
    if (send(child->channel, "", 1, MSG_NOSIGNAL) < 0 || read(child->channel, &error, sizeof(error)) < 0)
        error = errno;
    fd_cleanup(&child->channel);
    return error;
}

void child_cleanup(struct child *child)
{
    if (child->pid && child->channel >= 0) {
        kill(child->pid, SIGKILL);
        waitpid(child->pid, NULL, 0);
    }
    fd_cleanup(&child->channel);
    leader_cleanup(&child->leader);
}

int child_exit_code(int wait_status)
{
    return WIFSIGNALED(wait_status) ? EXIT_SIGNAL_BASE + WTERMSIG(wait_status) : WEXITSTATUS(wait_status);
}
