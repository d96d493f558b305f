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
    /* It waits for its pidfd to be opened, so that the number cannot have passed to another process. */
    if (send(channel, &self, sizeof(self), MSG_NOSIGNAL) > 0 && recv(channel, &go, 1, 0) == 1)
        work(context);
    _exit(0);
}

int helper_start(void (*work)(void *context), void *context)
{
    int channel[2], adopting = 0, pidfd = -1;
    pid_t helper;
    if (socketpair(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC, 0, channel) < 0)
        return fail_errno("cannot start a helper process");
    /* It is orphaned while we adopt nobody. */
    prctl(PR_GET_CHILD_SUBREAPER, &adopting);
    prctl(PR_SET_CHILD_SUBREAPER, 0);
    pid_t middle = fork();
    if (middle == 0) {
        close(channel[0]);
        if (fork() == 0)
            run_helper(work, context, channel[1]);
        _exit(0);
    }
    fd_cleanup(&channel[1]);
    if (middle > 0)
        waitpid(middle, NULL, 0);
    prctl(PR_SET_CHILD_SUBREAPER, adopting);
    if (recv(channel[0], &helper, sizeof(helper), 0) == sizeof(helper) &&
        (pidfd = (int)syscall(SYS_pidfd_open, helper, 0)) >= 0)
        send(channel[0], "", 1, MSG_NOSIGNAL);
    fd_cleanup(&channel[0]);
    return pidfd < 0 ? fail_errno("cannot start a helper process") : pidfd;
}

void helper_signal(int pidfd, int signal)
{
    if (pidfd >= 0)
        syscall(SYS_pidfd_send_signal, pidfd, signal, NULL, 0);
}
