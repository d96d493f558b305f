/*
 * The output tee. A thread reads the command's stdout and stderr, adds `output` events to the timeline, and
 * writes the same bytes to our own streams.
 *
 * The command should see the same kind of file as it would without us. A stream that leads to our terminal
 * gets the pseudo-terminal of terminal.h. One that leads to another terminal gets a pseudo-terminal that is
 * only printed to. Any other gets a pipe.
 */
#include "collect/session/output_tee.h"

#include <fcntl.h>
#include <poll.h>
#include <pthread.h>
#include <pty.h>
#include <signal.h>
#include <stdatomic.h>
#include <sys/eventfd.h>
#include <unistd.h>

#include "base/error.h"
#include "base/file.h"
#include "base/host.h"
#include "base/thread.h"
#include "evidence/stream/chunk.h"

/* While the timeline holds more than this, nothing is read, which blocks the command's writes. */
#define BACKLOG_LIMIT (16 * MIB)
#define BACKLOG_WAIT_MS 5
/* More than any pipe holds. Once the run has ended, any output beyond this comes from a survivor. */
#define PENDING_LIMIT (2 * MIB)
#define READ_SIZE (64 * KIB)

enum {
    CHANNEL_STDOUT,
    CHANNEL_STDERR,
    CHANNEL_COUNT
};

/* A standard stream of the command. The first two descriptors are -1 if it leads to our terminal. */
struct tee_channel {
    int read_fd, command_fd;
    int display_fd; /* our own stream, on which the output is shown */
    enum output_stream stream;
};

struct output_tee {
    struct timeline *timeline;
    struct tee_channel channels[CHANNEL_COUNT];
    int command_fds[CHANNEL_COUNT];
    struct terminal *terminal;
    enum output_stream terminal_stream; /* how the terminal's output is labelled in events */
    int stop_fd;                        /* an eventfd */
    pthread_t thread;
    bool started, running;
    atomic_bool showing;
};

static bool open_printing_terminal(int real, int ends[2])
{
    struct termios modes;
    struct winsize size = {0};
    if (tcgetattr(real, &modes) < 0)
        return false;

    modes.c_oflag &= ~(tcflag_t)OPOST; /* the real terminal does the output processing */
    ioctl(real, TIOCGWINSZ, &size);
    if (openpty(&ends[0], &ends[1], NULL, &modes, &size) < 0)
        return false;

    fcntl(ends[0], F_SETFD, FD_CLOEXEC);
    fcntl(ends[1], F_SETFD, FD_CLOEXEC);
    return true;
}

/* Returns the descriptor that the command will write to. */
static int open_stream(struct output_tee *tee, struct tee_channel *channel)
{
    if (tee->terminal && terminal_is_real_fd(tee->terminal, channel->display_fd)) {
        bool is_first = tee->terminal_stream == OUTPUT_STREAM_TERMINAL;
        tee->terminal_stream = is_first ? channel->stream : OUTPUT_STREAM_BOTH;
        return terminal_command_fd(tee->terminal);
    }

    int ends[2];
    if (!open_printing_terminal(channel->display_fd, ends)) {
        if (pipe2(ends, O_CLOEXEC) < 0)
            return fail_errno("cannot make a pipe for the command's output");
        /* This lets a command of another user open /dev/stdout. Nobody else can reach the pipe. */
        fchmod(ends[1], 0666);
    }

    fcntl(ends[0], F_SETFL, O_NONBLOCK);
    channel->read_fd = ends[0];
    channel->command_fd = ends[1];
    return channel->command_fd;
}

/* If both streams lead to one file, they share a channel, because two would lose the order between them. */
static bool must_join_streams(int stdout_to)
{
    /* The order does not matter in /dev/null. */
    struct stat status;
    if (fstat(stdout_to, &status) == 0 && S_ISCHR(status.st_mode) && !isatty(stdout_to))
        return false;
    return fd_same_file(stdout_to, STDERR_FILENO) && fd_same_file(STDOUT_FILENO, STDERR_FILENO);
}

static struct tee_channel unopened_channel(enum output_stream stream, int display_fd)
{
    return (struct tee_channel){.read_fd = -1, .command_fd = -1, .display_fd = display_fd, .stream = stream};
}

