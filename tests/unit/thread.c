/* The gate of base/thread.h, closed by another process as a replay's tracer does. */
#include "tests/unit/check.h"

#include <errno.h>
#include <signal.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>

#include "base/thread.h"

static void *do_nothing(void *context)
{
    return context;
}

static int try_a_thread(void)
{
    pthread_t thread;
    int error = thread_start(&thread, do_nothing, NULL);

    if (!error)
        pthread_join(thread, NULL);
    return error;
}

/* Returns once the child has closed the gate, which it never opens. */
static pid_t close_in_a_child(void)
{
    int status;
    pid_t child = fork();
    CHECK(child >= 0);

    if (child == 0) {
        prctl(PR_SET_PDEATHSIG, SIGKILL);
        thread_gate_close();
        raise(SIGSTOP);
        _exit(0);
    }
    CHECK(waitpid(child, &status, WUNTRACED) == child && WIFSTOPPED(status));
    return child;
}

int main(void)
{
    CHECK(thread_gate_create() == 0);
    CHECK(try_a_thread() == 0);

    pid_t child = close_in_a_child();
    CHECK(try_a_thread() == EAGAIN);

    /* The second thread finds the gate as the first has left it. */
    CHECK(kill(child, SIGKILL) == 0 && waitpid(child, NULL, 0) == child);
    CHECK(try_a_thread() == 0);
    CHECK(try_a_thread() == 0);
    return 0;
}
