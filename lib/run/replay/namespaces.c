/* Each of the two dies with its parent, and when init dies the kernel kills all that is left in the sandbox.
 */
#include "run/replay/namespaces.h"

#include <fcntl.h>
#include <grp.h>
#include <net/if.h>
#include <sched.h>
#include <sys/auxv.h>
#include <sys/prctl.h>
#include <sys/sendfile.h>
#include <sys/signalfd.h>
#include <sys/socket.h>
#include <sys/wait.h>
#include <unistd.h>

#include "base/error.h"
#include "base/file.h"
#include "run/jail/confine.h"
#include "run/jail/mount_list.h"
#include "run/jail/network.h"
#include "run/replay/recorder.h"
#include "run/replay/root.h"

#define NAMESPACES \
    (CLONE_NEWUSER | CLONE_NEWNS | CLONE_NEWPID | CLONE_NEWNET | CLONE_NEWIPC | CLONE_NEWUTS | \
     CLONE_NEWCGROUP)
/* The kernel's RESERVED_PIDS, and its smallest usual pid_max. */
#define FIRST_SPARE_PID 300
#define SPARE_PID_LIMIT 32768

/*
 * Passes on signals until the child has ended, or the supervisor's end of `channel` is closed.
 * PR_SET_PDEATHSIG does not do for that: the signal needs the rights of the dying process, which under sudo
 * are the caller's.
 */
static _Noreturn void wait_and_exit(const struct sandbox *sandbox, pid_t child, int channel)
{
    int signals = signalfd(-1, &sandbox->forwarded, SFD_CLOEXEC | SFD_NONBLOCK);
    struct pollfd fds[] = {{.fd = channel}, {.fd = signals, .events = POLLIN}};

    for (;;) {
        struct signalfd_siginfo info;

        if (signals < 0 || (poll(fds, LENGTH(fds), -1) > 0 && fds[0].revents))
            _exit(1);
        if (read(signals, &info, sizeof(info)) > 0 && info.ssi_signo != SIGCHLD)
            kill(child, (int)info.ssi_signo);
        for (pid_t pid; (pid = waitpid(-1, NULL, WNOHANG | __WALL)) > 0;)
            if (pid == child)
                _exit(0);
    }
}

/* The jail's /proc is read-only, so this file comes from another that is never attached. */
static int open_last_pid(void)
{
    AUTO(mount_list) mount_list proc = {0};

    if (mounts_add_file_system(&proc, "/proc", "proc", NOSUID_NODEV | MOUNT_ATTR_NOEXEC,
                               (const char *[]){NULL}) < 0)
        return -1;
    return openat(proc.at[0].fd, "sys/kernel/ns_last_pid", O_RDWR | O_CLOEXEC);
}

/* Returns the start of the longest range of ids that the recording did not use. */
static pid_t first_spare_pid(const struct pack *pack)
{
    AUTO_FREE bool *used = xcalloc(SPARE_PID_LIMIT, sizeof(*used));
    pid_t best = FIRST_SPARE_PID, best_length = 0, start = FIRST_SPARE_PID;

    vec_each(thread, &pack->threads)
        if ((*thread)->tid < SPARE_PID_LIMIT)
            used[(*thread)->tid] = true;

    for (pid_t pid = FIRST_SPARE_PID; pid < SPARE_PID_LIMIT; pid++) {
        if (used[pid]) {
            start = pid + 1;
        } else if (pid - start > best_length) {
            best = start;
            best_length = pid - start;
        }
    }
    return best;
}

/* Returns the slave side of a new terminal, which becomes our controlling one. */
static int open_terminal(const struct sandbox *sandbox)
{
    struct sandbox_message message = {.kind = SANDBOX_TERMINAL};
    AUTO_CLOSE int master = posix_openpt(O_RDWR | O_NOCTTY | O_CLOEXEC);
    AUTO_CLOSE int slave =
        master < 0 || unlockpt(master) < 0 ? -1 : ioctl(master, TIOCGPTPEER, O_RDWR | O_NOCTTY | O_CLOEXEC);

    if (slave < 0 || ioctl(slave, TIOCSCTTY, 0) < 0 || ioctl(slave, TIOCSWINSZ, &sandbox->layout.size) < 0 ||
        fd_send(sandbox->channel, master, &message, sizeof(message)) < 0)
        return fail_errno("cannot make a pseudo-terminal");
    return fd_take(&slave);
}

/* The copy has no name, as the document of a shell has none. */
static int open_input_file(const struct pack *pack)
{
    AUTO_CLOSE int copy = open("/dev", O_TMPFILE | O_WRONLY | O_CLOEXEC, S_IRUSR | S_IWUSR);
    ssize_t count = copy;

    for (off_t offset = 0; pack->input >= 0 && count > 0;)
        count = sendfile(copy, pack->input, &offset, INT32_MAX);

    AUTO_CLOSE int fd = count < 0 ? -1 : fd_reopen(copy, O_RDONLY | O_CLOEXEC);
    if (fd < 0 || lseek(fd, (off_t)pack->start->pack.input_offset, SEEK_SET) < 0)
        return fail_errno("cannot make the file for standard input");
    return fd_take(&fd);
}