struct output_tee *output_tee_new(int stdout_to, struct terminal *terminal, struct timeline *timeline)
{
    bool joined = must_join_streams(stdout_to);
    AUTO(output_tee) struct output_tee *tee = NEW(struct output_tee);
    *tee = (struct output_tee){
        .timeline = timeline,
        .channels[CHANNEL_STDOUT] =
            unopened_channel(joined ? OUTPUT_STREAM_BOTH : OUTPUT_STREAM_STDOUT, stdout_to),
        .channels[CHANNEL_STDERR] = unopened_channel(OUTPUT_STREAM_STDERR, STDERR_FILENO),
        .terminal = terminal,
        .terminal_stream = OUTPUT_STREAM_TERMINAL,
        .stop_fd = eventfd(0, EFD_CLOEXEC),
    };

    int out = open_stream(tee, &tee->channels[CHANNEL_STDOUT]);
    if (out < 0)
        return NULL;
    int err = joined ? out : open_stream(tee, &tee->channels[CHANNEL_STDERR]);
    if (err < 0)
        return NULL;

    tee->command_fds[CHANNEL_STDOUT] = out;
    tee->command_fds[CHANNEL_STDERR] = err;
    return TAKE(tee);
}

void output_tee_command_fds(const struct output_tee *tee, int fds[2])
{
    memcpy(fds, tee->command_fds, sizeof(tee->command_fds));
}

/* If the command prints CHUNK_MAGIC, the magic is split across two events. Otherwise a reader that searches a
 * damaged stream for the next chunk could take the printed one for real. */
static void record_output(struct output_tee *tee, enum output_stream stream, struct bytes data)
{
    struct event event = {
        .type = EVENT_OUTPUT, .time = host_now(), .output.stream = output_stream_name(stream)};
    while (data.size) {
        const char *magic = memmem(data.data, data.size, CHUNK_MAGIC, strlen(CHUNK_MAGIC));
        size_t size = magic ? (size_t)(magic - data.data) + 2 : data.size;
        event.output.data = (struct bytes){data.data, size};
        sink_emit(timeline_sink(tee->timeline), &event);
        data = (struct bytes){data.data + size, data.size - size};
    }
}

static size_t copy_from_channel(struct output_tee *tee, struct tee_channel *channel)
{
    char data[READ_SIZE];
    ssize_t size = channel->read_fd < 0 ? -1 : read(channel->read_fd, data, sizeof(data));
    if (size <= 0) {
        if (size == 0 || errno != EAGAIN)
            fd_cleanup(&channel->read_fd);
        return 0;
    }

    record_output(tee, channel->stream, (struct bytes){data, (size_t)size});

    /* If the output cannot be shown, the command gets EPIPE, as it would have without us. */
    tee->showing = true;
    if (fd_write(channel->display_fd, data, (size_t)size) < 0 && errno != EBADF)
        fd_cleanup(&channel->read_fd);
    tee->showing = false;
    return (size_t)size;
}

static size_t copy_from_terminal(struct output_tee *tee)
{
    char data[READ_SIZE];
    struct bytes output = {data, terminal_read(tee->terminal, data, sizeof(data))};
    record_output(tee, tee->terminal_stream, output);
    tee->showing = output.size > 0;
    if (output.size)
        terminal_show(tee->terminal, output);
    tee->showing = false;
    return output.size;
}

/* Copies what has been printed so far. */
static void copy_pending(struct output_tee *tee)
{
    for (size_t i = 0; i < CHANNEL_COUNT; i++) {
        size_t total = 0, size;
        do {
            size = copy_from_channel(tee, &tee->channels[i]);
            total += size;
        } while (size && total < PENDING_LIMIT);
    }

    if (tee->terminal) {
        size_t total = 0, size;
        do {
            size = copy_from_terminal(tee);
            total += size;
        } while (size && total < PENDING_LIMIT);
    }
}

static void service_terminal(struct output_tee *tee, bool has_output)
{
    if (has_output)
        copy_from_terminal(tee);
    if (terminal_must_stop(tee->terminal)) {
        copy_pending(tee);
        terminal_stop(tee->terminal);
    }
    terminal_update(tee->terminal);
}

