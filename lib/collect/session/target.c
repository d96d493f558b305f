/*
 * Starts or attaches to the processes that a session records, forwards signals, and decides when the
 * recording ends.
 *
 * We are the subreaper of a command, so its orphans become our children, and its tree is empty exactly when
 * we have no children left, whatever cgroup they have moved to. Children that are not the command's are
 * listed in `foreign_children` and do not count.
 *
 * A recording ends when no process is left, or at the deadline `give_up_at`. The deadline is set when the
 * main process exits, when we are told to stop, and at the timeout. Processes that are still alive then are
 * reported as survivors. At its timeout a command gets SIGTERM, and from `kill_at` on it gets SIGKILL.
 * Attached processes are never signalled.
 *
 * A snapshot comes before the signal that would spoil it. The command gets back the time that this takes, and
 * its signals keep their distance from each other, since the kernel would merge two that came at once.
 */
#include "collect/session/target.h"

#include <poll.h>
#include <sys/prctl.h>
#include <sys/signalfd.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <unistd.h>

#include "base/error.h"
#include "base/file.h"
#include "base/host.h"
#include "base/text.h"
#include "base/units.h"
#include "base/words.h"
#include "sys/watchdog.h"

#define NEVER INT64_MAX
/* How long to wait after SIGKILL. A process that is stuck in the kernel outlives even that signal. */
#define KILL_WAIT (2 * SECOND)
#define CGROUP_POLL_INTERVAL (100 * MILLISECOND)

/* A signal that has yet to be passed on to the command. */
struct deferred_signal {
    int number;
    bool from_terminal;
    int64_t came_at;
};

struct target {
    const struct target_options *options;
    struct sink *sink;
    struct scope scope;
    struct cgroup *cgroup;

    int signal_fd;
    sigset_t handled_signals, original_mask;
    bool signalled; /* we have had a signal that asks a program to end */

    int64_t began_at, ended_at, give_up_at, kill_at;
    enum end_reason end_reason;
    struct ending ending;

    /* For snapshots. */
    const char *trigger; /* of the one that is being waited for, or NULL */
    VEC(struct deferred_signal) deferred;
    int64_t signal_lag; /* how much later than they came those are passed on */
    bool takes_snapshots, timeout_deferred;

    /* For a command. */
    struct child child;
    struct output_tee *tee;
    struct terminal *terminal; /* belongs to the tee; NULL if we have no terminal */
    bool bypassed_terminal;    /* target_misses_output() has returned true */
    int watchdog;
    pids foreign_children; /* the session leader, and earlier children such as a process substitution */
    pids survivors;

    /* For attached processes. */
    int pidfd, cgroup_events;
    bool was_populated;
    int64_t next_poll_at;
};

static bool is_command(const struct target *target)
{
    return target->scope.kind == SCOPE_COMMAND;
}

void scope_members(const struct scope *scope, pids *members)
{
    if (scope->kind == SCOPE_HOST) {
        processes_list("/proc", members);
    } else if (scope->kind == SCOPE_CGROUP || scope->cgroup) {
        cgroup_members(scope->cgroup, members);
    } else {
        pid_t self = getpid();
        vec_push(members, scope->pid);
        processes_below(scope->pid, &(pids){.at = &self, .count = 1}, members);
    }
}

static int handle_signals(struct target *target)
{
    static const int signals[] = {SIGINT,  SIGTERM,  SIGHUP,  SIGQUIT, SIGUSR1,
                                  SIGUSR2, SIGWINCH, SIGCHLD, SIGPIPE};
    sigemptyset(&target->handled_signals);
    for (size_t i = 0; i < LENGTH(signals); i++)
        sigaddset(&target->handled_signals, signals[i]);

    signal(SIGCHLD, SIG_DFL); /* if it were ignored, the command's status would be thrown away */
    sigprocmask(SIG_BLOCK, &target->handled_signals, &target->original_mask);
    if (target->options->signal_mask)
        target->original_mask = *target->options->signal_mask;

    target->signal_fd = signalfd(-1, &target->handled_signals, SFD_CLOEXEC | SFD_NONBLOCK);
    return target->signal_fd < 0 ? fail_errno("cannot handle signals") : 0;
}

