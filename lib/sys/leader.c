/* The session leader process and its idle child. leader.h explains why they are needed. */
#include "sys/leader.h"

#include <fcntl.h>
#include <signal.h>
#include <sys/ioctl.h>
#include <sys/prctl.h>
#include <sys/socket.h>
#include <sys/wait.h>
#include <unistd.h>

#include "base/error.h"
#include "base/file.h"

static pid_t start_idle_member(void)
{
    pid_t leader = getpid();
    pid_t pid = fork();
    if (pid != 0)
        return pid;

    close_range(0, ~0U, 0);
    prctl(PR_SET_PDEATHSIG, SIGKILL);
    while (getppid() == leader)
        pause();
    _exit(0);
}

static _Noreturn void lead(int terminal, int channel, void (*start)(void *context, pid_t group),
                           void *context)
{
    sigset_t all;
    sigfillset(&all);
    sigprocmask(SIG_SETMASK, &all, NULL);

    if (setsid() < 0 || ioctl(terminal, TIOCSCTTY, 0) < 0)
        _exit(1);
    pid_t group = start_idle_member();
    if (group < 0 || setpgid(group, group) < 0 || tcsetpgrp(terminal, group) < 0)
        _exit(1);
    start(context, group);

    /* Keep only these two descriptors, so as to hold nothing of the command's open. */
    dup2(channel, STDIN_FILENO);
    dup2(terminal, STDOUT_FILENO);
    close_range(STDERR_FILENO, ~0U, 0);

    /* When a leader exits, the kernel hangs up the foreground group. A byte from leader_cleanup() means an
     * orderly end, so the leader takes the foreground first. End of file means that its parent was killed. */
    char byte;
    if (read(STDIN_FILENO, &byte, 1) == 1)
        tcsetpgrp(STDOUT_FILENO, getpid());
    kill(group, SIGKILL);
    waitpid(group, NULL, 0);
    _exit(0);
}

int leader_start(struct leader *leader, int fd, void (*start)(void *context, pid_t group), void *context)
{
    int ends[2];
    if (socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, ends) < 0)
        return fail_errno("cannot start a session for the command");

    pid_t pid = fork();
    if (pid == 0) {
        close(ends[0]);
        lead(fd, ends[1], start, context);
    }
    fd_cleanup(&ends[1]);
    if (pid < 0) {
        fd_cleanup(&ends[0]);
        return fail_errno("cannot start a session for the command");
    }

    *leader = (struct leader){.pid = pid, .channel = ends[0]};
    return 0;
}

void leader_cleanup(struct leader *leader)
{
    if (!leader->pid)
        return;
    send(leader->channel, "", 1, MSG_NOSIGNAL);
    fd_cleanup(&leader->channel);

    /* A command of the same user could have stopped the leader, so it is continued before the wait. */
    siginfo_t ended = {0};
    if (waitid(P_PID, (id_t)leader->pid, &ended, WEXITED | WNOHANG) == 0 && !ended.si_pid) {
        kill(leader->pid, SIGCONT);
        waitpid(leader->pid, NULL, 0);
    }
    leader->pid = 0;
}
