/* What goes to a regular file is passed on as it is. Anything else may end up on a terminal, and is filtered.
 */
#include "run/replay/streams.h"

#include <fcntl.h>
#include <sys/ioctl.h>
#include <unistd.h>

#include "base/error.h"
#include "base/file.h"

#define PIECE_SIZE (64 * KIB)
#define ALL_STREAMS 07
#define RESET_COLOURS "\033[0m"

bool streams_are_terminal(void)
{
    return isatty(STDIN_FILENO) && isatty(STDOUT_FILENO);
}

static struct stream_layout layout_of(const struct replay_plan *plan)
{
    const struct pack_fields *start = &plan->pack->start->pack;
    const struct pack_process_fields *process = &plan->pack->process->pack_process;
    struct stream_layout layout = {.input = FILE_KIND_PIPE};

    if (plan->interactive) {
        layout.has_terminal = streams_are_terminal();
        ioctl(STDOUT_FILENO, TIOCGWINSZ, &layout.size);
        layout.terminals = layout.has_terminal ? ALL_STREAMS : 0;
        return layout;
    }

    layout.terminals = process->terminals & ALL_STREAMS;
    layout.has_terminal = process->has_terminal || layout.terminals;
    layout.joined = process->joined;
    layout.input = file_kind_of(start->input);
    layout.size =
        (struct winsize){.ws_row = (unsigned short)start->rows, .ws_col = (unsigned short)start->columns};
    return layout;
}

static bool is_terminal(const struct streams *streams, int fd)
{
    return streams->layout.terminals >> fd & 1;
}

static struct shown_stream shown_on(const struct replay_plan *plan, int fd)
{
    struct stat status;

    return (struct shown_stream){.from = -1,
                                 .to = plan->shows_output ? fd : -1,
                                 .filtered = fstat(fd, &status) < 0 || !S_ISREG(status.st_mode)};
}

/* Our end does not block. */
static int open_pipe(int *ours, int *theirs, bool we_read)
{
    int ends[2];
    if (pipe2(ends, O_CLOEXEC) < 0)
        return fail_errno("cannot make a pipe");

    *ours = ends[we_read ? 0 : 1];
    *theirs = ends[we_read ? 1 : 0];
    fcntl(*ours, F_SETFL, O_NONBLOCK);

    /* This lets the command, which may be of another user, open /dev/stdin. Nobody else can reach the pipe.
     */
    fchmod(*theirs, we_read ? 0222 : 0444);
    return 0;
}

static int open_input(struct streams *streams)
{
    const struct replay_plan *plan = streams->plan;
    struct fed_stream *fed = &streams->fed[FED_PIPE];
    if (is_terminal(streams, STDIN_FILENO) || streams->layout.input != FILE_KIND_PIPE)
        return 0;

    fed->from = plan->interactive ? STDIN_FILENO : plan->pack->input;
    fed->offset = plan->interactive ? -1 : 0;
    fed->stays_open = !plan->interactive && plan->pack->start->pack.input_open;
    if (plan->first_input)
        buf_puts(&fed->pending, plan->first_input);
    return open_pipe(&fed->to, &streams->inside[STDIN_FILENO], false);
}

int streams_open(struct streams *streams, const struct replay_plan *plan)
{
    *streams = (struct streams){.plan = plan, .layout = layout_of(plan), .inside = {-1, -1, -1}};
    streams->shown[SHOWN_STDOUT] = shown_on(plan, STDOUT_FILENO);
    streams->shown[SHOWN_STDERR] = shown_on(plan, STDERR_FILENO);
    streams->shown[SHOWN_TERMINAL] =
        shown_on(plan, is_terminal(streams, STDOUT_FILENO) ? STDOUT_FILENO : STDERR_FILENO);
    for (size_t i = 0; i < FED_COUNT; i++)
        streams->fed[i] = (struct fed_stream){.from = -1, .to = -1};

    if (open_input(streams) < 0)
        return -1;
    if (!is_terminal(streams, STDOUT_FILENO) &&
        open_pipe(&streams->shown[SHOWN_STDOUT].from, &streams->inside[STDOUT_FILENO], true) < 0)
        return -1;
    if (!is_terminal(streams, STDERR_FILENO) && !streams->layout.joined)
        return open_pipe(&streams->shown[SHOWN_STDERR].from, &streams->inside[STDERR_FILENO], true);
    return 0;
}

void streams_close_inside(struct streams *streams)
{
    for (size_t i = 0; i < LENGTH(streams->inside); i++)
        fd_cleanup(&streams->inside[i]);
}

void streams_add_terminal(struct streams *streams, int master)
{
    struct fed_stream *fed = &streams->fed[FED_TERMINAL];
    struct bytes typed = streams->plan->pack->start->pack.typed;

    fcntl(master, F_SETFL, O_NONBLOCK);
    streams->shown[SHOWN_TERMINAL].from = master;
    fed->to = fcntl(master, F_DUPFD_CLOEXEC, 0);
    fed->stays_open = true;
    if (!streams->plan->interactive) {
        buf_add(&fed->pending, typed.data, typed.size);
        return;
    }

    fed->from = STDIN_FILENO;
    fed->offset = -1;
    streams->shown[SHOWN_TERMINAL].filter.full_screen = true;
    streams->is_raw = tcgetattr(STDIN_FILENO, &streams->modes) == 0;
    if (streams->is_raw) {
        struct termios raw = streams->modes;

        cfmakeraw(&raw);
        tcsetattr(STDIN_FILENO, TCSANOW, &raw);
    }
}

