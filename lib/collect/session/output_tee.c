#include "collect/session/output_tee.h"

#include <fcntl.h>
#include <poll.h>
#include <pthread.h>
#include <pty.h>
#include <signal.h>
#include <sys/eventfd.h>
#include <unistd.h>

#include "base/error.h"
#include "base/file.h"
#include "base/host.h"
#include "evidence/stream/chunk.h"

#define BACKLOG_LIMIT (16 * MIB)
#define BACKLOG_WAIT_MS 5
/* More than any pipe holds: what comes after this, once the run has ended, is a survivor's. */
#define FINAL_DRAIN_LIMIT (2 * MIB)

/* A standard stream of the command that does not lead to our terminal. */
struct channel {
    const char *name;
    int ours, theirs, shown_on;
};

struct relay {
    struct timeline *timeline;
    struct channel channels[2];
    int command_fds[2];
    struct terminal *terminal;
    const char *terminal_stream; /* the name under which the terminal's output is recorded */
    int stop;
    pthread_t thread;
    bool started, running;
};

/* A second terminal, which the command only prints to. */
static bool open_printing_terminal(int real, int ends[2])
{
    struct termios modes;
    struct winsize size = {0};
    if (tcgetattr(real, &modes) < 0)
        return false;
    modes.c_oflag &= ~(tcflag_t)OPOST; /* the real terminal does that */
    ioctl(real, TIOCGWINSZ, &size);
    if (openpty(&ends[0], &ends[1], NULL, &modes, &size) < 0)
        return false;

    fcntl(ends[0], F_SETFD, FD_CLOEXEC);
    fcntl(ends[1], F_SETFD, FD_CLOEXEC);
    return true;
}

/* Returns the command's end. */
static int open_stream(struct relay *relay, struct channel *channel)
{
    if (relay->terminal && terminal_is(relay->terminal, channel->shown_on)) {
        relay->terminal_stream = streq(relay->terminal_stream, "terminal") ? channel->name : "both";
        return terminal_command_fd(relay->terminal);
    }

    int ends[2];
    if (!open_printing_terminal(channel->shown_on, ends)) {
        if (pipe2(ends, O_CLOEXEC) < 0)
            return fail_errno("cannot make a pipe for the command's output");
        /* So that a command of another user can open /dev/stdout. Nobody else can reach the pipe. */
        fchmod(ends[1], 0666);
    }
    fcntl(ends[0], F_SETFL, O_NONBLOCK);
    channel->ours = ends[0];
    channel->theirs = ends[1];
    return channel->theirs;
}

struct relay *relay_new(int stdout_to, struct terminal *terminal, struct timeline *timeline)
{
    AUTO(relay) struct relay *relay = NEW(struct relay);
    struct stat status;
    /* Two channels to one place would lose the order between them. Nobody sees the order in /dev/null. */
    bool discarded = fstat(stdout_to, &status) == 0 && S_ISCHR(status.st_mode) && !isatty(stdout_to);
    bool joined =
        !discarded && fd_same_file(stdout_to, STDERR_FILENO) && fd_same_file(STDOUT_FILENO, STDERR_FILENO);
    relay->timeline = timeline;
    relay->terminal = terminal;
    relay->terminal_stream = "terminal";
    relay->channels[0] =
        (struct channel){.name = joined ? "both" : "stdout", .ours = -1, .theirs = -1, .shown_on = stdout_to};
    relay->channels[1] =
        (struct channel){.name = "stderr", .ours = -1, .theirs = -1, .shown_on = STDERR_FILENO};
    relay->stop = eventfd(0, EFD_CLOEXEC);

    if ((relay->command_fds[0] = open_stream(relay, &relay->channels[0])) < 0)
        return NULL;
    relay->command_fds[1] = joined ? relay->command_fds[0] : open_stream(relay, &relay->channels[1]);
    return relay->command_fds[1] < 0 ? NULL : TAKE(relay);
}

void relay_command_fds(const struct relay *relay, int fds[2])
{
    memcpy(fds, relay->command_fds, sizeof(relay->command_fds));
}

/* A printed chunk header is split across events, so that no reader can take it for a real one after damage.
 */
static void record_output(struct relay *relay, const char *stream, struct bytes data)
{
    struct event event = {.type = EVENT_OUTPUT, .time = host_now(), .output.stream = stream};
    while (data.size) {
        const char *magic = memmem(data.data, data.size, CHUNK_MAGIC, strlen(CHUNK_MAGIC));
        size_t size = magic ? (size_t)(magic - data.data) + 2 : data.size;
        event.output.data = (struct bytes){data.data, size};
        sink_emit(timeline_sink(relay->timeline), &event);
        data = (struct bytes){data.data + size, data.size - size};
    }
}

