/*
 * Decides when to forward typed input to the command. Input that the command does not read belongs to the
 * shell, so it is forwarded only if the command seems to be waiting for it, or if TIOCSTI lets us put it
 * back.
 */
#include "collect/session/keyboard.h"

#include <errno.h>
#include <poll.h>
#include <sys/ioctl.h>
#include <termios.h>
#include <unistd.h>

#include "base/file.h"
#include "base/host.h"
#include "base/units.h"
#include "sys/processes.h"

/* For this long after input was forwarded, keyboard_is_busy() is true. */
#define BUSY_TIME (50 * MILLISECOND)
/* has_poller() reads all of /proc, so it waits this long after it has found nothing. */
#define SEARCH_INTERVAL (100 * MILLISECOND)
#define TYPED_LIMIT MIB

static bool is_readable(int fd)
{
    return poll(&(struct pollfd){.fd = fd, .events = POLLIN}, 1, 0) > 0;
}

static bool is_pipe(int fd)
{
    struct stat status;
    return fstat(fd, &status) == 0 && (S_ISFIFO(status.st_mode) || S_ISSOCK(status.st_mode));
}

void keyboard_init(struct keyboard *keyboard, int real, int master, int slave, bool is_stdin)
{
    /* Before Linux 6.2 there is no such setting, and TIOCSTI is always allowed. */
    AUTO(buf) struct buf setting = {0};
    file_read("/proc/sys/dev/tty/legacy_tiocsti", KIB, &setting);
    bool is_controlling = tcgetpgrp(real) >= 0;

    *keyboard = (struct keyboard){
        .real = real,
        .master = master,
        .slave = slave,
        .is_stdin = is_stdin,
        .can_give_back = is_controlling && (geteuid() == 0 || *buf_text(&setting) != '0'),
        .in_pipeline = is_pipe(STDOUT_FILENO),
    };
}

/* A blocked reader holds the line discipline's read lock, which even an empty read needs. */
bool keyboard_has_reader(const struct keyboard *keyboard)
{
    char unused;
    return read(keyboard->slave, &unused, 0) < 0 && errno == EAGAIN;
}

static bool sleeps_in_poll(pid_t tid)
{
    AUTO(buf) struct buf function = {0};
    process_read(tid, "wchan", &function);
    return strstr(buf_text(&function), "poll") || strstr(function.data, "select");
}

/* Whether a thread of the command sleeps in poll, select or epoll, and so might be waiting for input. */
static bool has_poller(struct keyboard *keyboard)
{
    if (host_now() < keyboard->next_search_at)
        return false;

    AUTO(pids) pids tree = {0};
    AUTO(pids) pids threads = {0};
    processes_below(getpid(), NULL, &tree);
    vec_each(pid, &tree)
        process_threads(*pid, &threads);
    vec_each(tid, &threads)
        if (sleeps_in_poll(*tid))
            return true;

    keyboard->next_search_at = host_now() + SEARCH_INTERVAL;
    return false;
}

static bool command_wants_input(struct keyboard *keyboard, const struct termios *real, bool modes_changed)
{
    if (modes_changed || keyboard_has_reader(keyboard))
        return true;

    /* If the real terminal is not in its usual modes, the input is for a pager or a password prompt outside
     * the command. */
    if (!keyboard->is_stdin || !(real->c_lflag & ICANON) || !(real->c_lflag & ECHO))
        return false;
    return (keyboard->can_give_back && !keyboard->in_pipeline) || has_poller(keyboard);
}

/* EXTPROC is set only around input, because a program that copies its modes to a terminal of its own, as
 * script(1) does, would copy that too. */
static void set_extproc(struct keyboard *keyboard, bool extproc)
{
    struct termios modes;
    keyboard->extproc = extproc;
    if (tcgetattr(keyboard->slave, &modes) < 0 || extproc == ((modes.c_lflag & EXTPROC) != 0))
        return;
    modes.c_lflag ^= EXTPROC;
    tcsetattr(keyboard->slave, TCSANOW, &modes);
}

