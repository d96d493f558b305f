/* Keeps the real terminal and the command's pseudo-terminal in step. terminal.h explains the design. */
#include "collect/session/terminal.h"

#include <fcntl.h>
#include <poll.h>
#include <signal.h>
#include <stdatomic.h>
#include <sys/ioctl.h>
#include <sys/sysmacros.h>
#include <termios.h>
#include <unistd.h>

#include "base/error.h"
#include "base/file.h"
#include "base/host.h"
#include "base/rights.h"
#include "base/units.h"
#include "collect/session/keyboard.h"

/* Nothing tells us when the command changes its modes, or has read its input, so we poll. */
#define TICK_MS 20
#define TYPING_TICK_MS 1
#define OPEN_FLAGS (O_RDWR | O_NOCTTY | O_CLOEXEC)

struct terminal {
    int real, master;
    int slave;       /* for the command; closed once it has started */
    int own_slave;   /* a non-blocking descriptor of the slave side that only we have */
    unsigned device; /* of the real terminal, as TIOCGDEV gives it */
    pids inherited;  /* see terminal_inherited_fds() */
    struct keyboard keyboard;

    pid_t command, group;
    const struct cgroup *cgroup_to_freeze;
    pid_t former_group; /* the process group that follow_job_control() took us out of; or 0 */
    bool foreground, hung_up;
    bool pending_cr; /* terminal_read() has held back a carriage return */

    struct termios original; /* of the real terminal, when we last came to the foreground */
    struct termios baseline; /* of the pseudo-terminal, before the command changed anything */
    struct termios mirrored; /* the pseudo-terminal's modes as last copied to the real terminal */
    struct winsize size;

    atomic_int stop_signal; /* the signal that stopped the command; or 0 */
    atomic_bool suspending; /* Ctrl-Z was passed on */
};

static bool same_modes(const struct termios *a, const struct termios *b)
{
    return a->c_iflag == b->c_iflag && a->c_oflag == b->c_oflag && a->c_lflag == b->c_lflag &&
           memcmp(a->c_cc, b->c_cc, sizeof(a->c_cc)) == 0;
}

static struct termios command_modes(const struct terminal *terminal)
{
    struct termios modes = terminal->mirrored;
    tcgetattr(terminal->own_slave, &modes);
    modes.c_lflag &= ~(tcflag_t)EXTPROC;
    return modes;
}

/* tcgetpgrp() fails on a terminal that is not our controlling one. Job control does not apply there. */
static bool is_foreground(const struct terminal *terminal)
{
    pid_t group = tcgetpgrp(terminal->real);
    return group < 0 || group == getpgrp();
}

static int open_real(void)
{
    WITH_RIGHTS(RIGHTS_INVOKER);
    int fd = open("/dev/tty", OPEN_FLAGS | O_NONBLOCK);

    /* setsid and `su -c` leave a terminal on the standard streams that is nobody's controlling one. */
    for (int standard = STDERR_FILENO; fd < 0 && standard >= STDOUT_FILENO; standard--) {
        if (!isatty(standard))
            continue;
        fd = fd_reopen(standard, OPEN_FLAGS | O_NONBLOCK);
        if (fd < 0)
            fd = fcntl(standard, F_DUPFD_CLOEXEC, 0);
    }
    return fd;
}

static int open_pair(struct terminal *terminal, uid_t owner)
{
    terminal->master = posix_openpt(OPEN_FLAGS | O_NONBLOCK);
    if (terminal->master < 0 || unlockpt(terminal->master) < 0 ||
        ioctl(terminal->master, TIOCPKT, &(int){1}) < 0)
        return -1;

    terminal->slave = ioctl(terminal->master, TIOCGPTPEER, OPEN_FLAGS);
    if (terminal->slave < 0)
        return -1;

    /* A descriptor from TIOCGPTPEER does not get O_NONBLOCK from its flags. */
    terminal->own_slave = ioctl(terminal->master, TIOCGPTPEER, OPEN_FLAGS);
    if (terminal->own_slave < 0 || fcntl(terminal->own_slave, F_SETFL, O_NONBLOCK) < 0)
        return -1;

    /* Pagers open the terminal again by its name, so the command's user must own it. */
    return owner == geteuid() ? 0 : fchown(terminal->slave, owner, (gid_t)-1);
}