void streams_follow_size(const struct streams *streams)
{
    struct winsize size;

    if (streams->plan->interactive && ioctl(STDOUT_FILENO, TIOCGWINSZ, &size) == 0)
        ioctl(streams->shown[SHOWN_TERMINAL].from, TIOCSWINSZ, &size);
}

void streams_prepare_poll(const struct streams *streams, struct pollfd fds[STREAMS_POLL_COUNT])
{
    for (size_t i = 0; i < SHOWN_COUNT; i++)
        fds[i] = (struct pollfd){.fd = streams->shown[i].from, .events = POLLIN};

    for (size_t i = 0; i < FED_COUNT; i++) {
        const struct fed_stream *fed = &streams->fed[i];

        if (fed->from >= 0 && fed->to >= 0 && !fed->pending.size)
            fds[SHOWN_COUNT + i] = (struct pollfd){.fd = fed->from, .events = POLLIN};
        else
            fds[SHOWN_COUNT + i] = (struct pollfd){.fd = fed->pending.size || !fed->stays_open ? fed->to : -1,
                                                   .events = POLLOUT};
    }
}

/* The sandbox's terminal has put a carriage return before each newline, and ours will add its own. */
static void drop_added_returns(struct buf *text)
{
    size_t kept = 0;

    for (size_t i = 0; i < text->size; i++)
        if (text->data[i] != '\r' || i + 1 == text->size || text->data[i + 1] != '\n')
            text->data[kept++] = text->data[i];
    text->size = kept;
}

/* Returns whether there may be more to read at once. */
static bool show(struct streams *streams, struct shown_stream *stream)
{
    AUTO(buf) struct buf out = {0};
    char piece[PIECE_SIZE];
    ssize_t size = read(stream->from, piece, sizeof(piece));
    if (size < 0 && (errno == EAGAIN || errno == EINTR))
        return false;
    if (size <= 0)
        fd_cleanup(&stream->from);

    struct bytes data = {piece, (size_t)MAX(size, 0)};
    if (stream->to >= 0 && stream->filtered)
        terminal_filter_add(&stream->filter, data, size <= 0, &out);
    else if (stream->to >= 0)
        buf_add(&out, data.data, data.size);
    if (stream == &streams->shown[SHOWN_TERMINAL] && !streams->is_raw)
        drop_added_returns(&out);

    if (out.size && stream->to == STDOUT_FILENO)
        streams->in_line = out.data[out.size - 1] != '\n';
    if (out.size && stream->filtered)
        streams->has_colours |= memchr(out.data, '\033', out.size) != NULL;

    /* If our reader has gone, the replay goes on for its verdict. */
    if (out.size && fd_write(stream->to, out.data, out.size) < 0)
        stream->to = -1;
    return size > 0;
}

static void feed(struct fed_stream *fed)
{
    if (fed->pending.size) {
        ssize_t written = write(fed->to, fed->pending.data, fed->pending.size);

        if (written >= 0) {
            buf_drop(&fed->pending, (size_t)written);
        } else if (errno != EAGAIN && errno != EINTR) {
            fed->pending.size = 0;
            fd_cleanup(&fed->to);
        }
    } else if (fed->from >= 0) {
        char *room = buf_reserve(&fed->pending, PIECE_SIZE);
        ssize_t size = fed->offset < 0 ? read(fed->from, room, PIECE_SIZE)
                                       : pread(fed->from, room, PIECE_SIZE, fed->offset);

        fed->pending.size = (size_t)MAX(size, 0);
        if (size <= 0)
            fed->from = -1;
        else if (fed->offset >= 0)
            fed->offset += size;
    } else {
        fd_cleanup(&fed->to);
    }
}

void streams_copy(struct streams *streams, const struct pollfd fds[STREAMS_POLL_COUNT])
{
    for (size_t i = 0; i < SHOWN_COUNT; i++)
        if (fds[i].revents)
            show(streams, &streams->shown[i]);
    for (size_t i = 0; i < FED_COUNT; i++)
        if (fds[SHOWN_COUNT + i].revents)
            feed(&streams->fed[i]);
}

void streams_cleanup(struct streams *streams)
{
    if (!streams->plan)
        return;

    streams_close_inside(streams);
    for (size_t i = 0; i < SHOWN_COUNT; i++) {
        while (streams->shown[i].from >= 0 && show(streams, &streams->shown[i]))
            continue;
        fd_cleanup(&streams->shown[i].from);
        terminal_filter_cleanup(&streams->shown[i].filter);
    }
    for (size_t i = 0; i < FED_COUNT; i++) {
        fd_cleanup(&streams->fed[i].to);
        buf_cleanup(&streams->fed[i].pending);
    }

    /* The verdict follows on a line of its own, and must not be hidden by the command's colours. */
    if (streams->has_colours && isatty(STDOUT_FILENO))
        fd_write(STDOUT_FILENO, RESET_COLOURS, strlen(RESET_COLOURS));
    if (streams->is_raw)
        tcsetattr(STDIN_FILENO, TCSADRAIN, &streams->modes);
    else if (streams->in_line && !streams->plan->interactive)
        fd_write(STDOUT_FILENO, "\n", 1);
}