/* What is not echoed may be a password. */
static void keep_typed(struct keyboard *keyboard, const struct termios *real)
{
    size_t size = keyboard->forwarded_size;

    keyboard->kept_latest = keyboard->typed && real->c_lflag & ECHO && keyboard->typed->size < TYPED_LIMIT;
    if (!keyboard->kept_latest)
        return;
    buf_add(keyboard->typed, keyboard->forwarded, size);
    if (real->c_lflag & ICANON && (!size || keyboard->forwarded[size - 1] != '\n'))
        buf_char(keyboard->typed, CEOF);
}

static void forward_input(struct keyboard *keyboard, const struct termios *real)
{
    struct termios modes;
    ssize_t size = read(keyboard->real, keyboard->forwarded, sizeof(keyboard->forwarded) - 1);
    bool end_of_file = size == 0 && real->c_lflag & ICANON;
    if ((size <= 0 && !end_of_file) || tcgetattr(keyboard->slave, &modes) < 0)
        return;
    keyboard->forwarded_size = (size_t)size;
    keyboard->forwarded_at = host_now();
    keep_typed(keyboard, real);

    /*
     * EXTPROC is needed only with echo. Without it, a second pass through a line discipline changes nothing.
     */
    set_extproc(keyboard, size > 0 && modes.c_lflag & (ECHO | ECHONL));

    /* A line without a newline was ended by Ctrl-D, and an empty one is the end of the file. */
    bool ended_by_key = real->c_lflag & ICANON && (size == 0 || keyboard->forwarded[size - 1] != '\n');
    if (ended_by_key && !keyboard->extproc && modes.c_lflag & ICANON)
        keyboard->forwarded[size++] = (char)modes.c_cc[VEOF];
    fd_write(keyboard->master, keyboard->forwarded, (size_t)size);
}

void keyboard_forward(struct keyboard *keyboard, bool modes_changed)
{
    /* Polling also waits until the kernel has processed what we wrote. One read at a time keeps lines apart,
     * which the line discipline does not do under EXTPROC. */
    bool unread = is_readable(keyboard->slave);
    keyboard->input_waiting = is_readable(keyboard->real);

    struct termios real;
    if (keyboard->input_waiting && !unread && tcgetattr(keyboard->real, &real) == 0 &&
        command_wants_input(keyboard, &real, modes_changed))
        forward_input(keyboard, &real);
    else if (!keyboard_is_busy(keyboard))
        set_extproc(keyboard, false);
}

bool keyboard_is_busy(const struct keyboard *keyboard)
{
    return host_now() - keyboard->forwarded_at < BUSY_TIME;
}

/* Only what was really typed goes back, since the command can put anything into its own terminal's queue. */
void keyboard_give_back(struct keyboard *keyboard)
{
    int unread = 0;
    struct termios modes;
    if (!keyboard->can_give_back || !is_readable(keyboard->slave) ||
        ioctl(keyboard->slave, FIONREAD, &unread) < 0 || unread <= 0 ||
        (size_t)unread > keyboard->forwarded_size || tcgetattr(keyboard->real, &modes) < 0)
        return;

    if (keyboard->kept_latest)
        keyboard->typed->size -= (size_t)unread;

    /* The unread input must come before anything that has been typed since. So the real terminal's queue is
     * read out too, without ICANON in order to get an unfinished line, and all of it is injected again. */
    AUTO(buf) struct buf typed = {0};
    struct termios quiet = modes;
    buf_add(&typed, keyboard->forwarded + keyboard->forwarded_size - unread, (size_t)unread);
    quiet.c_lflag &= ~(tcflag_t)(ICANON | ECHO | ECHONL);
    tcsetattr(keyboard->real, TCSANOW, &quiet);
    if (is_readable(keyboard->real)) {
        ssize_t size = read(keyboard->real, buf_reserve(&typed, KEYBOARD_QUEUE_SIZE), KEYBOARD_QUEUE_SIZE);
        typed.size += (size_t)MAX(size, 0);
    }

    quiet.c_lflag |= modes.c_lflag & ICANON;
    tcsetattr(keyboard->real, TCSANOW, &quiet);
    for (size_t i = 0; i < typed.size; i++)
        ioctl(keyboard->real, TIOCSTI, &typed.data[i]);
    tcsetattr(keyboard->real, TCSANOW, &modes);
}
