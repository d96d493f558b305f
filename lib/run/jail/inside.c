#include "run/jail/inside.h"

#include <stdio.h>
#include <sys/prctl.h>
#include <sys/socket.h>
#include <sys/wait.h>
#include <unistd.h>

#include "base/error.h"
#include "base/units.h"
#include "run/jail/confine.h"
#include "run/jail/network.h"
#include "run/jail/root.h"
#include "sys/child.h"
#include "sys/users.h"

static int send_portal(int channel, int fd)
{
    union {
        struct cmsghdr header;
        char room[CMSG_SPACE(sizeof(fd))];
    } control = {{.cmsg_len = CMSG_LEN(sizeof(fd)), .cmsg_level = SOL_SOCKET, .cmsg_type = SCM_RIGHTS}};
    struct message message = {.kind = MESSAGE_PORTAL};
    memcpy(CMSG_DATA(&control.header), &fd, sizeof(fd));
    return sendmsg(channel,
                   &(struct msghdr){.msg_iov = &(struct iovec){&message, sizeof(message)},
                                    .msg_iovlen = 1,
                                    .msg_control = &control,
                                    .msg_controllen = sizeof(control)},
                   MSG_NOSIGNAL) < 0
               ? fail_errno("cannot reach the jail's supervisor")
               : 0;
}

static int build(const struct inside *inside)
{
    AUTO(portals) struct portals portals = {.calls = -1, .sockets = -1};
    char filter[32 * KIB];
    if (users_map_self(inside->uid, inside->gid) < 0 || cgroup_limits_enter(inside->cgroups) < 0 ||
        root_build(inside->grants, inside->options->limits.memory) < 0 ||
        network_prepare(inside->grants, &portals) < 0 || confine_files(inside->grants) < 0 ||
        confine_privileges() < 0)
        return -1;
    /* From here the jail ends with its supervisor. If that is gone already, sending to it fails. */
    prctl(PR_SET_PDEATHSIG, SIGKILL);
    ssize_t size = recv(inside->channel, filter, sizeof(filter), 0);
    if (size <= 0 || (portals.calls = confine_calls((struct bytes){filter, (size_t)size})) < 0 ||
        send_portal(inside->channel, portals.calls) < 0 || send_portal(inside->channel, portals.sockets) < 0)
        return -1;
    vec_each(fd, &portals.datagrams)
        if (send_portal(inside->channel, *fd) < 0)
            return -1;
    return 0;
}

/* Its own session keeps kill(0) from reaching those who share our terminal. */
static _Noreturn void start_command(const struct inside *inside, char **argv)
{
    setsid();
    sigprocmask(SIG_SETMASK, &inside->original_mask, NULL);
    errno = ENOENT;
    if (inside->grants->program)
        execvp(inside->grants->program, argv);
    int error = errno;
    send(inside->channel, &(struct message){.kind = MESSAGE_EXEC_FAILURE, .error = error},
         sizeof(struct message), MSG_NOSIGNAL);
    _exit(error == ENOENT ? 127 : 126);
}

static int await(pid_t command, const sigset_t *handled)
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

void inside_run(const struct inside *inside)
{
    const strings *command = &inside->options->command;
    char **argv =
        memcpy(xcalloc(command->count + 1, sizeof(char *)), command->at, command->count * sizeof(char *));
    struct message failure = {.kind = MESSAGE_FAILURE};
    pid_t pid = -1;
    setsid();
    if (build(inside) == 0) {
        close_range(STDERR_FILENO + 1, (unsigned)inside->channel - 1, 0);
        close_range((unsigned)inside->channel + 1, UINT32_MAX, 0);
        if ((pid = fork()) < 0)
            error_set(errno, "cannot start the command");
    }
    if (pid == 0)
        start_command(inside, argv);
    if (pid > 0)
        _exit(await(pid, &inside->handled));
    snprintf(failure.text, sizeof(failure.text), "%s", error_message());
    send(inside->channel, &failure, sizeof(failure), MSG_NOSIGNAL);
    _exit(125);
}