static size_t copy_some(struct relay *relay, struct channel *channel)
{
    char data[64 * KIB];
    ssize_t size = channel->ours < 0 ? -1 : read(channel->ours, data, sizeof(data));
    if (size <= 0) {
        if (size == 0 || errno != EAGAIN)
            fd_cleanup(&channel->ours);
        return 0;
    }
    record_output(relay, channel->name, (struct bytes){data, (size_t)size});
    /* If it cannot be shown, the command finds its output broken, as it would have without us. */
    if (fd_write(channel->shown_on, data, (size_t)size) < 0 && errno != EBADF)
        fd_cleanup(&channel->ours);
    return (size_t)size;
}

static size_t copy_from_terminal(struct relay *relay)
{
    char data[64 * KIB];
    struct bytes output = {data, terminal_read(relay->terminal, data, sizeof(data))};
    record_output(relay, relay->terminal_stream, output);
    if (output.size)
        terminal_show(relay->terminal, output);
    return output.size;
}

/* Copies what has been printed so far. */
static void catch_up(struct relay *relay)
{
    size_t size;
    for (size_t i = 0; i < LENGTH(relay->channels); i++)
        for (size_t total = 0; total < FINAL_DRAIN_LIMIT && (size = copy_some(relay, &relay->channels[i]));)
            total += size;
    for (size_t total = 0;
         relay->terminal && total < FINAL_DRAIN_LIMIT && (size = copy_from_terminal(relay));)
        total += size;
}

static void attend_terminal(struct relay *relay, bool has_output)
{
    if (has_output)
        copy_from_terminal(relay);
    if (terminal_must_stop(relay->terminal)) {
        catch_up(relay);
        terminal_stop(relay->terminal);
    }
    terminal_attend(relay->terminal);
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
    struct relay *relay = context;
    struct terminal *terminal = relay->terminal;
    for (;;) {
        struct pollfd fds[] = {
            [STOP] = {.fd = relay->stop, .events = POLLIN},
            [STDOUT] = {.fd = relay->channels[0].ours, .events = POLLIN},
            [STDERR] = {.fd = relay->channels[1].ours, .events = POLLIN},
            [TERMINAL] = {.fd = terminal ? terminal_output_fd(terminal) : -1, .events = POLLIN},
            [KEYBOARD] = {.fd = terminal ? terminal_input_fd(terminal) : -1, .events = POLLIN},
        };
        if (timeline_backlog(relay->timeline) > BACKLOG_LIMIT)
            poll(fds, STOP + 1, BACKLOG_WAIT_MS);
        else
            poll(fds, LENGTH(fds), terminal ? terminal_timeout(terminal) : -1);
        if (fds[STOP].revents)
            break;

        /* The terminal comes first, so that its modes are set before a prompt on another stream is shown. */
        if (terminal)
            attend_terminal(relay, fds[TERMINAL].revents);
        for (size_t i = 0; i < LENGTH(relay->channels); i++)
            if (fds[STDOUT + i].revents)
                copy_some(relay, &relay->channels[i]);
    }
    catch_up(relay);
    return NULL;
}

int relay_start(struct relay *relay)
{
    for (size_t i = 0; i < LENGTH(relay->channels); i++)
        fd_cleanup(&relay->channels[i].theirs);
    errno = pthread_create(&relay->thread, NULL, copy_until_stopped, relay);
    relay->started = relay->running = errno == 0;
    return relay->running ? 0 : fail_errno("cannot start a thread");
}

void relay_stop(struct relay *relay)
{
    eventfd_write(relay->stop, 1);
}

bool relay_has_stopped(struct relay *relay)
{
    relay->running = relay->running && pthread_tryjoin_np(relay->thread, NULL) != 0;
    return !relay->running;
}

static bool has_writer(int fd)
{
    return fd >= 0 && poll(&(struct pollfd){.fd = fd}, 1, 0) == 0;
}

/* Survivors would die of SIGPIPE at their next print. This process reads for them and ends when they do. */
static void leave_reader_behind(int fd)
{
    char data[4 * KIB];
    if (fork() != 0)
        return;
    setsid();
    dup2(fd, STDIN_FILENO);
    close_range(STDOUT_FILENO, ~0U, 0);
    fcntl(STDIN_FILENO, F_SETFL, 0);
    sigset_t none;
    sigemptyset(&none);
    sigprocmask(SIG_SETMASK, &none, NULL);
    if (chdir("/") == 0)
        while (read(STDIN_FILENO, data, sizeof(data)) > 0)
            ;
    _exit(0);
}

void relay_free(struct relay *relay)
{
    if (!relay)
        return;
    relay_stop(relay);
    if (relay->running)
        pthread_join(relay->thread, NULL);

    int read_ends[] = {relay->channels[0].ours, relay->channels[1].ours, terminal_free(relay->terminal)};
    for (size_t i = 0; i < LENGTH(read_ends); i++) {
        if (relay->started && has_writer(read_ends[i]))
            leave_reader_behind(read_ends[i]);
        fd_cleanup(&read_ends[i]);
    }
    for (size_t i = 0; i < LENGTH(relay->channels); i++)
        fd_cleanup(&relay->channels[i].theirs);
    fd_cleanup(&relay->stop);
    free(relay);
}
