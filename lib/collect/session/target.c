/* Starts or attaches to the processes that a session records, and reports their start and their end. */
#include "collect/session/target_state.h"

#include <sys/prctl.h>
#include <sys/signalfd.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <unistd.h>

#include "base/error.h"
#include "base/file.h"
#include "base/host.h"
#include "base/text.h"
#include "base/words.h"
#include "sys/watchdog.h"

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
    if (terminal_open(credentials->uid, options->start.typed, &target->terminal) < 0)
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
        .environment = options->start.environment,
        .steering = options->start.steering,
        .wanted_pid = options->start.wanted_pid,
        .prepare = options->start.prepare,
        .context = options->start.context,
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
    return options->start.forked ? options->start.forked(options->start.context) : 0;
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
        .run.replays = target->options->start.replays,
        .run.replays_duration = target->options->start.replays_duration,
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

int scope_install_filter(const struct scope *scope, struct bytes program)
{
    return child_install_filter(&CONTAINER_OF(scope, struct target, scope)->child, program);
}

bool target_misses_output(struct target *target, const struct event *event)
{
    if (!target->terminal || target->bypassed_terminal || event->type != EVENT_WRITE ||
        file_kind_of(event->write.kind) != FILE_KIND_TERMINAL)
        return false;
    target->bypassed_terminal = terminal_is_real_path(target->terminal, event->write.path);
    return target->bypassed_terminal;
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
