/*
 * The ptrace backend, which needs no privileges.
 *
 *     command --stops--> tracer process --messages--> shared ring --> collector.c, decode.c --> tracker
 *
 * The command has a seccomp filter (filter.c) that stops it at the calls that matter, and lets the rest run
 * at full speed. At each stop (stops.c, calls.c) the tracer reads what only exists at that moment: strings
 * from the thread's memory, and its files from /proc. Everything else is left to the tracker, in the
 * recorder's process, while the thread runs on. If the recorder falls behind, the tracer waits for it, so
 * nothing is ever lost.
 *
 * A filter cannot be removed, and without a tracer every call that it stops fails with ENOSYS. That is why
 * the tracer is a process of its own: when the recording ends or the recorder dies, it stays until the last
 * traced process has gone, and only lets their calls pass. If the tracer itself is killed, the kernel kills
 * them too. Processes that were attached to have no filter, and are simply let go.
 *
 * This file attaches, and has the main loop.
 */
#include "collect/record/ptrace/tracer.h"

#include <errno.h>
#include <fcntl.h>
#include <linux/filter.h>
#include <linux/seccomp.h>
#include <signal.h>
#include <stdio.h>
#include <sys/prctl.h>
#include <sys/ptrace.h>
#include <sys/resource.h>
#include <sys/socket.h>
#include <sys/syscall.h>
#include <sys/time.h>
#include <sys/uio.h>
#include <sys/wait.h>
#include <unistd.h>

#include "base/file.h"
#include "base/host.h"
#include "collect/record/gdb/stub.h"
#include "collect/record/ptrace/lifecycle.h"
#include "collect/record/ptrace/mount_tables.h"
#include "collect/record/ptrace/packing.h"
#include "collect/record/ptrace/stops.h"
#include "collect/record/ptrace/tasks.h"

#define TRACER_NAME "ks-tracer"
/* Fields of /proc/PID/stat. */
#define STAT_ARG_START 48
#define STAT_ARG_END 49
/* The tracer's end of the socket to the recorder. */
#define RECORDER_FD FIRST_KEPT_FD
#define ALARM_INTERVAL_MICROSECONDS 1000
/* waitpid always finds the same task first, so one that stops again at once could starve the others. Once in
 * this many rounds, all that are waiting get their turn. */
#define FAIRNESS_INTERVAL 16

_Static_assert(HOLD_REQUEST_SIGNAL == SIGIO,
               "the handler of SIGIO also interrupts waitpid for the hold server");

static volatile sig_atomic_t told_to_finish, had_alarm;

/* The recorder has shut its end of the socket down, or has died. The signal may have come just before a
 * waitpid that it was meant to interrupt, so it is followed by alarms until the main loop has noticed. */
static void on_signal(int number)
{
    const struct timeval interval = {.tv_usec = ALARM_INTERVAL_MICROSECONDS};
    int saved_errno = errno;
    char unused;

    if (!told_to_finish && (recv(RECORDER_FD, &unused, 1, MSG_DONTWAIT) == 0 || errno == ECONNRESET)) {
        told_to_finish = true;
        setitimer(ITIMER_REAL, &(struct itimerval){interval, interval}, NULL);
    }
    had_alarm |= number == SIGALRM;
    errno = saved_errno;
}

static void handle_signals(void)
{
    static const int handled[] = {SIGIO, SIGALRM};
    sigset_t blocked;

    sigfillset(&blocked);
    for (size_t i = 0; i < LENGTH(handled); i++) {
        sigaction(handled[i], &(struct sigaction){.sa_handler = on_signal}, NULL);
        sigdelset(&blocked, handled[i]);
    }
    sigprocmask(SIG_SETMASK, &blocked, NULL);

    /* This keeps the kernel from sending SIGCHLD at every stop. */
    sigaction(SIGCHLD, &(struct sigaction){.sa_handler = SIG_DFL, .sa_flags = SA_NOCLDSTOP}, NULL);

    fcntl(RECORDER_FD, F_SETOWN, getpid());
    fcntl(RECORDER_FD, F_SETFL, O_ASYNC);
}

static void keep_only_own_fds(struct tracer *tracer, struct tracer_setup *setup)
{
    const struct recorder_options *options = setup->options;
    VEC(int *) kept = {0};

    vec_push(&kept, &setup->socket);
    for (int i = 0; options->cores && i < CORE_LIMIT; i++) {
        tracer->cores.fds[i] = options->cores->fds[i];
        vec_push(&kept, &tracer->cores.fds[i]);
    }
    tracer->cores.slots = options->cores ? options->cores->slots : NULL;

    if (options->pack) {
        vec_push(&kept, &options->pack->index);
        vec_push(&kept, &options->pack->blobs);
    }
    if (options->pack && options->pack->guide)
        vec_push(&kept, &options->pack->guide->steering.last_pid);
    if (options->pack && options->pack->guide && options->pack->guide->debugged)
        vec_push(&kept, &options->pack->guide->debugger);

    fds_keep_only(kept.at, (int)kept.count);
    free(kept.at);
}

