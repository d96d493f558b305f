/*
 * A file is simply copied. A pipe or a socket may go on to others after the command, as in a `while read`
 * loop or a CI job whose script comes that way. So the relay takes nothing that the command has not read:
 *
 * 1. It looks at the next data without consuming it, and puts that in a pipe of one page, the command's.
 * 2. It waits until that pipe is empty.
 * 3. Only then does it consume the data, and copy it.
 *
 * It is a process of its own, so that no other has the pipe's writing end.
 */
#include "run/pack/input_relay.h"

#include <fcntl.h>
#include <poll.h>
#include <signal.h>
#include <sys/ioctl.h>
#include <sys/sendfile.h>
#include <sys/socket.h>
#include <sys/sysmacros.h>
#include <unistd.h>

#include "base/error.h"
#include "base/file.h"
#include "evidence/pack/pack.h"
#include "sys/helper.h"

#define PIECE_SIZE (4 * KIB)
#define NULL_DEVICE makedev(1, 3)
#define TOO_LARGE "standard input was past the limit of size, and is not whole in the pack"

struct relay_process {
    int real, to_command, copy, channel;
    bool is_socket;
};

/* What that process sends when it is told to stop. */
struct relay_report {
    bool still_open, too_large;
    int error;
};

/* Returns false if we are told to stop first. */
static bool wait_for(const struct relay_process *process, int fd, short wanted)
{
    struct pollfd fds[] = {{.fd = fd, .events = wanted}, {.fd = process->channel, .events = POLLIN}};

    while (poll(fds, LENGTH(fds), -1) < 0)
        continue;
    return !fds[1].revents;
}

static bool is_readable(int fd)
{
    return poll(&(struct pollfd){.fd = fd, .events = POLLIN}, 1, 0) > 0;
}

static ssize_t offer(const struct relay_process *process, char piece[PIECE_SIZE])
{
    if (!process->is_socket)
        return tee(process->real, process->to_command, PIECE_SIZE, SPLICE_F_NONBLOCK);

    ssize_t size = recv(process->real, piece, PIECE_SIZE, MSG_PEEK | MSG_DONTWAIT);
    return size > 0 ? write(process->to_command, piece, (size_t)size) : size;
}

static void relay_data(const struct relay_process *process, struct relay_report *report)
{
    char piece[PIECE_SIZE];

    for (uint64_t total = 0; wait_for(process, process->real, POLLIN);) {
        ssize_t size = offer(process, piece);
        if (size < 0 && errno == EAGAIN)
            continue;
        if (size <= 0)
            return;

        int unread = 0;
        wait_for(process, process->to_command, POLLOUT);
        ioctl(process->to_command, FIONREAD, &unread);
        size = size > unread && is_readable(process->real)
                   ? read(process->real, piece, (size_t)(size - unread))
                   : 0;

        total += (uint64_t)MAX(size, 0);
        report->too_large = total > PACK_FILE_SIZE_LIMIT;
        if (size > 0 && !report->too_large && !report->error &&
            fd_write(process->copy, piece, (size_t)size) < 0)
            report->error = errno;
        if (unread)
            return;
    }
    report->still_open = !is_readable(process->real);
}

static void run_relay(void *context)
{
    struct relay_process *process = context;
    struct relay_report report = {0};
    sigset_t all;

    sigfillset(&all);
    sigprocmask(SIG_SETMASK, &all, NULL);
    fds_keep_only((int *[]){&process->real, &process->to_command, &process->copy, &process->channel}, 4);
    close_range(STDIN_FILENO, STDERR_FILENO, 0);

    relay_data(process, &report);
    close(process->to_command);
    send(process->channel, &report, sizeof(report), MSG_NOSIGNAL);
}

static int start_relay(struct input_relay *relay, bool is_socket)
{
    int ends[2], channel[2];

    relay->real = fcntl(STDIN_FILENO, F_DUPFD_CLOEXEC, FIRST_KEPT_FD);
    if (relay->real < 0 || pipe2(ends, O_CLOEXEC) < 0)
        return fail_errno("cannot pass on standard input");
    AUTO_CLOSE int from_relay = ends[0];
    AUTO_CLOSE int to_command = ends[1];
    if (fcntl(to_command, F_SETPIPE_SZ, PIECE_SIZE) < 0 ||
        socketpair(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC, 0, channel) < 0)
        return fail_errno("cannot pass on standard input");
    AUTO_CLOSE int theirs = channel[1];
    relay->channel = channel[0];

    /* This lets a command of another user open /dev/stdin. Nobody else can reach the pipe. */
    fchmod(from_relay, 0444);
    struct relay_process process = {.real = relay->real,
                                    .to_command = to_command,
                                    .copy = relay->copy,
                                    .channel = theirs,
                                    .is_socket = is_socket};
    AUTO_CLOSE int helper = helper_start(run_relay, &process);
    if (helper < 0)
        return -1;
    return dup2(from_relay, STDIN_FILENO) < 0 ? fail_errno("cannot pass on standard input") : 0;
}

static int copy_file(struct input_relay *relay, off_t size)
{
    off_t copied = 0;

    relay->offset = (uint64_t)MAX(lseek(STDIN_FILENO, 0, SEEK_CUR), 0);
    if (size > PACK_FILE_SIZE_LIMIT) {
        relay->problem = TOO_LARGE;
        return 0;
    }

    for (ssize_t count = 1; count > 0 && copied < size;) {
        count = sendfile(relay->copy, STDIN_FILENO, &copied, (size_t)(size - copied));
        if (count < 0 && (errno == EINVAL || errno == EBADF))
            relay->problem = "standard input could not be copied, and is not in the pack";
        else if (count < 0)
            return fail_errno("cannot copy standard input to $TMPDIR or /var/tmp");
    }
    return 0;
}

int input_relay_start(struct input_relay *relay)
{
    struct stat status;

    relay->kind = isatty(STDIN_FILENO) ? FILE_KIND_TERMINAL : FILE_KIND_NULL;
    if (relay->kind == FILE_KIND_TERMINAL || fstat(STDIN_FILENO, &status) < 0)
        return 0;
    if (!S_ISREG(status.st_mode) && !S_ISFIFO(status.st_mode) && !S_ISSOCK(status.st_mode)) {
        if (status.st_rdev != NULL_DEVICE)
            relay->problem = "standard input was a device or a directory, and a replay has /dev/null there";
        return 0;
    }

    relay->kind = S_ISREG(status.st_mode) ? FILE_KIND_FILE : FILE_KIND_PIPE;
    relay->copy = file_large_scratch();
    if (relay->copy < 0)
        return -1;
    return S_ISREG(status.st_mode) ? copy_file(relay, status.st_size)
                                   : start_relay(relay, S_ISSOCK(status.st_mode));
}

int input_relay_stop(struct input_relay *relay)
{
    struct relay_report report = {.error = ECHILD};
    if (relay->channel < 0)
        return 0;

    shutdown(relay->channel, SHUT_WR);
    recv(relay->channel, &report, sizeof(report), 0);
    dup2(relay->real, STDIN_FILENO);
    fd_cleanup(&relay->channel);

    relay->still_open = report.still_open;
    relay->problem = report.too_large ? TOO_LARGE : NULL;
    errno = report.error;
    return errno ? fail_errno("cannot copy standard input to $TMPDIR or /var/tmp") : 0;
}

void input_relay_cleanup(struct input_relay *relay)
{
    fd_cleanup(&relay->channel);
    fd_cleanup(&relay->real);
    fd_cleanup(&relay->copy);
}
