/* The watchdog reads a pipe whose write end only we hold. End of file tells it that we are gone. */
#include "sys/watchdog.h"

#include <fcntl.h>
#include <signal.h>
#include <sys/prctl.h>
#include <unistd.h>

#include "base/error.h"
#include "base/file.h"
#include "sys/helper.h"

struct watchdog {
    const struct cgroup *cgroup;
    int pipe[2];
};

static void watch(void *context)
{
    const struct watchdog *watchdog = context;
    sigset_t all;
    sigfillset(&all);
    sigprocmask(SIG_SETMASK, &all, NULL);

    /* A kill that is aimed at our name or our process group must not reach the watchdog. */
    prctl(PR_SET_NAME, "ks-watchdog");
    setsid();
    dup2(watchdog->pipe[0], STDIN_FILENO);
    close_range(STDOUT_FILENO, ~0U, 0);

    char unused;
    if (read(STDIN_FILENO, &unused, 1) == 0)
        cgroup_destroy(watchdog->cgroup);
}

int watchdog_start(const struct cgroup *cgroup)
{
    struct watchdog watchdog = {.cgroup = cgroup};
    if (pipe2(watchdog.pipe, O_CLOEXEC) < 0)
        return fail_errno("cannot start the watchdog");

    AUTO_CLOSE int ours = watchdog.pipe[1];
    AUTO_CLOSE int helper = helper_start(watch, &watchdog);
    fd_cleanup(&watchdog.pipe[0]);
    return helper < 0 ? -1 : fd_take(&ours);
}