static sigset_t job_control_signals(void)
{
    sigset_t set;
    sigemptyset(&set);
    sigaddset(&set, SIGTSTP);
    sigaddset(&set, SIGTTIN);
    sigaddset(&set, SIGTTOU);
    return set;
}

/* A command on a terminal of its own is not in our process group, so we forward the job control signals to
 * it, and stop ourselves only after it has stopped. */
static void handle_job_control(struct target *target)
{
    sigset_t set = job_control_signals();
    sigprocmask(SIG_BLOCK, &set, NULL);
    sigorset(&target->handled_signals, &target->handled_signals, &set);
    signalfd(target->signal_fd, &target->handled_signals, 0);
}

static int start_child(struct target *target, const struct credentials *credentials,
                       struct timeline *timeline)
{
    const struct target_options *options = target->options;
    if (terminal_open(credentials->uid, &target->terminal) < 0)
        return -1;
    target->tee =
        output_tee_new(options->stdout_taken ? STDERR_FILENO : STDOUT_FILENO, target->terminal, timeline);
    if (!target->tee)
        return -1;

    struct child_setup setup = {
        .argv = &options->command,
        .credentials = credentials,
        .cgroup = target->cgroup,
        .signal_mask = &target->original_mask,
        .traceable = true,
        .dies_with_us = options->dies_with_us,
    };
    output_tee_command_fds(target->tee, setup.output_fds);
    if (target->terminal) {
        setup.terminal = terminal_command_fd(target->terminal);
        setup.terminal_fds = terminal_inherited_fds(target->terminal);
        handle_job_control(target);
    }
    if (child_start(&setup, &target->child) < 0)
        return -1;

    if (target->terminal) {
        vec_push(&target->foreign_children, target->child.leader.pid);
        terminal_begin(target->terminal, target->child.pid, target->child.group,
                       options->dies_with_us ? target->cgroup : NULL);
    }
    return 0;
}

static int emit_command_run(struct target *target, const char *directory,
                            const struct credentials *credentials)
{
    AUTO(buf) struct buf argv = {0};
    vec_each(word, &target->options->command)
        buf_item(&argv, *word);

    AUTO(buf) struct buf environment = {0};
    if (target->options->keep_environment)
        for (char **variable = environ; *variable; variable++)
            buf_item(&environment, *variable);

    struct event event = {
        .type = EVENT_RUN,
        .pid = target->child.pid,
        .time = host_now(),
        .run.argv = buf_bytes(&argv),
        .run.directory = directory,
        .run.uid = credentials->uid,
        .run.home = credentials->home,
        .run.environment = buf_bytes(&environment),
    };
    return sink_emit(target->sink, &event);
}

static bool has_children(void)
{
    return waitid(P_ALL, 0, &(siginfo_t){0}, WEXITED | WNOHANG | WNOWAIT) == 0;
}

static int start_command(struct target *target, struct timeline *timeline)
{
    AUTO_FREE char *directory = getcwd(NULL, 0);
    if (!directory)
        return fail_errno("cannot find the working directory");
    AUTO(credentials) struct credentials credentials = {0};
    if (credentials_find(target->options->user, &credentials) < 0)
        return -1;

    prctl(PR_SET_CHILD_SUBREAPER, 1);
    if (has_children())
        processes_below(getpid(), NULL, &target->foreign_children);

    /* This may fail. A collector that needs a cgroup reports that itself. */
    target->cgroup = cgroup_create();
    if (target->options->dies_with_us && target->cgroup) {
        target->watchdog = watchdog_start(target->cgroup);
        if (target->watchdog < 0)
            return -1;
    }

    if (start_child(target, &credentials, timeline) < 0)
        return -1;
    target->scope = (struct scope){
        .kind = SCOPE_COMMAND,
        .pid = target->child.pid,
        .cgroup = target->cgroup,
        .other_users = !credentials_is_invoker(&credentials),
    };
    return emit_command_run(target, directory, &credentials);
}

static void emit_attached_run(struct target *target)
{
    pid_t pid = target->scope.pid;
    AUTO(buf) struct buf argv = {0};
    AUTO(buf) struct buf status = {0};
    if (pid) {
        process_read(pid, "cmdline", &argv);
        process_read(pid, "status", &status);
    }

    /* A process that has rewritten its arguments may have left the last one unterminated. */
    if (argv.size && argv.data[argv.size - 1])
        buf_char(&argv, '\0');

    AUTO_FREE char *directory = process_link(pid ?: getpid(), "cwd");
    struct event event = {
        .type = EVENT_RUN,
        .pid = pid,
        .time = host_now(),
        .run.argv = buf_bytes(&argv),
        .run.directory = directory ?: "/",
        .run.uid = process_figure(buf_text(&status), "\nUid:"),
        .run.attached = true,
    };
    sink_emit(target->sink, &event);
}

