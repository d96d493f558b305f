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

#define BUSY_TIME (50 * MILLISECOND)
#define SEARCH_INTERVAL (100 * MILLISECOND)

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
    /* Before Linux 6.2 there is no such setting, and it is always allowed. */
    AUTO(buf) struct buf setting = {0};
    file_read("/proc/sys/dev/tty/legacy_tiocsti", KIB, &setting);
    bool is_controlling = tcgetpgrp(real) >= 0;

    *keyboard = (struct keyboard){
        .real = real,
        .master = master,
        .slave = slave,
        .is_stdin = is_stdin,
        .can_give_back = is_controlling && (geteuid() == 0 || *buf_text(&setting) != '0'),
        .shared = is_pipe(STDOUT_FILENO),
    };
}

/* A blocked reader holds the line discipline's read lock, which even an empty read needs. */
bool keyboard_has_reader(const struct keyboard *keyboard)
{
    char unused;
    return read(keyboard->slave, &unused, 0) < 0 && errno == EAGAIN;
}

/* Whether a process of the command sleeps in poll, select or epoll, and so might be waiting for its input. */
static bool has_poller(struct keyboard *keyboard)
{
    if (host_now() < keyboard->next_search)
        return false;

    AUTO(pids) pids tree = {0};
    processes_below(getpid(), NULL, &tree);
    vec_each(pid, &tree) {
        AUTO(pids) pids threads = {0};
        AUTO_FREE char *tasks = xprintf("/proc/%d/task", *pid);
        processes_list(tasks, &threads);
        vec_each(tid, &threads) {
            AUTO(buf) struct buf function = {0};
            process_read(*tid, "wchan", &function);
            if (strstr(buf_text(&function), "poll") || strstr(function.data, "select"))
                return true;
        }
    }
    keyboard->next_search = host_now() + SEARCH_INTERVAL;
    return false;
}

static bool is_wanted(struct keyboard *keyboard, const struct termios *real, bool modes_changed)
{
    if (modes_changed || keyboard_has_reader(keyboard))
        return true;

    /* With other modes than the usual ones, a pager or a password prompt outside the command has asked. */
    if (!keyboard->is_stdin || !(real->c_lflag & ICANON) || !(real->c_lflag & ECHO))
        return false;
    return (keyboard->can_give_back && !keyboard->shared) || has_poller(keyboard);
}

/* EXTPROC is set only around input, because a program that copies its modes to a terminal of its own, as
 * script(1) does, would copy that too. */
static void set_external(struct keyboard *keyboard, bool external)
{
    struct termios modes;
    keyboard->external = external;
    if (tcgetattr(keyboard->slave, &modes) < 0 || external == ((modes.c_lflag & EXTPROC) != 0))
        return;
    modes.c_lflag ^= EXTPROC;
    tcsetattr(keyboard->slave, TCSANOW, &modes);
}

static void pass_on(struct keyboard *keyboard, const struct termios *real)
{
    struct termios modes;
    ssize_t size = read(keyboard->real, keyboard->passed, sizeof(keyboard->passed) - 1);
    if (size < 0 || (size == 0 && !(real->c_lflag & ICANON)) || tcgetattr(keyboard->slave, &modes) < 0)
        return;
    keyboard->passed_size = (size_t)size;
    keyboard->passed_at = host_now();

    /* Without echo, the second pass through a line discipline changes nothing. */
    set_external(keyboard, size > 0 && modes.c_lflag & (ECHO | ECHONL));

    /* A line without a newline was ended by Ctrl-D, and an empty one is the end of the file. */
    bool ended_by_key = real->c_lflag & ICANON && (size == 0 || keyboard->passed[size - 1] != '\n');
    if (ended_by_key && !keyboard->external && modes.c_lflag & ICANON)
        keyboard->passed[size++] = (char)modes.c_cc[VEOF];
    fd_write(keyboard->master, keyboard->passed, (size_t)size);
}

void keyboard_attend(struct keyboard *keyboard, bool modes_changed)
{
    /* Polling also waits until the kernel has processed what we wrote. One read at a time keeps lines apart,
     * which the line discipline does not do under EXTPROC. */
    bool unread = is_readable(keyboard->slave);
    struct termios real;
    keyboard->waiting = is_readable(keyboard->real);
    if (keyboard->waiting && !unread && tcgetattr(keyboard->real, &real) == 0 &&
        is_wanted(keyboard, &real, modes_changed))
        pass_on(keyboard, &real);
    else if (!keyboard_is_busy(keyboard))
        set_external(keyboard, false);
}

bool keyboard_is_busy(const struct keyboard *keyboard)
{
    return host_now() - keyboard->passed_at < BUSY_TIME;
}

/* Only what was really typed goes back, since the command can put anything into its own terminal's queue. */
void keyboard_give_back(struct keyboard *keyboard)
{
    int unread = 0;
    struct termios modes;
    if (!keyboard->can_give_back || !is_readable(keyboard->slave) ||
        ioctl(keyboard->slave, FIONREAD, &unread) < 0 || unread <= 0 ||
        (size_t)unread > keyboard->passed_size || tcgetattr(keyboard->real, &modes) < 0)
        return;

    /* It must come before what has been typed since, so that is taken out too, with any unfinished line. */
    AUTO(buf) struct buf typed = {0};
    struct termios quiet = modes;
    buf_add(&typed, keyboard->passed + keyboard->passed_size - unread, (size_t)unread);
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
