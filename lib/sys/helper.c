/*
 * Starts a helper process that is not our child. A session takes all our children for the command's, so the
 * helper is orphaned by a double fork, during which we are not a subreaper.
 */
#include "sys/helper.h"

#include <fcntl.h>
#include <sys/prctl.h>
#include <sys/socket.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <unistd.h>

#include "base/error.h"
#include "base/file.h"

static _Noreturn void run_helper(void (*work)(void *context), void *context, int channel)
{
    pid_t self = getpid();
    char go;

    /* The helper sends its pid and waits until its pidfd is open, so that the pid cannot have been reused. */
    if (send(channel, &self, sizeof(self), MSG_NOSIGNAL) > 0 && recv(channel, &go, 1, 0) == 1)
        work(context);
    _exit(0);
}

static void fork_orphan(void (*work)(void *context), void *context, const int channel[2])
{
    int was_subreaper = 0;
    prctl(PR_GET_CHILD_SUBREAPER, &was_subreaper);
    prctl(PR_SET_CHILD_SUBREAPER, 0);

    pid_t intermediate = fork();
    if (intermediate == 0) {
        close(channel[0]);
        if (fork() == 0)
            run_helper(work, context, channel[1]);
        _exit(0);
    }
    if (intermediate > 0)
        waitpid(intermediate, NULL, 0);

    prctl(PR_SET_CHILD_SUBREAPER, was_subreaper);
}

int helper_start(void (*work)(void *context), void *context)
{
    int channel[2];
    if (socketpair(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC, 0, channel) < 0)
        return fail_errno("cannot start a helper process");
    AUTO_CLOSE int ours = channel[0];
    fork_orphan(work, context, channel);
    fd_cleanup(&channel[1]);

    pid_t helper;
    if (recv(ours, &helper, sizeof(helper), 0) != sizeof(helper))
        return fail_errno("cannot start a helper process");
    int pidfd = (int)syscall(SYS_pidfd_open, helper, 0);
    if (pidfd < 0)
        return fail_errno("cannot start a helper process");

    send(ours, "", 1, MSG_NOSIGNAL);
    return pidfd;
}

void helper_signal(int pidfd, int signal)
{
    if (pidfd >= 0)
        syscall(SYS_pidfd_send_signal, pidfd, signal, NULL, 0);
}