static int attach(struct target *target)
{
    const struct target_options *options = target->options;
    target->ending.attached = true;
    target->scope = (struct scope){.kind = SCOPE_HOST, .other_users = true};

    if (options->pid) {
        target->scope.kind = SCOPE_PROCESS;
        target->scope.pid = options->pid <= INT32_MAX ? (pid_t)options->pid : -1;
        target->pidfd = (int)syscall(SYS_pidfd_open, target->scope.pid, 0);
        if (target->pidfd < 0)
            return fail_errno("cannot attach to process %lld", (long long)options->pid);
    } else if (options->cgroup) {
        target->cgroup = cgroup_open(options->cgroup);
        if (!target->cgroup)
            return -1;
        target->scope.kind = SCOPE_CGROUP;
        target->scope.cgroup = target->cgroup;

        /* This fails for the root cgroup, which needs no watching because it is never empty. */
        target->cgroup_events = cgroup_watch(target->cgroup);
    }

    emit_attached_run(target);
    return sink_blind(target->sink, (struct blind_spot){
                                        .time = host_now(),
                                        .pid = target->scope.pid,
                                        .affects = ASPECT_ALL,
                                        .reason = "recording began after the processes had started",
                                        .remedy = "start the command under ks-run",
                                    });
}

struct target *target_open(const struct target_options *options, struct timeline *timeline)
{
    AUTO(target) struct target *target = NEW(struct target);
    *target = (struct target){
        .options = options,
        .sink = timeline_sink(timeline),
        .child.channel = -1,
        .signal_fd = -1,
        .pidfd = -1,
        .watchdog = -1,
        .cgroup_events = -1,
        .give_up_at = NEVER,
        .kill_at = NEVER,
        .end_reason = END_REASON_FINISHED,
    };
    if (handle_signals(target) < 0)
        return NULL;

    int result = options->command.count ? start_command(target, timeline) : attach(target);
    return result < 0 ? NULL : TAKE(target);
}

const struct scope *target_scope(const struct target *target)
{
    return &target->scope;
}

int target_begin(struct target *target)
{
    if (is_command(target) && output_tee_start(target->tee) < 0)
        return -1;

    target->began_at = host_now();
    if (target->child.pid)
        target->ending.exec_errno = child_release(&target->child);
    return 0;
}

int target_fd(const struct target *target)
{
    return target->signal_fd;
}

void target_list_tree(const struct target *target, pids *tree)
{
    processes_below(getpid(), &target->foreign_children, tree);
}

static void signal_tree(struct target *target, int signal)
{
    if (signal == SIGKILL && target->cgroup)
        cgroup_kill(target->cgroup);

    AUTO(pids) pids tree = {0};
    target_list_tree(target, &tree);
    vec_each(pid, &tree)
        kill(*pid, signal);
}

void scope_kill(const struct scope *scope)
{
    struct target *target = CONTAINER_OF(scope, struct target, scope);
    target->end_reason = END_REASON_ENFORCED;
    target->kill_at = host_now();
    target->give_up_at = target->kill_at + KILL_WAIT;
    signal_tree(target, SIGKILL);
}

int scope_install_filter(const struct scope *scope, struct bytes program)
{
    return child_install_filter(&CONTAINER_OF(scope, struct target, scope)->child, program);
}

static void give_up_after(struct target *target, int64_t delay)
{
    target->give_up_at = MIN(target->give_up_at, host_now() + delay);
}

static bool is_user_signal(int number)
{
    return number == SIGUSR1 || number == SIGUSR2;
}

static bool is_ignored(int number)
{
    struct sigaction action;
    return sigaction(number, NULL, &action) == 0 && action.sa_handler == SIG_IGN;
}