static int connect_streams(struct sandbox *sandbox)
{
    const struct stream_layout *layout = &sandbox->layout;
    AUTO_CLOSE int terminal = layout->has_terminal ? open_terminal(sandbox) : -1;
    if (layout->has_terminal && terminal < 0)
        return -1;

    if (layout->input == FILE_KIND_FILE)
        sandbox->streams[STDIN_FILENO] = open_input_file(sandbox->plan->pack);
    else if (sandbox->streams[STDIN_FILENO] < 0)
        sandbox->streams[STDIN_FILENO] = open("/dev/null", O_RDONLY | O_CLOEXEC);
    if (layout->input == FILE_KIND_FILE && sandbox->streams[STDIN_FILENO] < 0)
        return -1;

    for (int fd = STDIN_FILENO; fd <= STDERR_FILENO; fd++) {
        int source = sandbox->streams[fd] < 0 && fd == STDERR_FILENO ? STDOUT_FILENO : sandbox->streams[fd];

        if (dup2(layout->terminals >> fd & 1 ? terminal : source, fd) < 0)
            return fail_errno("cannot set up the standard streams");
        fd_cleanup(&sandbox->streams[fd]);
    }

    /* A terminal that nobody has open hangs up, so init keeps it. */
    fd_take(&terminal);
    return 0;
}

static int build(struct sandbox *sandbox, struct pid_steering *steering)
{
    struct pack *pack = sandbox->plan->pack;
    AUTO(supervisor_fds) struct supervisor_fds network = {.seccomp_listener = -1, .sock_diag = -1};
    const char *host = pack->start->pack.host;

    steering->last_pid = open_last_pid();
    if (sethostname(host, MIN(strlen(host), HOST_NAME_MAX)) < 0)
        return fail_errno("cannot set the host name");
    if (network_prepare(&(struct grants){0}, &network) < 0 || root_enter(sandbox->plan) < 0 ||
        connect_streams(sandbox) < 0)
        return -1;

    fd_cleanup(&pack->contents);
    fd_cleanup(&pack->input);
    return 0;
}

static _Noreturn void init_run_replay(struct sandbox *sandbox)
{
    const struct pack *pack = sandbox->plan->pack;
    struct pid_steering steering = {0};

    prctl(PR_SET_PDEATHSIG, SIGKILL);
    setsid();
    if (build(sandbox, &steering) < 0)
        sandbox_fail(sandbox);

    /* If the supervisor died before the signal was asked for, this finds its end of the socket closed. */
    struct sandbox_message built = {.kind = SANDBOX_BUILT};
    if (send(sandbox->channel, &built, sizeof(built), MSG_NOSIGNAL) < 0)
        _exit(1);

    /* Our own tasks keep out of the way of the recorded ids. The recorder is the command's parent. */
    pid_steering_begin(&steering, first_spare_pid(pack));
    pid_steering_begin(&steering, (pid_t)pack->process->pack_process.ppid);
    pid_t recorder = fork();
    if (recorder == 0) {
        pid_steering_end(&steering);
        recorder_run(sandbox, steering);
    }
    if (recorder < 0) {
        error_set(errno, "cannot start the recorder");
        sandbox_fail(sandbox);
    }
    wait_and_exit(sandbox, recorder, sandbox->channel);
}

static int enter_namespaces(const struct sandbox *sandbox)
{
    const struct pack_fields *start = &sandbox->plan->pack->start->pack;
    char answer;

    if (sandbox->leaves_groups && setgroups(0, NULL) < 0 && errno != EPERM)
        return fail_errno("cannot give up root's groups");
    if (unshare(NAMESPACES) < 0)
        return fail_errno(
            "cannot make namespaces (see user.max_user_namespaces, and any AppArmor or container policy)");

    /* The files in /proc of a process that is not dumpable belong to root, and the supervisor must write two.
     */
    prctl(PR_SET_DUMPABLE, 1);
    sandbox_tell(sandbox, SANDBOX_UNSHARED, "");
    if (recv(sandbox->channel, &answer, sizeof(answer), 0) != sizeof(answer))
        _exit(1);

    gid_t gid = (gid_t)start->gid;
    uid_t uid = (uid_t)start->uid;
    if (setresgid(gid, gid, gid) < 0 || setresuid(uid, uid, uid) < 0)
        return fail_errno("this kernel restricts user namespaces");
    prctl(PR_SET_DUMPABLE, 0);
    return 0;
}

/* Nothing inside is to have a descriptor of ours that it was not meant to, and least of all our terminal. */
static void keep_only_sandbox_fds(struct sandbox *sandbox)
{
    struct pack *pack = sandbox->plan->pack;
    int *kept[] = {&sandbox->channel,    &sandbox->events,     &sandbox->setup.index, &sandbox->setup.blobs,
                   &sandbox->streams[0], &sandbox->streams[1], &sandbox->streams[2],  &pack->contents,
                   &pack->input,         &sandbox->debugger};

    fds_keep_only(kept, LENGTH(kept));
    for (int fd = STDIN_FILENO; fd <= STDERR_FILENO; fd++)
        dup2(sandbox->channel, fd);
}

/*
 * Anyone may read init's /proc/1/cmdline, and our arguments name the host's files. The environment goes with
 * them. The kernel has put both between argv[0] and the name of the program's file.
 */
static void erase_arguments(void)
{
    char *start = program_invocation_name + strlen(program_invocation_name);
    uintptr_t end = getauxval(AT_EXECFN);

    if (end > (uintptr_t)start)
        memset(start, 0, end - (uintptr_t)start);
}

void keeper_run(struct sandbox *sandbox)
{
    keep_only_sandbox_fds(sandbox);
    erase_arguments();
    confine_cores();
    setsid();
    if (enter_namespaces(sandbox) < 0)
        sandbox_fail(sandbox);
    prctl(PR_SET_PDEATHSIG, SIGKILL);

    pid_t init = fork();
    if (init == 0)
        init_run_replay(sandbox);
    if (init < 0) {
        error_set(errno, "cannot start the replay");
        sandbox_fail(sandbox);
    }

    /* Descriptor 0 is a copy of the channel. */
    closefrom(STDOUT_FILENO);
    wait_and_exit(sandbox, init, STDIN_FILENO);
}
