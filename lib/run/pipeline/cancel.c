/* Receives the cancelling signals through a signalfd. A signal that our parent set to be ignored stays so. */
#include "run/pipeline/cancel.h"

#include <poll.h>
#include <sys/signalfd.h>
#include <unistd.h>

#include "base/error.h"
#include "base/file.h"
#include "base/host.h"
#include "base/units.h"

/* The time that is left for hashing even if the command used up the whole grace period. */
#define LEAST_TIME (100 * MILLISECOND)

int cancellation_open(struct cancellation *cancellation, int64_t grace)
{
    static const int cancelling[] = {SIGTERM, SIGINT, SIGHUP};
    sigset_t set;
    sigemptyset(&set);
    for (size_t i = 0; i < LENGTH(cancelling); i++) {
        struct sigaction action;
        if (sigaction(cancelling[i], NULL, &action) == 0 && action.sa_handler != SIG_IGN)
            sigaddset(&set, cancelling[i]);
    }

    sigprocmask(SIG_BLOCK, &set, &cancellation->original_mask);
    cancellation->grace = grace;
    cancellation->signals = signalfd(-1, &set, SFD_CLOEXEC | SFD_NONBLOCK);
    return cancellation->signals < 0 ? fail_errno("cannot handle signals") : 0;
}

void cancellation_note(struct cancellation *cancellation, int signal, int64_t time)
{
    if (cancellation->signal || !signal)
        return;
    cancellation->signal = signal;
    cancellation->deadline = MAX(time + cancellation->grace / 2, host_now() + LEAST_TIME);
}

bool cancellation_is_requested(struct cancellation *cancellation)
{
    for (struct signalfd_siginfo info; read(cancellation->signals, &info, sizeof(info)) > 0;)
        cancellation_note(cancellation, (int)info.ssi_signo, host_now());
    return cancellation->signal;
}

bool cancellation_wait(struct cancellation *cancellation, int fd)
{
    while (!cancellation_is_requested(cancellation)) {
        struct pollfd fds[] = {{.fd = fd, .events = POLLIN}, {.fd = cancellation->signals, .events = POLLIN}};
        if (poll(fds, LENGTH(fds), -1) > 0 && fds[0].revents)
            return true;
    }
    return false;
}

bool cancellation_wait_until_deadline(struct cancellation *cancellation, int fd)
{
    if (cancellation_wait(cancellation, fd))
        return true;
    int64_t left = MAX(cancellation->deadline - host_now(), 0);
    return poll(&(struct pollfd){.fd = fd, .events = POLLIN}, 1, (int)MIN(left / MILLISECOND, INT32_MAX)) > 0;
}

void cancellation_cleanup(struct cancellation *cancellation)
{
    fd_cleanup(&cancellation->signals);
}