static void forward_signal(struct target *target, int number, bool from_terminal)
{
    pid_t command = target->child.pid;

    /* A command in our process group has had the terminal's signals already. */
    if (!target->terminal) {
        if (command && !from_terminal)
            kill(command, number);
        return;
    }

    /* The pseudo-terminal sends SIGWINCH itself, once it has the new size. */
    if (from_terminal && number == SIGWINCH)
        return;
    if (from_terminal && (number == SIGINT || number == SIGQUIT)) {
        terminal_signal(target->terminal, number);
        return;
    }

    /* We cannot tell whether the signal was sent to us alone or to our process group, to which the command
     * would have belonged without its own terminal. */
    bool whole_group = !is_user_signal(number);
    if (whole_group)
        kill(-target->child.group, number);
    if (command && (!whole_group || getpgid(command) != target->child.group))
        kill(command, number);
}

static void cancel(struct target *target, int number)
{
    /* The last quarter of the grace period is kept for hashing and for writing the evidence. */
    int64_t grace = target->options->grace;
    give_up_after(target, target->child.pid ? grace - grace / 4 : 0);

    target->end_reason = END_REASON_INTERRUPTED;
    if (!target->ending.cancelled_by) {
        target->ending.cancelled_by = number;
        target->ending.cancelled_at = host_now();
    }
}

static void request_snapshot(struct target *target, const char *trigger)
{
    if (target->takes_snapshots && !target->trigger && !target->ended_at)
        target->trigger = trigger;
}

/* SIGQUIT always asks for a snapshot. Any other signal does if it cancels a command that was not ending. */
static void request_snapshot_for(struct target *target, int number, bool cancels)
{
    if (number == SIGQUIT)
        request_snapshot(target, "SIGQUIT");
    if (!cancels || !target->child.pid || target->end_reason != END_REASON_FINISHED)
        return;

    if (number == SIGTERM)
        request_snapshot(target, "SIGTERM");
    else
        request_snapshot(target, number == SIGINT ? "SIGINT" : "SIGHUP");
}

static void on_signal(struct target *target, const struct signalfd_siginfo *info)
{
    int number = (int)info->ssi_signo;
    if (number == SIGCHLD || number == SIGPIPE || (number == SIGHUP && is_ignored(SIGHUP)))
        return;

    if (number == SIGTSTP || number == SIGTTIN || number == SIGTTOU) {
        /* terminal_stop() sends these to our own process group, and they must not go back to the command. */
        if (info->ssi_pid != (uint32_t)getpid())
            terminal_signal(target->terminal, number);
        return;
    }

    /* Ctrl-C does not cancel the recording of a running command, since an editor or a shell carries on. */
    bool from_terminal = info->ssi_code == SI_KERNEL;
    bool asks_to_end = number != SIGWINCH && !is_user_signal(number);
    bool cancels = asks_to_end && (!target->child.pid || !from_terminal || number == SIGHUP);

    request_snapshot_for(target, number, cancels);
    if (target->trigger || target->deferred.count)
        vec_push(&target->deferred, (struct deferred_signal){.number = number,
                                                             .from_terminal = from_terminal,
                                                             .came_at = host_now()});
    else
        forward_signal(target, number, from_terminal);

    target->signalled |= asks_to_end;
    if (cancels)
        cancel(target, number);
}

static void on_command_status(struct target *target, int status)
{
    if (target->terminal)
        terminal_note_stop(target->terminal, WIFSTOPPED(status) ? WSTOPSIG(status) : 0);
    if (!WIFEXITED(status) && !WIFSIGNALED(status))
        return;

    target->child.pid = 0;
    target->ending.has_status = true;
    target->ending.wait_status = status;
    if (target->signalled && WIFSIGNALED(status))
        target->end_reason = END_REASON_INTERRUPTED;
    if (target->kill_at == NEVER)
        give_up_after(target, target->options->grace);
}

/* Returns whether we still have children. */
static bool reap_children(struct target *target)
{
    int flags = WNOHANG | __WALL | (target->terminal ? WUNTRACED | WCONTINUED : 0);
    int status;
    pid_t pid;
    while ((pid = waitpid(-1, &status, flags)) > 0)
        if (pid == target->child.pid)
            on_command_status(target, status);
    return pid == 0;
}

static bool command_is_gone(struct target *target, bool had_signal)
{
    if (!reap_children(target))
        return true;

    /* The remaining children may all be foreign. Finding that out reads all of /proc, so it is only done
     * after a signal, which may have been SIGCHLD. */
    if (target->child.pid || !target->foreign_children.count || !had_signal)
        return false;
    AUTO(pids) pids tree = {0};
    target_list_tree(target, &tree);
    return !tree.count;
}

