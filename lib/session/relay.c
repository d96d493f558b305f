#include "session/relay.h"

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
#include "stream/chunk.h"

#define BACKLOG_LIMIT (16 * MIB)
/* More than any pipe holds: what comes after this, once the run has ended, is a survivor's. */
#define FINAL_DRAIN_LIMIT (2 * MIB)

struct channel {
    const char *name;
    int ours, theirs, shown_on;
    bool terminal, modes_changed;
    struct termios original, seen;
};

struct relay {
    struct timeline *timeline;
    struct channel channels[2];
    size_t count;
    int stop;
    pthread_t thread;
    bool running;
};

static int open_channel(struct channel *channel)
{
    struct winsize size = {0};
    int ends[2] = {-1, -1};
    if (tcgetattr(channel->shown_on, &channel->original) == 0) {
        channel->seen = channel->original;
        channel->seen.c_oflag &= ~(tcflag_t)OPOST; /* the real terminal does that */
        ioctl(channel->shown_on, TIOCGWINSZ, &size);
        channel->terminal = openpty(&ends[0], &ends[1], NULL, &channel->seen, &size) == 0;
    }
    if (channel->terminal) {
        tcgetattr(ends[0], &channel->seen);
        fcntl(ends[0], F_SETFD, FD_CLOEXEC);
        fcntl(ends[1], F_SETFD, FD_CLOEXEC);
    } else if (pipe2(ends, O_CLOEXEC) < 0) {
        return fail_errno("cannot make a pipe for the command's output");
    }
    fcntl(ends[0], F_SETFL, O_NONBLOCK);
    /* So that a command of another user can open /dev/stdout. Nobody else can reach the pipe. */
    if (!channel->terminal)
        fchmod(ends[1], 0666);
    channel->ours = ends[0];
    channel->theirs = ends[1];
    return 0;
}

struct relay *relay_new(int stdout_to, struct timeline *timeline)
{
    CLEANUP(relay) struct relay *relay = NEW(struct relay);
    struct stat status;
    /* Two channels to one place would lose the order between them. Nobody sees the order in /dev/null. */
    bool discarded = fstat(stdout_to, &status) == 0 && S_ISCHR(status.st_mode) && !isatty(stdout_to);
    bool joined =
        !discarded && fd_same_file(stdout_to, STDERR_FILENO) && fd_same_file(STDOUT_FILENO, STDERR_FILENO);
    relay->timeline = timeline;
    relay->count = joined ? 1 : 2;
    relay->channels[0] = (struct channel){joined ? "both" : "stdout", -1, -1, stdout_to};
    relay->channels[1] = (struct channel){"stderr", -1, -1, STDERR_FILENO};
    relay->stop = eventfd(0, EFD_CLOEXEC);
    for (size_t i = 0; i < relay->count; i++)
        if (open_channel(&relay->channels[i]) < 0)
            return NULL;
    return TAKE(relay);
}

void relay_command_fds(const struct relay *relay, int fds[2])
{
    fds[0] = relay->channels[0].theirs;
    fds[1] = relay->channels[relay->count - 1].theirs;
}

/* Full-screen programs set their input modes on stdout, though their keys come from the real terminal. */
static void mirror_modes(struct channel *channel)
{
    struct termios now = channel->seen;
    if (tcgetattr(channel->ours, &now) < 0 ||
        (now.c_lflag == channel->seen.c_lflag && now.c_iflag == channel->seen.c_iflag))
        return;
    channel->seen = now;
    if (now.c_lflag & ICANON)
        now.c_oflag = channel->original.c_oflag;
    tcsetattr(channel->shown_on, TCSANOW, &now);
    channel->modes_changed = true;
}

/* A printed chunk header is split across events, so that no reader can take it for a real one after damage.
 */
static void record_output(struct relay *relay, const struct channel *channel, struct bytes data)
{
    struct event event = {EVENT_OUTPUT, .time = host_now(), .output.stream = channel->name};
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
    record_output(relay, channel, (struct bytes){data, (size_t)size});
    if (channel->terminal)
        mirror_modes(channel);
    /* If it cannot be shown, the command finds its output broken, as it would have without us. */
    if (fd_write(channel->shown_on, data, (size_t)size) < 0 && errno != EBADF)
        fd_cleanup(&channel->ours);
    return (size_t)size;
}

static void *copy_until_stopped(void *context)
{
    struct relay *relay = context;
    for (;;) {
        bool wait = timeline_backlog(relay->timeline) > BACKLOG_LIMIT;
        struct pollfd fds[] = {
            {relay->stop, POLLIN}, {relay->channels[0].ours, POLLIN}, {relay->channels[1].ours, POLLIN}};
        poll(fds, wait ? 1 : LENGTH(fds), wait ? 5 : -1);
        if (fds[0].revents)
            break;
        for (size_t i = 0; i < relay->count; i++)
            if (fds[i + 1].revents)
                copy_some(relay, &relay->channels[i]);
    }
    for (size_t i = 0; i < relay->count; i++)
        for (size_t total = 0, size;
             total < FINAL_DRAIN_LIMIT && (size = copy_some(relay, &relay->channels[i]));)
            total += size;
    return NULL;
}

int relay_start(struct relay *relay)
{
    for (size_t i = 0; i < relay->count; i++)
        fd_cleanup(&relay->channels[i].theirs);
    errno = pthread_create(&relay->thread, NULL, copy_until_stopped, relay);
    relay->running = errno == 0;
    return relay->running ? 0 : fail_errno("cannot start a thread");
}

void relay_resize(struct relay *relay)
{
    struct winsize size;
    for (size_t i = 0; i < relay->count; i++)
        if (relay->channels[i].terminal && ioctl(relay->channels[i].shown_on, TIOCGWINSZ, &size) == 0)
            ioctl(relay->channels[i].ours, TIOCSWINSZ, &size);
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
    for (struct channel *channel = relay->channels; channel < relay->channels + relay->count; channel++) {
        if (channel->modes_changed)
            tcsetattr(channel->shown_on, TCSANOW, &channel->original);
        if (channel->ours >= 0 && channel->theirs < 0)
            leave_reader_behind(channel->ours);
        fd_cleanup(&channel->ours);
        fd_cleanup(&channel->theirs);
    }
    fd_cleanup(&relay->stop);
    free(relay);
}
