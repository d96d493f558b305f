/* Process 1 of the jail: it applies the restrictions, then forwards signals and reaps orphans. */
#include "run/jail/inside.h"

#include <stdio.h>
#include <sys/prctl.h>
#include <sys/socket.h>
#include <sys/wait.h>
#include <unistd.h>

#include "base/error.h"
#include "base/fd.h"
#include "run/jail/confine.h"
#include "run/jail/network.h"
#include "run/jail/root.h"
#include "sys/child.h"
#include "sys/users.h"

static int send_fd(int channel, int fd)
{
    struct init_message message = {.kind = MESSAGE_DESCRIPTOR};

    if (fd_send(channel, fd, &message, sizeof(message)) < 0)
        return fail_errno("cannot reach the jail's supervisor");
    return 0;
}

static int build(const struct init_config *config)
{
    AUTO(supervisor_fds) struct supervisor_fds shared_fds = {.seccomp_listener = -1, .sock_diag = -1};
    char filter[FILTER_SIZE_LIMIT];
    if (users_map_self(config->uid, config->gid) < 0 || cgroup_limits_enter(config->cgroups) < 0 ||
        root_build(config->grants, config->options->limits.memory) < 0 ||
        network_prepare(config->grants, &shared_fds) < 0 || confine_files(config->grants) < 0 ||
        confine_privileges(0) < 0)
        return -1;

    /* From now on the jail dies with its supervisor. If that has died already, sending to it fails below. */
    prctl(PR_SET_PDEATHSIG, SIGKILL);

    ssize_t size = recv(config->channel, filter, sizeof(filter), 0);
    if (size <= 0)
        return -1;
    shared_fds.seccomp_listener = confine_calls((struct bytes){filter, (size_t)size});
    if (shared_fds.seccomp_listener < 0)
        return -1;

    if (send_fd(config->channel, shared_fds.seccomp_listener) < 0 ||
        send_fd(config->channel, shared_fds.sock_diag) < 0)
        return -1;
    vec_each(fd, &shared_fds.datagrams)
        if (send_fd(config->channel, *fd) < 0)
            return -1;
    return 0;
}

/* Its own session keeps kill(0) from reaching those who share our terminal. */
static _Noreturn void start_command(const struct init_config *config, char **argv)
{
    setsid();
    sigprocmask(SIG_SETMASK, &config->original_mask, NULL);

    errno = ENOENT;
    if (config->grants->program)
        execvp(config->grants->program, argv);

    int error = errno;
    send(config->channel, &(struct init_message){.kind = MESSAGE_EXEC_FAILURE, .error = error},
         sizeof(struct init_message), MSG_NOSIGNAL);
    _exit(error == ENOENT ? JAIL_EXIT_NOT_FOUND : JAIL_EXIT_CANNOT_EXECUTE);
}

/* Forwards signals and reaps children until the command exits. Returns its exit code. */
static int wait_for_command(pid_t command, const sigset_t *handled)
{
    for (;;) {
        int number = sigwaitinfo(handled, NULL), status;
        if (number == SIGTSTP || number == SIGCONT)
            kill(-1, number == SIGTSTP ? SIGSTOP : SIGCONT);
        else if (number > 0 && number != SIGCHLD && kill(-command, number) < 0)
            kill(command, number);

        for (pid_t pid; (pid = waitpid(-1, &status, WNOHANG | __WALL)) > 0;)
            if (pid == command)
                return child_exit_code(status);
    }
}

static _Noreturn void exit_with_error(const struct init_config *config)
{
    struct init_message failure = {.kind = MESSAGE_FAILURE};

    snprintf(failure.text, sizeof(failure.text), "%s", error_message());
    send(config->channel, &failure, sizeof(failure), MSG_NOSIGNAL);
    _exit(JAIL_EXIT_FAILURE);
}

void init_run(const struct init_config *config)
{
    const strings *command = &config->options->command;
    char **argv = xcalloc(command->count + 1, sizeof(char *));
    memcpy(argv, command->at, command->count * sizeof(char *));

    setsid();
    if (build(config) < 0)
        exit_with_error(config);

    /* Only the standard streams and the channel stay open. */
    close_range(STDERR_FILENO + 1, (unsigned)config->channel - 1, 0);
    close_range((unsigned)config->channel + 1, UINT32_MAX, 0);

    pid_t pid = fork();
    if (pid < 0) {
        error_set(errno, "cannot start the command");
        exit_with_error(config);
    }
    if (pid == 0)
        start_command(config, argv);
    _exit(wait_for_command(pid, &config->handled));
}