/* The tracer may outlive the recorder, and must then hold nothing of it: no pipe, terminal or directory. */
static void detach_from_recorder(struct tracer *tracer, struct tracer_setup *setup)
{
    struct rlimit files;

    prctl(PR_SET_NAME, TRACER_NAME);
    setsid();

    /* Each process that has used a socket takes a descriptor. */
    getrlimit(RLIMIT_NOFILE, &files);
    files.rlim_cur = files.rlim_max;
    setrlimit(RLIMIT_NOFILE, &files);
    keep_only_own_fds(tracer, setup);

    AUTO_CLOSE int null = chdir("/") == 0 ? open("/dev/null", O_RDWR) : -1;
    for (int fd = STDIN_FILENO; fd <= STDERR_FILENO; fd++)
        dup2(null, fd);
}

/* Attaching. */

static bool seize(pid_t tid)
{
    return task_request(PTRACE_SEIZE, tid, 0, TRACE_OPTIONS) == 0;
}

/* Returns whether it attached to any thread that was not traced yet. */
static bool attach_running(struct tracer *tracer, pid_t pid)
{
    AUTO(pids) pids threads = {0};
    struct traced_task *leader = task_find(tracer, pid);
    bool any = !leader;

    if (!leader) {
        if (pid == tracer->setup->recorder || !seize(pid))
            return false;
        leader = task_add_process(tracer, pid, NULL);
        leader->process->every_call = true;
        task_request(PTRACE_INTERRUPT, pid, 0, 0);
    }

    process_threads(pid, &threads);
    vec_each(tid, &threads) {
        if (task_find(tracer, *tid) || !seize(*tid))
            continue;
        task_add_thread(tracer, *tid, leader);
        task_request(PTRACE_INTERRUPT, *tid, 0, 0);
        any = true;
    }
    return any;
}

/* Whether we, and so the command, have inherited a filter with a supervisor, as containers of LXD do. The
 * kernel allows a process only one such filter, which a child can find out by asking for another. */
static bool has_supervisor(void)
{
    struct sock_filter allow = {.code = BPF_RET | BPF_K, .k = SECCOMP_RET_ALLOW};
    struct sock_fprog program = {1, &allow};
    int status = 0;
    if (prctl(PR_GET_SECCOMP) == SECCOMP_MODE_DISABLED)
        return false;

    pid_t child = fork();
    if (child == 0) {
        prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0);
        _exit(syscall(SYS_seccomp, SECCOMP_SET_MODE_FILTER, SECCOMP_FILTER_FLAG_NEW_LISTENER, &program) < 0 &&
              errno == EBUSY);
    }
    return child < 0 || waitpid(child, &status, 0) < 0 || status;
}

/* Returns an errno, or 0. */
static int attach(struct tracer *tracer)
{
    const struct scope *scope = tracer->setup->scope;

    if (scope->kind == SCOPE_COMMAND) {
        if (!seize(scope->pid))
            return errno;

        struct traced_process *command = task_add_process(tracer, scope->pid, NULL)->process;
        command->awaiting_exec = true;
        command->every_call = has_supervisor();
        return 0;
    }

    if (!attach_running(tracer, scope->pid))
        return errno;

    /* A process may fork between being listed and being seized, so this repeats until nothing is new. */
    for (bool any = true; any;) {
        AUTO(pids) pids members = {0};

        any = false;
        scope_members(scope, &members);
        vec_each(pid, &members)
            any |= attach_running(tracer, *pid);
    }
    return 0;
}

/* A container's own seccomp policy may forbid either call. Both check their rights before their arguments. */
static struct tracer_greeting probe_target(pid_t pid)
{
    char unused;
    struct iovec ours = {&unused, 1}, nowhere = {NULL, 1};
    if (process_vm_readv(pid, &ours, 1, &nowhere, 1, 0) < 0 && errno != EFAULT)
        return (struct tracer_greeting){.error = errno};

    AUTO_CLOSE int pidfd = (int)syscall(SYS_pidfd_open, pid, 0);
    bool can_borrow = pidfd >= 0 && syscall(SYS_pidfd_getfd, pidfd, -1, 0) < 0 && errno == EBADF;
    return (struct tracer_greeting){.can_borrow = can_borrow};
}

