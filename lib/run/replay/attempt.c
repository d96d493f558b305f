/*
 * The supervisor of a replay, which stays outside it.
 *
 *     supervisor -> keeper -> init -> recorder -> command
 *                                        `-> tracer
 *
 * The keeper makes new user, mount, pid, network, IPC and UTS namespaces, and init builds the root in them
 * (namespaces.c). The recorder starts the command (recorder.c). All that comes out is output, which is
 * filtered (streams.c), a few messages, and the scratch files with the evidence, which are read as any
 * stranger's is.
 *
 * Inside, the command has the recorded user's ids. Outside they are ours or, if we are root, nobody's, since
 * the kernel lets root's id read much in /proc without any capability.
 */
#include "run/replay/attempt.h"

#include <sys/signalfd.h>
#include <sys/socket.h>
#include <sys/wait.h>
#include <unistd.h>

#include "base/error.h"
#include "base/file.h"
#include "base/host.h"
#include "run/jail/confine.h"
#include "run/pack/pack_scratch.h"
#include "run/replay/debugger.h"
#include "run/replay/namespaces.h"

#define NOBODY 65534

struct supervisor {
    struct replay_attempt *attempt;
    struct sandbox sandbox;
    struct streams streams;
    struct debugger debugger;
    pid_t keeper; /* 0 once it has been reaped */
    int channel, signals;
    int64_t deadline; /* on the monotonic clock, or 0 */
    bool recorded;
    char *failure;
};

static void supervisor_cleanup(struct supervisor *supervisor)
{
    if (supervisor->keeper > 0) {
        WITH_RIGHTS(RIGHTS_ROOT);
        kill(supervisor->keeper, SIGKILL);
        waitpid(supervisor->keeper, NULL, 0);
    }
    debugger_cleanup(&supervisor->debugger);
    streams_cleanup(&supervisor->streams);
    fd_cleanup(&supervisor->channel);
    fd_cleanup(&supervisor->signals);
    buf_cleanup(&supervisor->sandbox.recorder_filter);
    buf_cleanup(&supervisor->sandbox.command_filter);
    buf_cleanup(&supervisor->sandbox.no_loading_filter);
    free(supervisor->failure);
}

static int write_map(pid_t keeper, const char *name, uint64_t inside, unsigned ours)
{
    AUTO_FREE char *path = xprintf("/proc/%d/%s", keeper, name);
    AUTO_FREE char *as_nobody = xprintf("%llu %u 1", (unsigned long long)inside, NOBODY);
    AUTO_FREE char *as_us = xprintf("%llu %u 1", (unsigned long long)inside, ours);

    /* The root of a container may have no other id. It is then not the machine's root either. */
    return getuid() == 0 && file_put(path, as_nobody) == 0 ? 0 : file_put(path, as_us);
}

static int map_user(const struct supervisor *supervisor)
{
    WITH_RIGHTS(RIGHTS_ROOT);
    const struct pack_fields *start = &supervisor->attempt->plan->pack->start->pack;
    AUTO_FREE char *setgroups = xprintf("/proc/%d/setgroups", supervisor->keeper);

    if (file_put(setgroups, "deny") < 0 ||
        write_map(supervisor->keeper, "uid_map", start->uid, getuid()) < 0 ||
        write_map(supervisor->keeper, "gid_map", start->gid, getgid()) < 0)
        return fail_in("this kernel restricts user namespaces");
    send(supervisor->channel, "", 1, MSG_NOSIGNAL);
    return 0;
}

/* Returns whether there was a message. */
static bool take_message(struct supervisor *supervisor)
{
    struct sandbox_message message = {.kind = SANDBOX_NOTHING};
    AUTO_CLOSE int fd = fd_receive(supervisor->channel, &message, sizeof(message), MSG_DONTWAIT);

    message.text[sizeof(message.text) - 1] = '\0';
    if (message.kind == SANDBOX_UNSHARED && map_user(supervisor) < 0) {
        replace_string(&supervisor->failure, xstrdup(error_message()));
        shutdown(supervisor->channel, SHUT_WR);
    } else if (message.kind == SANDBOX_TERMINAL && fd >= 0 && supervisor->streams.fed[FED_TERMINAL].to < 0) {
        streams_add_terminal(&supervisor->streams, fd_take(&fd));
    } else if (message.kind == SANDBOX_BUILT && supervisor->attempt->plan->time_limit) {
        supervisor->deadline = host_monotonic() + supervisor->attempt->plan->time_limit;
    } else if (message.kind == SANDBOX_WARNING && supervisor->attempt->plan->shows_output) {
        supervisor->attempt->plan->warn(message.text);
    } else if (message.kind == SANDBOX_FAILURE) {
        replace_string(&supervisor->failure, xstrdup(message.text));
    }
    supervisor->recorded |= message.kind == SANDBOX_RECORDED;
    return message.kind != SANDBOX_NOTHING;
}