static void copy_size(struct terminal *terminal)
{
    struct winsize size;
    if (ioctl(terminal->real, TIOCGWINSZ, &size) < 0 || memcmp(&size, &terminal->size, sizeof(size)) == 0)
        return;
    terminal->size = size;
    ioctl(terminal->own_slave, TIOCSWINSZ, &size);
}

static void copy_original_modes(struct terminal *terminal)
{
    struct termios modes = terminal->original;
    modes.c_lflag &= ~(tcflag_t)EXTPROC;
    tcsetattr(terminal->own_slave, TCSANOW, &modes);
    terminal->baseline = command_modes(terminal);
    terminal->mirrored = terminal->baseline;
}

static void find_inherited(struct terminal *terminal)
{
    AUTO(pids) pids fds = {0};
    processes_list("/proc/self/fd", &fds);
    vec_each(fd, &fds)
        if (fcntl(*fd, F_GETFD) == 0 && terminal_is_real_fd(terminal, *fd))
            vec_push(&terminal->inherited, *fd);
}

int terminal_open(uid_t owner, struct buf *typed, struct terminal **opened)
{
    AUTO_CLOSE int real = open_real();
    struct termios modes;
    *opened = NULL;
    if (real < 0 || tcgetattr(real, &modes) < 0)
        return 0;

    struct terminal *terminal = NEW(struct terminal);
    *terminal = (struct terminal){
        .real = fd_take(&real),
        .master = -1,
        .slave = -1,
        .own_slave = -1,
        .original = modes,
    };
    ioctl(terminal->real, TIOCGDEV, &terminal->device);
    if (open_pair(terminal, owner) < 0) {
        error_set(errno, "cannot make a pseudo-terminal for the command");
        int master = terminal_free(terminal);
        fd_cleanup(&master);
        return -1;
    }

    terminal->foreground = is_foreground(terminal);
    copy_original_modes(terminal);
    copy_size(terminal);
    find_inherited(terminal);
    keyboard_init(&terminal->keyboard, terminal->real, terminal->master, terminal->own_slave,
                  terminal_is_real_fd(terminal, STDIN_FILENO));
    terminal->keyboard.typed = typed;
    *opened = terminal;
    return 0;
}

bool terminal_is_real_fd(const struct terminal *terminal, int fd)
{
    unsigned device;
    int number;
    /* The master side of a pseudo-terminal gives the same device, and only it has TIOCGPTN. */
    return isatty(fd) && ioctl(fd, TIOCGDEV, &device) == 0 && device == terminal->device &&
           ioctl(fd, TIOCGPTN, &number) < 0;
}

bool terminal_is_real_path(const struct terminal *terminal, const char *path)
{
    struct stat status;
    return stat(path, &status) == 0 && S_ISCHR(status.st_mode) && status.st_rdev == terminal->device;
}

int terminal_command_fd(const struct terminal *terminal)
{
    return terminal->slave;
}

const pids *terminal_inherited_fds(const struct terminal *terminal)
{
    return &terminal->inherited;
}

void terminal_begin(struct terminal *terminal, pid_t command, pid_t group,
                    const struct cgroup *cgroup_to_freeze)
{
    terminal->command = command;
    terminal->group = group;
    terminal->cgroup_to_freeze = cgroup_to_freeze;
    fd_cleanup(&terminal->slave);
}

int terminal_output_fd(const struct terminal *terminal)
{
    return terminal->hung_up ? -1 : terminal->master;
}

int terminal_input_fd(const struct terminal *terminal)
{
    return terminal->hung_up || !terminal->foreground || terminal->keyboard.input_waiting ? -1
                                                                                          : terminal->real;
}