static void *copy_until_stopped(void *context)
{
    enum {
        STOP,
        STDOUT,
        STDERR,
        TERMINAL,
        KEYBOARD
    };
    struct output_tee *tee = context;
    struct terminal *terminal = tee->terminal;
    for (;;) {
        struct pollfd fds[] = {
            [STOP] = {.fd = tee->stop_fd, .events = POLLIN},
            [STDOUT] = {.fd = tee->channels[CHANNEL_STDOUT].read_fd, .events = POLLIN},
            [STDERR] = {.fd = tee->channels[CHANNEL_STDERR].read_fd, .events = POLLIN},
            [TERMINAL] = {.fd = terminal ? terminal_output_fd(terminal) : -1, .events = POLLIN},
            [KEYBOARD] = {.fd = terminal ? terminal_input_fd(terminal) : -1, .events = POLLIN},
        };
        if (timeline_backlog(tee->timeline) > BACKLOG_LIMIT)
            poll(fds, STOP + 1, BACKLOG_WAIT_MS);
        else
            poll(fds, LENGTH(fds), terminal ? terminal_timeout_ms(terminal) : -1);
        if (fds[STOP].revents)
            break;

        /* The terminal comes first, so that its modes are set before a prompt on another stream is shown. */
        if (terminal)
            service_terminal(tee, fds[TERMINAL].revents);
        for (size_t i = 0; i < CHANNEL_COUNT; i++)
            if (fds[STDOUT + i].revents)
                copy_from_channel(tee, &tee->channels[i]);
    }
    copy_pending(tee);
    return NULL;
}

int output_tee_start(struct output_tee *tee)
{
    for (size_t i = 0; i < CHANNEL_COUNT; i++)
        fd_cleanup(&tee->channels[i].command_fd);

    errno = thread_start(&tee->thread, copy_until_stopped, tee);
    if (errno)
        return fail_errno("cannot start a thread");

    tee->started = true;
    tee->running = true;
    return 0;
}

void output_tee_stop(struct output_tee *tee)
{
    eventfd_write(tee->stop_fd, 1);
}

bool output_tee_is_showing(const struct output_tee *tee)
{
    return tee->showing;
}

bool output_tee_has_stopped(struct output_tee *tee)
{
    if (tee->running && pthread_tryjoin_np(tee->thread, NULL) == 0)
        tee->running = false;
    return !tee->running;
}

/* With no events requested, poll() reports only a hang-up or an error. */
static bool has_writer(int fd)
{
    return fd >= 0 && poll(&(struct pollfd){.fd = fd}, 1, 0) == 0;
}

/* Survivors would die of SIGPIPE at their next print. This forks a process that discards their output, and
 * that exits when the last of them has closed the stream. */
static void leave_reader_behind(int fd)
{
    if (fork() != 0)
        return;

    setsid();
    dup2(fd, STDIN_FILENO);
    close_range(STDOUT_FILENO, ~0U, 0);
    fcntl(STDIN_FILENO, F_SETFL, 0);

    sigset_t none;
    sigemptyset(&none);
    sigprocmask(SIG_SETMASK, &none, NULL);

    char data[4 * KIB];
    if (chdir("/") == 0)
        while (read(STDIN_FILENO, data, sizeof(data)) > 0)
            ;
    _exit(0);
}

void output_tee_free(struct output_tee *tee)
{
    if (!tee)
        return;
    output_tee_stop(tee);
    if (tee->running)
        pthread_join(tee->thread, NULL);

    int master = terminal_free(tee->terminal);
    int read_ends[] = {tee->channels[CHANNEL_STDOUT].read_fd, tee->channels[CHANNEL_STDERR].read_fd, master};
    for (size_t i = 0; i < LENGTH(read_ends); i++) {
        if (tee->started && has_writer(read_ends[i]))
            leave_reader_behind(read_ends[i]);
        fd_cleanup(&read_ends[i]);
    }
    for (size_t i = 0; i < CHANNEL_COUNT; i++)
        fd_cleanup(&tee->channels[i].command_fd);
    fd_cleanup(&tee->stop_fd);
    free(tee);
}