/* The first signal lets the recorder end the command and finish the evidence. A second ends everything. */
static void take_signal(struct supervisor *supervisor)
{
    WITH_RIGHTS(RIGHTS_ROOT);
    struct signalfd_siginfo info;
    if (read(supervisor->signals, &info, sizeof(info)) <= 0)
        return;

    /* The terminal sends these to gdb too, and they are meant for it. */
    int number = (int)info.ssi_signo;
    if (supervisor->debugger.pid && (number == SIGINT || number == SIGQUIT))
        return;

    if (number == SIGWINCH) {
        streams_follow_size(&supervisor->streams);
    } else if (number != SIGCHLD && number != SIGPIPE) {
        debugger_cancel(&supervisor->debugger);
        if (supervisor->keeper)
            kill(supervisor->keeper, supervisor->attempt->cancelled_by ? SIGKILL : SIGTERM);
        supervisor->attempt->cancelled_by = number;
    }
    debugger_reap(&supervisor->debugger);
    if (supervisor->keeper && waitpid(supervisor->keeper, NULL, WNOHANG) > 0)
        supervisor->keeper = 0;
}

/* Ends a replay that is overdue. Returns the timeout for poll(). */
static int enforce_deadline(struct supervisor *supervisor)
{
    if (!supervisor->deadline)
        return -1;

    int64_t left = supervisor->deadline - host_monotonic();
    if (left > 0)
        return (int)MIN(left / MILLISECOND + 1, INT_MAX);

    WITH_RIGHTS(RIGHTS_ROOT);
    kill(supervisor->keeper, SIGKILL);
    supervisor->deadline = 0;
    replace_string(&supervisor->failure, xstrdup("the replay's evidence was still not complete long after "
                                                 "--timeout; the command may have left very large files"));
    return -1;
}

static void supervise(struct supervisor *supervisor)
{
    enum {
        MESSAGES = STREAMS_POLL_COUNT,
        SIGNALS,
        DEBUGGER,
        POLL_COUNT = DEBUGGER + DEBUGGER_POLL_COUNT
    };
    struct pollfd fds[POLL_COUNT] = {[MESSAGES] = {.fd = supervisor->channel, .events = POLLIN},
                                     [SIGNALS] = {.fd = supervisor->signals, .events = POLLIN}};

    while (supervisor->keeper || supervisor->debugger.pid) {
        streams_prepare_poll(&supervisor->streams, fds);
        debugger_prepare_poll(&supervisor->debugger, &fds[DEBUGGER]);
        if (poll(fds, POLL_COUNT, enforce_deadline(supervisor)) < 0)
            continue;

        streams_copy(&supervisor->streams, fds);
        if (debugger_relay(&supervisor->debugger, &fds[DEBUGGER]) < 0)
            replace_string(&supervisor->failure, xstrdup(error_message()));
        if (fds[MESSAGES].revents && !take_message(supervisor) && fds[MESSAGES].revents & POLLHUP)
            fds[MESSAGES].fd = -1;
        if (fds[SIGNALS].revents)
            take_signal(supervisor);
    }
    while (take_message(supervisor))
        continue;
}

static int handle_signals(struct supervisor *supervisor)
{
    static const int numbers[] = {SIGINT, SIGTERM, SIGHUP, SIGQUIT, SIGWINCH, SIGPIPE, SIGCHLD};
    sigset_t *handled = &supervisor->sandbox.forwarded;

    sigemptyset(handled);
    for (size_t i = 0; i < LENGTH(numbers); i++)
        sigaddset(handled, numbers[i]);
    signal(SIGCHLD, SIG_DFL);
    sigprocmask(SIG_BLOCK, handled, NULL);

    supervisor->signals = signalfd(-1, handled, SFD_CLOEXEC | SFD_NONBLOCK);
    return supervisor->signals < 0 ? fail_errno("cannot handle signals") : 0;
}

