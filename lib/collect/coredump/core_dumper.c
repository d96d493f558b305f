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

struct catcher {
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
    for (size_t i = 0; i < CORE_LIMIT; i++)
        result = (cores->fds[i] = file_large_scratch()) < 0 ? -1 : result;
    return result;
}

void cores_cleanup(struct cores *cores)
{
    for (size_t i = 0; cores->pids && i < CORE_LIMIT; i++)
        fd_cleanup(&cores->fds[i]);
    if (cores->pids)
        munmap(cores->pids, CORE_LIMIT * sizeof(pid_t));
}

static bool is_fatal(pid_t tid, int signal)
{
    AUTO(buf) struct buf status = {0};
    process_read(tid, "status", &status);
    const char *ignored = strstr(buf_text(&status), "\nSigIgn:"), *caught = strstr(status.data, "\nSigCgt:");
    return ignored && caught &&
           !((strtoull(ignored + 8, NULL, 16) | strtoull(caught + 8, NULL, 16)) >> (signal - 1) & 1);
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

/* The other threads are left stopped: the signal is about to end them. */
static void take_core(const struct cores *cores, pid_t tid, enum rights rights)
{
    AUTO(pids) pids listed = {0};
    AUTO(pids) pids stopped = {0};
    AUTO_FREE char *tasks = xprintf("/proc/%d/task", tid);
    pid_t pid = process_of_thread(tid);
    siginfo_t signal;
    size_t slot = 0;
    while (slot < CORE_LIMIT && cores->pids[slot])
        slot++;
    if (slot == CORE_LIMIT || !may_read_memory(tid, rights) || ptrace(PTRACE_GETSIGINFO, tid, 0, &signal) < 0)
        return;
    processes_list(tasks, &listed);
    vec_push(&stopped, tid);
    vec_each(other, &listed) {
        if (*other == tid || ptrace(PTRACE_INTERRUPT, *other, 0, 0) < 0)
            continue;
        /* One that has ended, or is stuck in the kernel, never stops. */
        for (int tries = 0; tries < 200 && waitpid(*other, NULL, __WALL | WNOHANG) == 0; tries++)
            usleep(500);
        vec_push(&stopped, *other);
    }
    if (core_dump(pid, &stopped, &signal, cores->fds[slot]) == 0)
        cores->pids[slot] = pid;
}

struct assignment {
    const struct cores *cores;
    pid_t command;
    int report;
    enum rights rights;
};

static void trace(void *context)
{
    const struct assignment *assignment = context;
    const struct cores *cores = assignment->cores;
    int error = 0, status;
    if (ptrace(PTRACE_SEIZE, assignment->command, 0,
               PTRACE_O_TRACEFORK | PTRACE_O_TRACEVFORK | PTRACE_O_TRACECLONE) < 0)
        error = errno;
    send(assignment->report, &error, sizeof(error), MSG_NOSIGNAL);
    for (int fd = 0; fd < KIB; fd++)
        if (!memmem(cores->fds, sizeof(cores->fds), &fd, sizeof(fd)))
            close(fd);
    for (pid_t tid; (tid = waitpid(-1, &status, __WALL)) > 0;) {
        int signal = WSTOPSIG(status), event = status >> 16;
        if (!WIFSTOPPED(status))
            continue;
        if (!event && signal_is_crash((uint64_t)signal) && is_fatal(tid, signal))
            take_core(cores, tid, assignment->rights);
        bool job_control = event == PTRACE_EVENT_STOP && signal != SIGTRAP;
        ptrace(job_control ? PTRACE_LISTEN : PTRACE_CONT, tid, 0, event ? 0L : (long)signal);
    }
}

static int64_t drain(struct collector *collector)
{
    return host_now();
}

/* Its end lets go of any survivors. */
static void finish(struct collector *collector)
{
    helper_signal(CONTAINER_OF(collector, struct catcher, collector)->helper, SIGKILL);
}

static void release(struct collector *collector)
{
    struct catcher *catcher = CONTAINER_OF(collector, struct catcher, collector);
    finish(collector);
    fd_cleanup(&catcher->helper);
    free(catcher);
}

static struct collector *start(const struct scope *scope, struct timeline *timeline, const void *cores)
{
    int channel[2], error = ECHILD;
    if (socketpair(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC, 0, channel) < 0) {
        error_set(errno, "cannot trace the command for --core");
        return NULL;
    }
    struct assignment assignment = {
        .cores = cores,
        .command = scope->pid,
        .report = channel[1],
        .rights = scope->other_users ? RIGHTS_ROOT : RIGHTS_INVOKER,
    };
    AUTO_CLOSE int helper = helper_start(trace, &assignment);
    close(channel[1]);
    recv(channel[0], &error, sizeof(error), 0);
    close(channel[0]);
    if (error) {
        error_set(error, "cannot trace the command for --core, which needs the eBPF backend");
        return NULL;
    }
    struct catcher *catcher = NEW(struct catcher);
    *catcher = (struct catcher){{.wake_fd = -1, .drain = drain, .finish = finish, .release = release},
                                fd_take(&helper)};
    return &catcher->collector;
}

struct collector_plan core_dumper_plan(const struct cores *cores)
{
    return (struct collector_plan){
        .name = "core", .covers = 0, .required = true, .start = start, .options = cores};
}