static bool process_is_gone(struct target *target, const pids *followed)
{
    if (poll(&(struct pollfd){.fd = target->pidfd, .events = POLLIN}, 1, 0) <= 0)
        return false;
    give_up_after(target, target->options->grace);
    return !followed->count;
}

static bool cgroup_has_emptied(struct target *target, const pids *followed, int64_t now)
{
    if (now < target->next_poll_at)
        return false;
    target->next_poll_at = now + CGROUP_POLL_INTERVAL;

    AUTO(pids) pids members = {0};
    cgroup_members(target->cgroup, &members);
    bool populated = members.count || followed->count;

    /* A cgroup that starts empty is waited for. Its processes may come and go between two polls, or before
     * the first, and then only cgroup.events shows it. */
    bool changed = poll(&(struct pollfd){.fd = target->cgroup_events, .events = POLLPRI}, 1, 0) > 0;
    target->was_populated |= changed || populated;
    return target->was_populated && !populated;
}

static bool processes_are_gone(struct target *target, const pids *followed, bool had_signal, int64_t now)
{
    switch (target->scope.kind) {
    case SCOPE_COMMAND:
        return command_is_gone(target, had_signal);
    case SCOPE_PROCESS:
        return process_is_gone(target, followed);
    case SCOPE_CGROUP:
        return cgroup_has_emptied(target, followed, now);
    case SCOPE_HOST:
        break;
    }
    return false;
}

static void begin_timeout(struct target *target)
{
    target->kill_at = host_now() + target->options->grace;
    if (!is_command(target)) {
        give_up_after(target, 0);
        return;
    }

    if (!target->ending.cancelled_by)
        target->give_up_at = target->kill_at + KILL_WAIT;
    signal_tree(target, SIGTERM);
}

/* `trigger` is NULL if this needs no snapshot. */
static void time_out(struct target *target, const char *trigger)
{
    target->end_reason = END_REASON_TIMEOUT;
    if (trigger)
        request_snapshot(target, trigger);

    target->timeout_deferred = target->trigger != NULL;
    if (!target->timeout_deferred)
        begin_timeout(target);
}

void target_stall(struct target *target)
{
    bool is_running = target->child.pid || !is_command(target);
    if (!is_running || target->trigger || target->ended_at || target->end_reason != END_REASON_FINISHED)
        return;

    target->ending.stalled = true;
    time_out(target, "stall");
}

void target_enable_snapshots(struct target *target)
{
    target->takes_snapshots = true;
}

const char *target_snapshot_trigger(const struct target *target)
{
    return target->trigger;
}

int64_t target_cancelled_at(const struct target *target)
{
    return target->ending.cancelled_at;
}

static void forward_due_signal(struct target *target, int64_t now)
{
    if (!target->deferred.count || now < target->deferred.at[0].came_at + target->signal_lag)
        return;

    forward_signal(target, target->deferred.at[0].number, target->deferred.at[0].from_terminal);
    target->deferred.count--;
    memmove(target->deferred.at, target->deferred.at + 1,
            target->deferred.count * sizeof(*target->deferred.at));
}

void target_resume(struct target *target)
{
    int64_t now = host_now();

    if (target->deferred.count) {
        target->signal_lag = now - target->deferred.at[0].came_at;
        if (target->ending.cancelled_by && target->child.pid)
            target->give_up_at += target->signal_lag;
        forward_due_signal(target, now);
    }
    if (target->timeout_deferred && target->kill_at == NEVER)
        begin_timeout(target);

    target->timeout_deferred = false;
    target->trigger = NULL;
}

bool target_will_end_all(const struct target *target)
{
    return is_command(target) && target->timeout_deferred;
}

bool target_output_is_held_up(const struct target *target)
{
    return is_command(target) && output_tee_is_showing(target->tee);
}

static void enforce_timeout(struct target *target, int64_t now)
{
    if (target->kill_at != NEVER) {
        if (now >= target->kill_at && is_command(target))
            signal_tree(target, SIGKILL);
        return;
    }

    /* For attached processes, a timeout is the usual end of a recording. */
    if (target->options->timeout && now - target->began_at >= target->options->timeout)
        time_out(target, is_command(target) ? "timeout" : NULL);
}