static int start_keeper(struct supervisor *supervisor)
{
    struct sandbox *sandbox = &supervisor->sandbox;
    int ends[2];

    if (handle_signals(supervisor) < 0 || streams_open(&supervisor->streams, sandbox->plan) < 0 ||
        confine_compile(CONFINE_SEALED_TRACER, &sandbox->recorder_filter) < 0 ||
        confine_compile(CONFINE_SEALED, &sandbox->command_filter) < 0 ||
        confine_compile_no_loading(&sandbox->no_loading_filter) < 0 ||
        debugger_open(&supervisor->debugger, sandbox->plan, &sandbox->debugger) < 0)
        return -1;
    if (socketpair(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC, 0, ends) < 0)
        return fail_errno("cannot start the replay");

    supervisor->channel = ends[0];
    sandbox->channel = ends[1];
    sandbox->layout = supervisor->streams.layout;
    memcpy(sandbox->streams, supervisor->streams.inside, sizeof(sandbox->streams));

    WITH_RIGHTS(RIGHTS_ROOT);
    supervisor->keeper = fork();
    if (supervisor->keeper == 0) {
        rights_forget_invoker();
        keeper_run(sandbox);
    }
    fd_cleanup(&sandbox->channel);
    fd_cleanup(&sandbox->debugger);
    streams_close_inside(&supervisor->streams);
    return supervisor->keeper < 0 ? fail_errno("cannot start the replay") : 0;
}

static int run_sandbox(struct replay_attempt *attempt)
{
    AUTO(supervisor) struct supervisor supervisor = {
        .attempt = attempt,
        .sandbox = {.plan = attempt->plan,
                    .events = attempt->events,
                    .setup = attempt->setup,
                    .leaves_groups = getuid() == 0},
        .channel = -1,
        .signals = -1,
    };
    if (start_keeper(&supervisor) < 0)
        return -1;

    supervise(&supervisor);
    if (supervisor.failure)
        return fail("%s", supervisor.failure);
    if (!supervisor.recorded)
        return fail(attempt->cancelled_by ? "the replay was interrupted"
                                          : "the replay's recorder was killed");
    if (attempt->plan->debugged && !supervisor.debugger.has_started)
        return fail(attempt->cancelled_by ? "the replay was interrupted"
                                          : "the replay ended before it came to that process; without --gdb, "
                                            "ks-replay says where it diverges");
    attempt->gdb_exit_code = supervisor.debugger.exit_code;
    return 0;
}

/* The new pack starts as the old one did, but for the command of a shell. */
static struct pack *complete_pack(const struct replay_attempt *attempt)
{
    struct event start = event_copy(attempt->plan->pack->start);
    AUTO(buf) struct buf argv = {0};

    vec_each(word, &attempt->plan->command)
        buf_item(&argv, *word);
    start.pack.argv = buf_bytes(&argv);
    start.pack.timeout = attempt->plan->timeout;
    return pack_setup_complete(&attempt->setup, &start, NULL);
}

int attempt_run(struct replay_attempt *attempt, const struct replay_plan *plan)
{
    *attempt =
        (struct replay_attempt){.plan = plan, .events = file_large_scratch(), .setup = PACK_SETUP_UNOPENED};
    attempt->setup.keeps_contents = plan->keeps_contents;
    if (attempt->events < 0 || pack_setup_open(&attempt->setup) < 0 || run_sandbox(attempt) < 0)
        return -1;

    attempt->pack = complete_pack(attempt);
    return attempt->pack ? 0 : fail_in("the replay could not be recorded");
}

char *attempt_evidence_path(const struct replay_attempt *attempt)
{
    return xprintf("/proc/self/fd/%d", attempt->events);
}

int attempt_keep(struct replay_attempt *attempt, struct output *output)
{
    AUTO_FREE char *path = attempt_evidence_path(attempt);
    AUTO(input) struct input *input = input_open(&(strings){.at = &path, .count = 1});

    if (!input || input_drain(input, output_sink(output)) < 0)
        return -1;
    if (output_format(output) == FORMAT_BUNDLE &&
        pack_setup_attach(&attempt->setup, attempt->plan->pack->input, attempt->cancelled_by, output) < 0)
        return -1;
    return output_finish(output);
}

void attempt_cleanup(struct replay_attempt *attempt)
{
    if (!attempt->plan)
        return;

    fd_cleanup(&attempt->events);
    pack_setup_cleanup(&attempt->setup);
    pack_free(attempt->pack);
    *attempt = (struct replay_attempt){0};
}