int terminal_timeout_ms(const struct terminal *terminal)
{
    return keyboard_is_busy(&terminal->keyboard) ? TYPING_TICK_MS : TICK_MS;
}

/* Closing the master side hangs up the slave side. /dev/null takes over the descriptor's number, because
 * another thread may be using it. */
static void hang_up(struct terminal *terminal)
{
    AUTO_CLOSE int null = open("/dev/null", O_RDONLY | O_CLOEXEC);
    dup3(null, terminal->master, O_CLOEXEC);
    terminal->hung_up = true;
}

/* The pseudo-terminal has put a carriage return before each newline, as the real one will again. */
static size_t drop_added_returns(char *data, size_t size)
{
    size_t kept = 0;
    for (size_t i = 0; i < size; i++) {
        bool added = data[i] == '\r' && i + 1 < size && data[i + 1] == '\n';
        if (!added)
            data[kept++] = data[i];
    }
    return kept;
}

size_t terminal_read(struct terminal *terminal, char *data, size_t size)
{
    char packet[4 * KIB];
    size_t total = 0;
    if (terminal->pending_cr)
        data[total++] = '\r';

    while (total + sizeof(packet) <= size) {
        ssize_t count = read(terminal->master, packet, sizeof(packet));
        if (count <= 0)
            break;

        /* In packet mode (TIOCPKT) each read begins with a status byte. */
        if (packet[0] & TIOCPKT_FLUSHREAD && terminal->foreground)
            tcflush(terminal->real, TCIFLUSH);
        memcpy(data + total, packet + 1, (size_t)count - 1);
        total += (size_t)count - 1;
    }

    /* With the buffer full, the newline of a CR LF pair may be in the next read. */
    terminal->pending_cr = total + sizeof(packet) > size && data[total - 1] == '\r';
    if (terminal->pending_cr)
        total--;

    tcflag_t output = command_modes(terminal).c_oflag;
    return output & OPOST && output & ONLCR ? drop_added_returns(data, total) : total;
}

/* If the command is a shell with job control, it would have taken the real terminal from our process group,
 * so that Ctrl-C and Ctrl-Z for its jobs reach nobody else. So once it changes the pseudo-terminal's
 * foreground group, we move to a process group of our own and make that the real terminal's foreground group.
 */
static void follow_job_control(struct terminal *terminal)
{
    pid_t ours = getpgrp(), inner = tcgetpgrp(terminal->master);
    if (inner <= 0 || inner == terminal->group || ours == getpid() || tcgetpgrp(terminal->real) != ours)
        return;
    if (setpgid(0, 0) == 0) {
        terminal->former_group = ours;
        tcsetpgrp(terminal->real, getpid());
    }
}

static void mirror_modes(struct terminal *terminal)
{
    bool was_foreground = terminal->foreground;
    terminal->foreground = is_foreground(terminal);
    if (!terminal->foreground)
        return;

    /* In the background we saw the modes of the shell's prompt, not those that it gives to its jobs. */
    struct termios modes = command_modes(terminal);
    if (!was_foreground) {
        tcgetattr(terminal->real, &terminal->original);
        if (same_modes(&modes, &terminal->baseline))
            copy_original_modes(terminal);
        terminal->mirrored = terminal->baseline;
        modes = command_modes(terminal);
    }

    follow_job_control(terminal);
    if (same_modes(&modes, &terminal->mirrored))
        return;
    terminal->mirrored = modes;
    modes.c_cflag = terminal->original.c_cflag;
    modes.c_lflag |= terminal->original.c_lflag & EXTPROC;
    tcsetattr(terminal->real, TCSANOW, &modes);
}

void terminal_show(struct terminal *terminal, struct bytes output)
{
    /* A prompt must not appear before the modes in which it is to be answered. */
    mirror_modes(terminal);
    if (fd_write(terminal->real, output.data, output.size) < 0)
        hang_up(terminal);
}