bool target_has_ended(struct target *target, const pids *followed)
{
    bool had_signal = false;
    struct signalfd_siginfo info;
    while (read(target->signal_fd, &info, sizeof(info)) > 0) {
        on_signal(target, &info);
        had_signal = true;
    }
    if (target->ended_at)
        return true;

    /* A snapshot may be tracing our children, and waitpid would take their stops from it. */
    if (target->trigger)
        return false;

    int64_t now = host_now();
    forward_due_signal(target, now);
    if (!processes_are_gone(target, followed, had_signal, now)) {
        enforce_timeout(target, now);
        if (target->trigger || now < target->give_up_at)
            return false;

        if (is_command(target))
            target_list_tree(target, &target->survivors);
        if (target->options->dies_with_us)
            signal_tree(target, SIGKILL);
    }

    target->ended_at = now;
    target->ending.survivors = is_command(target) ? target->survivors.count : followed->count;
    if (is_command(target))
        output_tee_stop(target->tee);
    return true;
}

bool target_misses_output(struct target *target, const struct event *event)
{
    if (!target->terminal || target->bypassed_terminal || event->type != EVENT_WRITE ||
        file_kind_of(event->write.kind) != FILE_KIND_TERMINAL)
        return false;
    target->bypassed_terminal = terminal_is_real_path(target->terminal, event->write.path);
    return target->bypassed_terminal;
}

void target_abandon(struct target *target)
{
    if (!is_command(target))
        give_up_after(target, 0);
}

bool target_is_busy(struct target *target)
{
    return is_command(target) && !output_tee_has_stopped(target->tee);
}

/* Each survivor is a blind spot of its own, so that a claims file can trust it. */
static void report_survivors(struct target *target)
{
    size_t count = target->survivors.count;

    vec_each(pid, &target->survivors) {
        AUTO(buf) struct buf name = {0};
        AUTO(buf) struct buf remedy = {0};

        process_read(*pid, "comm", &name);
        buf_text(&name)[strcspn(buf_text(&name), "\n")] = '\0';
        AUTO_FREE char *reason = xprintf("%zu process%s outlived the recording (%s, pid %d)", count,
                                         count == 1 ? "" : "es", name.data, *pid);
        buf_puts(&remedy,
                 "make the command wait for its children, or raise --grace; if it is a daemon whose own "
                 "doings are out of scope, add the line: trusts ");
        words_quote(&remedy, name.data);
        sink_blind(target->sink, (struct blind_spot){.time = target->ended_at,
                                                     .pid = (uint32_t)*pid,
                                                     .affects = ASPECT_ALL,
                                                     .reason = reason,
                                                     .remedy = buf_text(&remedy),
                                                     .survivor = true});
    }
}

struct ending target_finish(struct target *target)
{
    report_survivors(target);

    struct ending *ending = &target->ending;
    ending->reason = end_reason_name(target->end_reason);

    int status = ending->wait_status;
    struct event event = {
        .type = EVENT_END,
        .pid = target->scope.pid,
        .time = host_now(),
        .end.reason = ending->reason,
        .end.status = WEXITSTATUS(status),
        .end.signal = WIFSIGNALED(status) ? WTERMSIG(status) : 0,
        .end.duration = target->ended_at - target->began_at,
        .end.survivors = ending->survivors,
        .end.unfinished = !ending->has_status,
        .end.stalled = ending->stalled ? target->options->stall : 0,
    };
    sink_emit(target->sink, &event);
    return *ending;
}

void target_free(struct target *target)
{
    if (!target)
        return;

    child_cleanup(&target->child);
    output_tee_free(target->tee);
    if (target->terminal) {
        sigset_t set = job_control_signals();
        sigprocmask(SIG_UNBLOCK, &set, NULL);
    }

    cgroup_free(target->cgroup);
    fd_cleanup(&target->watchdog);
    fd_cleanup(&target->cgroup_events);
    prctl(PR_SET_CHILD_SUBREAPER, 0);
    fd_cleanup(&target->signal_fd);
    fd_cleanup(&target->pidfd);
    pids_cleanup(&target->foreign_children);
    pids_cleanup(&target->survivors);
    free(target->deferred.at);

    /* The handled signals stay blocked: a second Ctrl-C must not cost the evidence that is about to be
     * written. */
    free(target);
}
