#include "sys/child.h"

#include <fcntl.h>
#include <linux/sched.h>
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

int credentials_find(const char *user, struct credentials *credentials)
{
    uid_t uid = getuid();
    gid_t gid = getgid();
    int64_t number;
    const struct passwd *account = user ? getpwnam(user) : NULL;
    if (account)
        uid = account->pw_uid;
    else if (user && parse_number(user, &number) == 0 && number < UINT32_MAX)
        uid = gid = (uid_t)number;
    else if (user)
        return fail("there is no user '%s'", user);
    else
        host_sudo_user(&uid, &gid);
    *credentials = (struct credentials){.changes = uid != getuid(), .uid = uid, .gid = gid};
    if (credentials->changes && getuid() != 0)
        return fail("only root can run a command as another user");
    if (credentials->changes && !account)
        account = getpwuid(uid);
    if (credentials->changes && account) {
        credentials->gid = user ? account->pw_gid : gid;
        credentials->name = xstrdup(account->pw_name);
        credentials->home = xstrdup(account->pw_dir);
        rights_find_groups(credentials->name, credentials->gid, &credentials->groups);
    } else {
        credentials->home = xstrdup(getenv("HOME") ?: "");
    }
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

/* sudo points these at root, where the user's command could not write. */
static void build_environment(const struct credentials *credentials, strings *environment)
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

/* Plain system calls: after a bare clone, glibc's wrappers would try to reach threads that are not here. */
static bool become(const struct credentials *who)
{
    return !who->changes || (syscall(SYS_setgroups, who->groups.count, who->groups.at) == 0 &&
                             syscall(SYS_setresgid, who->gid, who->gid, who->gid) == 0 &&
                             syscall(SYS_setresuid, who->uid, who->uid, who->uid) == 0);
}

struct launch {
    const struct child_setup *setup;
    char **argv, **environment;
    int channel[2]; /* ours, and the child's */
};

/* What the child says once it is held. */
struct greeting {
    pid_t pid, group;
    int error;
    bool placed; /* it was born in its cgroup */
};

static bool take_descriptors(const struct child_setup *setup)
{
    if (setup->terminal_fds)
        vec_each(fd, setup->terminal_fds)
            if (dup2(setup->terminal, *fd) < 0)
                return false;
    return dup2(setup->output_fds[0], STDOUT_FILENO) >= 0 && dup2(setup->output_fds[1], STDERR_FILENO) >= 0;
}

static _Noreturn void run_child(const struct launch *launch, pid_t group, bool placed)
{
    const struct child_setup *setup = launch->setup;
    struct greeting greeting = {.pid = getpid(), .group = group, .placed = placed};
    int channel = launch->channel[1];
    close(launch->channel[0]);
    if ((group && setpgid(0, group) < 0) || !take_descriptors(setup) ||
        (setup->prepare && setup->prepare(setup->context) < 0) || !become(setup->credentials))
        greeting.error = errno;
    /* Without privileges, only this lets strace and the sampler attach. Under Yama the tracer must be named,
     * and ours is no ancestor. Both last only while it is held. */
    if (setup->traceable && !setup->credentials->changes) {
        prctl(PR_SET_DUMPABLE, 1);
        prctl(PR_SET_PTRACER, PR_SET_PTRACER_ANY);
    }
    /* A change of user would have cleared this. */
    if (setup->dies_with_us)
        prctl(PR_SET_PDEATHSIG, SIGKILL);
    char go;
    if (send(channel, &greeting, sizeof(greeting), MSG_NOSIGNAL) < 0 || greeting.error ||
        read(channel, &go, 1) != 1)
        _exit(125);
    prctl(PR_SET_PTRACER, 0);
    sigprocmask(SIG_SETMASK, setup->signal_mask, NULL);
    execvpe(launch->argv[0], launch->argv, launch->environment);
    int error = errno;
    send(channel, &error, sizeof(error), MSG_NOSIGNAL);
    _exit(error == ENOENT ? 127 : 126);
}

/* With a `group`, we are the leader of its session, and the child is to be our parent's. */
static void spawn(void *context, pid_t group)
{
    const struct launch *launch = context;
    const struct cgroup *cgroup = launch->setup->cgroup;
    pid_t pid = -1;

    /* Moving a process into a cgroup waits for an RCU grace period; being born there (Linux 5.7) does not. */
    if (cgroup) {
        struct clone_args args = {
            .flags = CLONE_INTO_CGROUP | (group ? CLONE_PARENT : 0),
            .exit_signal = group ? 0 : SIGCHLD,
            .cgroup = (uint64_t)cgroup->fd,
        };
        pid = (pid_t)syscall(SYS_clone3, &args, sizeof(args));
    }
    bool placed = !cgroup || pid >= 0;
    if (pid < 0)
        pid = group ? (pid_t)syscall(SYS_clone, CLONE_PARENT | SIGCHLD, 0, 0, 0, 0) : fork();

    if (pid == 0)
        run_child(launch, group, placed);
    if (pid < 0)
        send(launch->channel[1], &(struct greeting){.error = errno}, sizeof(struct greeting), MSG_NOSIGNAL);
}

int child_start(const struct child_setup *setup, struct child *child)
{
    WITH_RIGHTS(RIGHTS_ROOT);
    AUTO(strings) strings environment = {0};
    AUTO_FREE char **argv = xcalloc(setup->argv->count + 1, sizeof(char *));
    memcpy(argv, setup->argv->at, setup->argv->count * sizeof(char *));
    build_environment(setup->credentials, &environment);

    struct launch launch = {.setup = setup, .argv = argv, .environment = environment.at};
    if (socketpair(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC, 0, launch.channel) < 0)
        return fail_errno("cannot start the command");
    *child = (struct child){.channel = launch.channel[0]};
    int result = 0;
    if (setup->terminal_fds)
        result = leader_start(&child->leader, setup->terminal, spawn, &launch);
    else
        spawn(&launch, 0);
    fd_cleanup(&launch.channel[1]);
    if (result < 0)
        return -1;

    struct greeting greeting = {.error = ECHILD};
    if (read(child->channel, &greeting, sizeof(greeting)) < 0)
        return fail_errno("cannot start the command");
    child->pid = greeting.pid;
    child->group = greeting.group;
    if (greeting.error)
        return fail("cannot start the command as user %u: %s", setup->credentials->uid,
                    strerror(greeting.error));
    return greeting.placed ? 0 : cgroup_add(setup->cgroup, child->pid);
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
    return WIFSIGNALED(wait_status) ? 128 + WTERMSIG(wait_status) : WEXITSTATUS(wait_status);
}