void terminal_update(struct terminal *terminal)
{
    if (terminal->hung_up)
        return;

    /* With no events requested, poll() reports only a hang-up or an error. */
    if (poll(&(struct pollfd){.fd = terminal->real}, 1, 0) > 0) {
        hang_up(terminal);
        return;
    }

    mirror_modes(terminal);
    struct termios modes = command_modes(terminal);
    bool changed = !same_modes(&modes, &terminal->baseline);
    if (terminal->foreground) {
        copy_size(terminal);
        keyboard_forward(&terminal->keyboard, changed);
    } else if (keyboard_has_reader(&terminal->keyboard)) {
        kill(-terminal->group, SIGTTIN);
    } else if (!same_modes(&modes, &terminal->mirrored)) {
        kill(-terminal->group, SIGTTOU);
    }
}

void terminal_signal(struct terminal *terminal, int signal)
{
    if (signal == SIGTSTP)
        terminal->suspending = true;
    if (ioctl(terminal->master, TIOCSIG, signal) < 0)
        kill(-terminal->group, signal);
}

void terminal_note_stop(struct terminal *terminal, int signal)
{
    terminal->stop_signal = signal;
}

/* SIGSTOP counts only in two cases: some programs answer Ctrl-Z with it, and a shell's `suspend` uses it. Any
 * other SIGSTOP is from a debugger or the like, which will continue the command without telling us. */
bool terminal_must_stop(const struct terminal *terminal)
{
    if (terminal->stop_signal != SIGSTOP)
        return terminal->stop_signal != 0;
    return terminal->suspending || tcgetpgrp(terminal->master) != terminal->group;
}

/* Undoes mirror_modes() and follow_job_control(). */
static void restore_real(struct terminal *terminal)
{
    bool foreground = is_foreground(terminal);
    if (foreground && !same_modes(&terminal->mirrored, &terminal->baseline))
        tcsetattr(terminal->real, TCSANOW, &terminal->original);
    terminal->mirrored = terminal->baseline;

    if (terminal->former_group && setpgid(0, terminal->former_group) == 0 && foreground)
        tcsetpgrp(terminal->real, terminal->former_group);
    terminal->former_group = 0;
}

/* The signal is blocked in every thread, so it acts on us once, here. The kernel discards it if no shell
 * could continue our process group. */
static void stop_own_group(int signal)
{
    sigset_t set;
    sigemptyset(&set);
    sigaddset(&set, signal);
    raise(signal);
    kill(0, signal);
    pthread_sigmask(SIG_UNBLOCK, &set, NULL);
    pthread_sigmask(SIG_BLOCK, &set, NULL);
}

void terminal_stop(struct terminal *terminal)
{
    int signal = atomic_exchange(&terminal->stop_signal, 0);
    terminal->suspending = false;
    restore_real(terminal);

    if (terminal->cgroup_to_freeze)
        cgroup_freeze(terminal->cgroup_to_freeze, true);
    stop_own_group(signal == SIGTTIN || signal == SIGTTOU ? signal : SIGTSTP);
    if (terminal->cgroup_to_freeze)
        cgroup_freeze(terminal->cgroup_to_freeze, false);

    terminal->foreground = false;
    mirror_modes(terminal);
    copy_size(terminal);

    pid_t group = getpgid(terminal->command);
    kill(-terminal->group, SIGCONT);
    if (group > 0 && group != terminal->group)
        kill(-group, SIGCONT);
}

int terminal_free(struct terminal *terminal)
{
    if (!terminal)
        return -1;
    if (terminal->command && !terminal->hung_up) {
        restore_real(terminal);
        if (is_foreground(terminal))
            keyboard_give_back(&terminal->keyboard);
    }

    int master = terminal->master;
    fd_cleanup(&terminal->real);
    fd_cleanup(&terminal->slave);
    fd_cleanup(&terminal->own_slave);
    pids_cleanup(&terminal->inherited);
    free(terminal);
    return master;
}
