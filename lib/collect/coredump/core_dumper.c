/* The collector for --core: a helper process that traces the command and dumps each process that crashes. */
#include "collect/coredump/core_dumper.h"

#include <sys/ptrace.h>
#include <sys/socket.h>
#include <sys/wait.h>
#include <unistd.h>

#include "base/error.h"
#include "base/file.h"
#include "base/host.h"
#include "sys/helper.h"

/* The helper closes the descriptors below this number that it does not need. */
#define CLOSED_FD_LIMIT 1024

struct core_dumper {
    struct collector collector;
    int helper; /* a pidfd */
};

struct tracer_arguments {
    const struct cores *cores;
    struct hold_server *server;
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
        cores_take_at_signal(arguments->cores, tid, signal, arguments->rights);
        ptrace(PTRACE_CONT, tid, 0, (long)signal);
    } else if (ptrace_event == PTRACE_EVENT_STOP && signal != SIGTRAP) {
        /* A group-stop: the thread stays stopped until it gets SIGCONT. */
        ptrace(PTRACE_LISTEN, tid, 0, 0L);
    } else {
        ptrace(PTRACE_CONT, tid, 0, 0L);
    }
}

static void on_hold_request(int signal)
{
}

static void let_requests_interrupt(void)
{
    sigset_t request;

    sigemptyset(&request);
    sigaddset(&request, HOLD_REQUEST_SIGNAL);
    sigaction(HOLD_REQUEST_SIGNAL, &(struct sigaction){.sa_handler = on_hold_request}, NULL);
    sigprocmask(SIG_UNBLOCK, &request, NULL);
}

/* The main function of the helper process. */
static void trace(void *context)
{
    const struct tracer_arguments *arguments = context;
    long options = PTRACE_O_TRACEFORK | PTRACE_O_TRACEVFORK | PTRACE_O_TRACECLONE;
    int error = ptrace(PTRACE_SEIZE, arguments->command, 0, options) < 0 ? errno : 0;
    let_requests_interrupt();
    send(arguments->result_fd, &error, sizeof(error), MSG_NOSIGNAL);
    close_other_fds(arguments->cores);

    int status;
    for (pid_t tid; (tid = waitpid(-1, &status, __WALL)) > 0 || errno == EINTR;) {
        if (tid > 0 && WIFSTOPPED(status))
            on_ptrace_stop(arguments, tid, status);
        hold_server_serve(arguments->server);
    }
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
    hold_server_free(collector->hold_server);
    free(dumper);
}

static int start_helper(struct core_dumper *dumper, const struct scope *scope, const struct cores *cores)
{
    int channel[2];
    if (socketpair(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC, 0, channel) < 0)
        return fail_errno("cannot trace the command for --core");

    dumper->collector.hold_server = hold_server_new();
    struct tracer_arguments arguments = {
        .cores = cores,
        .server = dumper->collector.hold_server,
        .command = scope->pid,
        .result_fd = channel[1],
        .rights = scope->other_users ? RIGHTS_ROOT : RIGHTS_INVOKER,
    };
    dumper->helper = helper_start(trace, &arguments);
    close(channel[1]);
    hold_server_connect(arguments.server, dumper->helper);

    int error = ECHILD;
    recv(channel[0], &error, sizeof(error), 0);
    close(channel[0]);
    errno = error;
    return error
               ? fail_errno("cannot trace the command for --core, which needs the eBPF or the ptrace backend")
               : 0;
}

static struct collector *start(const struct scope *scope, struct timeline *timeline, const void *options)
{
    const struct cores *cores = options;
    struct core_dumper *dumper = NEW(struct core_dumper);

    *dumper = (struct core_dumper){
        .collector = {.wake_fd = -1, .drain = drain, .finish = finish, .release = release},
        .helper = -1,
    };
    if (!cores->has_tracer && start_helper(dumper, scope, cores) < 0) {
        release(&dumper->collector);
        return NULL;
    }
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
