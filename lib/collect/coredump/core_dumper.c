/* The collector for --core: a helper process that traces the command and dumps each process that crashes. */
#include "collect/coredump/core_dumper.h"

#include <fcntl.h>
#include <sys/mman.h>
#include <sys/ptrace.h>
#include <sys/socket.h>
#include <sys/wait.h>
#include <unistd.h>

#include "base/error.h"
#include "base/file.h"
#include "base/host.h"
#include "base/rights.h"
#include "base/units.h"
#include "collect/coredump/dump.h"
#include "sys/helper.h"

/* A thread that has ended, or is stuck in the kernel, never stops. Each gets 100 ms. */
#define STOP_POLL_MICROSECONDS 500
#define STOP_POLL_LIMIT 200
/* The helper closes the descriptors below this number that it does not need. */
#define CLOSED_FD_LIMIT 1024

struct core_dumper {
    struct collector collector;
    int helper; /* a pidfd */
};

int cores_init(struct cores *cores)
{
    void *shared =
        mmap(NULL, CORE_LIMIT * sizeof(pid_t), PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0);
    if (shared == MAP_FAILED)
        return fail_errno("cannot prepare for cores");
    cores->pids = shared;

    int result = 0;
    for (size_t i = 0; i < CORE_LIMIT; i++) {
        cores->fds[i] = file_large_scratch();
        if (cores->fds[i] < 0)
            result = -1;
    }
    return result;
}

void cores_cleanup(struct cores *cores)
{
    if (!cores->pids)
        return;

    for (size_t i = 0; i < CORE_LIMIT; i++)
        fd_cleanup(&cores->fds[i]);
    munmap(cores->pids, CORE_LIMIT * sizeof(pid_t));
}

/* The memory of a set-user-id program, or of one that has made itself undumpable, is not the invoker's to
 * see. */
static bool may_read_memory(pid_t tid, enum rights rights)
{
    WITH_RIGHTS(rights);
    AUTO_FREE char *path = xprintf("/proc/%d/mem", tid);
    AUTO_CLOSE int memory = open(path, O_RDONLY | O_CLOEXEC);
    return memory >= 0;
}

/* Stops the other threads of tid's process and appends them to `stopped`. */
static void stop_other_threads(pid_t tid, pids *stopped)
{
    AUTO(pids) pids threads = {0};
    process_threads(tid, &threads);

    vec_each(other, &threads) {
        if (*other == tid || ptrace(PTRACE_INTERRUPT, *other, 0, 0) < 0)
            continue;
        for (int polls = 0; polls < STOP_POLL_LIMIT && waitpid(*other, NULL, __WALL | WNOHANG) == 0; polls++)
            usleep(STOP_POLL_MICROSECONDS);
        vec_push(stopped, *other);
    }
}

/* The other threads are left stopped, because the signal is about to kill them. */
static void take_core(const struct cores *cores, pid_t tid, enum rights rights)
{
    size_t slot = 0;
    while (slot < CORE_LIMIT && cores->pids[slot])
        slot++;

    pid_t pid = process_of_thread(tid);
    siginfo_t signal;
    if (slot == CORE_LIMIT || !may_read_memory(tid, rights) || ptrace(PTRACE_GETSIGINFO, tid, 0, &signal) < 0)
        return;

    AUTO(pids) pids stopped = {0};
    vec_push(&stopped, tid);
    stop_other_threads(tid, &stopped);
    if (core_dump(pid, &stopped, &signal, cores->fds[slot]) == 0)
        cores->pids[slot] = pid;
}

struct tracer_arguments {
    const struct cores *cores;
    pid_t command;
    int result_fd; /* gets the errno of PTRACE_SEIZE, or 0 */
    enum rights rights;
};

static void close_other_fds(const struct cores *cores)
{
    for (int fd = 0; fd < CLOSED_FD_LIMIT; fd++) {
        bool needed = false;
        for (size_t i = 0; i < CORE_LIMIT; i++)
            needed |= cores->fds[i] == fd;
        if (!needed)
            close(fd);
    }
}

static void on_ptrace_stop(const struct tracer_arguments *arguments, pid_t tid, int status)
{
    int signal = WSTOPSIG(status);
    int ptrace_event = status >> 16;

    if (!ptrace_event) {
        /* A signal-delivery-stop: the signal is passed on, after the core has been taken. */
        if (signal_is_crash((uint64_t)signal) && thread_has_default_action(tid, signal))
            take_core(arguments->cores, tid, arguments->rights);
        ptrace(PTRACE_CONT, tid, 0, (long)signal);
    } else if (ptrace_event == PTRACE_EVENT_STOP && signal != SIGTRAP) {
        /* A group-stop: the thread stays stopped until it gets SIGCONT. */
        ptrace(PTRACE_LISTEN, tid, 0, 0L);
    } else {
        ptrace(PTRACE_CONT, tid, 0, 0L);
    }
}

/* The main function of the helper process. */
static void trace(void *context)
{
    const struct tracer_arguments *arguments = context;
    long options = PTRACE_O_TRACEFORK | PTRACE_O_TRACEVFORK | PTRACE_O_TRACECLONE;
    int error = ptrace(PTRACE_SEIZE, arguments->command, 0, options) < 0 ? errno : 0;
    send(arguments->result_fd, &error, sizeof(error), MSG_NOSIGNAL);
    close_other_fds(arguments->cores);

    int status;
    for (pid_t tid; (tid = waitpid(-1, &status, __WALL)) > 0;)
        if (WIFSTOPPED(status))
            on_ptrace_stop(arguments, tid, status);
}

static int64_t drain(struct collector *collector)
{
    return host_now();
}

/* Killing the helper detaches it from any process that is still running. */
static void finish(struct collector *collector)
{
    helper_signal(CONTAINER_OF(collector, struct core_dumper, collector)->helper, SIGKILL);
}

static void release(struct collector *collector)
{
    struct core_dumper *dumper = CONTAINER_OF(collector, struct core_dumper, collector);
    finish(collector);
    fd_cleanup(&dumper->helper);
    free(dumper);
}

static struct collector *start(const struct scope *scope, struct timeline *timeline, const void *cores)
{
    int channel[2];
    if (socketpair(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC, 0, channel) < 0) {
        error_set(errno, "cannot trace the command for --core");
        return NULL;
    }

    struct tracer_arguments arguments = {
        .cores = cores,
        .command = scope->pid,
        .result_fd = channel[1],
        .rights = scope->other_users ? RIGHTS_ROOT : RIGHTS_INVOKER,
    };
    AUTO_CLOSE int helper = helper_start(trace, &arguments);
    close(channel[1]);

    int error = ECHILD;
    recv(channel[0], &error, sizeof(error), 0);
    close(channel[0]);
    if (error) {
        error_set(error, "cannot trace the command for --core, which needs the eBPF backend");
        return NULL;
    }

    struct core_dumper *dumper = NEW(struct core_dumper);
    *dumper = (struct core_dumper){
        .collector = {.wake_fd = -1, .drain = drain, .finish = finish, .release = release},
        .helper = fd_take(&helper),
    };
    return &dumper->collector;
}

struct collector_plan core_dumper_plan(const struct cores *cores)
{
    return (struct collector_plan){
        .name = "core",
        .covers = 0,
        .required = true,
        .start = start,
        .options = cores,
    };
}