static bool start(struct tracer *tracer, struct tracer_setup *setup)
{
    const forbidden_files *forbidden = setup->options->forbidden;
    struct tracer_greeting greeting = {.error = attach(tracer)};

    if (!greeting.error)
        greeting = probe_target(setup->scope->pid);
    if (send(RECORDER_FD, &greeting, sizeof(greeting), MSG_NOSIGNAL) < 0 || greeting.error)
        return false;

    tracer->proc = open("/proc", O_PATH | O_DIRECTORY);
    tracer->mount_tables = mount_tables_new();
    tracer->can_borrow = greeting.can_borrow;
    setup->captures_traffic &= greeting.can_borrow;
    if (setup->options->pack)
        tracer->packing = packing_new(setup->options->pack, task_find(tracer, setup->scope->pid));
    tracer->stub = stub_new(setup->options->pack);

    for (size_t i = 0; forbidden && i < forbidden->count; i++) {
        uint64_t key[] = {forbidden->at[i].device, forbidden->at[i].inode};
        map_make(&tracer->forbidden, KEY(key), 1);
    }

    map_each(entry, &tracer->tasks) {
        struct traced_task *task = entry->value;
        if (setup->scope->kind != SCOPE_COMMAND && task->tid == task->process->pid)
            process_adopted(tracer, task);
    }
    message_begin(&tracer->message, TRACE_READY, 0);
    tracer_send(tracer, &tracer->message);
    return true;
}

/* The main loop. */

/* Adds to tracer->reports. Returns what waitpid does. */
static pid_t wait_for_task(struct tracer *tracer, int flags)
{
    int status;
    pid_t tid = waitpid(-1, &status, __WALL | flags);

    if (tid > 0)
        vec_push(&tracer->reports, (struct wait_report){tid, status});
    return tid;
}

static void take_all_waiting(struct tracer *tracer)
{
    while (wait_for_task(tracer, WNOHANG) > 0)
        continue;
}

/* Handling one report can add another. */
static void handle_reports(struct tracer *tracer)
{
    for (size_t i = 0; i < tracer->reports.count; i++)
        stop_handle(tracer, tracer->reports.at[i].tid, tracer->reports.at[i].status);
    tracer->reports.count = 0;
    if (tracer->stub)
        stub_serve(tracer);
}

static void record(struct tracer *tracer)
{
    for (unsigned round = 0; tracer->recording && !told_to_finish; round++) {
        if (wait_for_task(tracer, 0) < 0 && errno == ECHILD)
            return;
        if (round % FAIRNESS_INTERVAL == 0)
            take_all_waiting(tracer);
        handle_reports(tracer);
        hold_server_serve(tracer->setup->hold_server);

        if (had_alarm) {
            had_alarm = false;
            pairing_check(&tracer->pairing);
        }
    }

    take_all_waiting(tracer);
    handle_reports(tracer);
}

static void finish(struct tracer *tracer)
{
    pairing_end(&tracer->pairing);
    signal(SIGIO, SIG_IGN);
    setitimer(ITIMER_REAL, &(struct itimerval){0}, NULL);
    if (tracer->packing)
        packing_finish(tracer);

    for (unsigned rule = 0; rule < RULE_COUNT; rule++) {
        if (!tracer->counts[rule].calls)
            continue;
        message_begin(&tracer->message, TRACE_COUNT, rule)->count = tracer->counts[rule];
        tracer_send(tracer, &tracer->message);
    }
    message_begin(&tracer->message, TRACE_END, 0);
    tracer_send(tracer, &tracer->message);
    close(RECORDER_FD);
    cores_cleanup(&tracer->cores);
}

/* Until now ps(1) has shown the recorder's command line, for which we could be taken and killed. */
static void rename_self(void)
{
    AUTO(buf) struct buf stat = {0};

    process_read(getpid(), "stat", &stat);
    uint64_t start = process_stat_field(buf_text(&stat), STAT_ARG_START);
    uint64_t end = process_stat_field(buf_text(&stat), STAT_ARG_END);
    if (start != (uintptr_t)program_invocation_name || end <= start)
        return;

    memset(program_invocation_name, 0, end - start);
    snprintf(program_invocation_name, end - start, TRACER_NAME);
}

static void serve_survivors(const struct tracer *tracer)
{
    rename_self();
    map_each(entry, &tracer->early_tasks)
        stop_pass(*(const pid_t *)entry->key, *(const int *)entry->value);

    int status;
    for (pid_t tid; (tid = waitpid(-1, &status, __WALL)) > 0 || errno == EINTR;)
        if (tid > 0)
            stop_pass(tid, status);
}

void tracer_run(void *setup)
{
    struct tracer *tracer = NEW(struct tracer);

    tracer->setup = setup;
    tracer->recording = true;
    tracer->withholds_privileges = geteuid() != 0;
    detach_from_recorder(tracer, setup);
    handle_signals();
    if (!start(tracer, setup))
        return;

    record(tracer);
    finish(tracer);

    /* Nothing of a command whose claims are enforced may run unrecorded. */
    if (tracer->setup->scope->kind == SCOPE_COMMAND && !tracer->setup->options->forbidden)
        serve_survivors(tracer);
}
