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

struct target {
    const struct target_options *options;
    struct sink *sink;
    struct scope scope;
    struct cgroup *cgroup;
    struct relay *relay;
    struct terminal *terminal; /* belongs to the relay; NULL if we have none */
    struct child child;
    pids strangers; /* children that we had before, such as a shell's process substitution */
    sigset_t original_mask;
    int signals, pidfd, watchdog, cgroup_events;
    sigset_t handled;
    bool signalled, was_populated, wrote_past_terminal;
    int64_t began, ended, give_up_at, kill_at, next_look;
    struct ending ending;
    pids survivors;
};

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
    static const int handled[] = {SIGINT,  SIGTERM,  SIGHUP,  SIGQUIT, SIGUSR1,
                                  SIGUSR2, SIGWINCH, SIGCHLD, SIGPIPE};
    sigset_t set;
    sigemptyset(&set);
    for (size_t i = 0; i < LENGTH(handled); i++)
        sigaddset(&set, handled[i]);
    target->handled = set;
    signal(SIGCHLD, SIG_DFL); /* if it were ignored, the command's status would be thrown away */
    sigprocmask(SIG_BLOCK, &set, &target->original_mask);
    if (target->options->signal_mask)
        target->original_mask = *target->options->signal_mask;
    target->signals = signalfd(-1, &set, SFD_CLOEXEC | SFD_NONBLOCK);
    return target->signals < 0 ? fail_errno("cannot handle signals") : 0;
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

/* A command on a terminal of its own is not in our process group, so we pass these on and stop after it. */
static void handle_job_control(struct target *target)
{
    sigset_t set = job_control_signals();
    sigprocmask(SIG_BLOCK, &set, NULL);
    sigorset(&target->handled, &target->handled, &set);
    signalfd(target->signals, &target->handled, 0);
}

static int start_child(struct target *target, const struct credentials *credentials,
                       struct timeline *timeline)
{
    const struct target_options *options = target->options;
    if (terminal_open(credentials->uid, &target->terminal) < 0)
        return -1;
    target->relay =
        relay_new(options->stdout_taken ? STDERR_FILENO : STDOUT_FILENO, target->terminal, timeline);
    if (!target->relay)
        return -1;

    struct child_setup setup = {
        .argv = &options->command,
        .credentials = credentials,
        .cgroup = target->cgroup,
        .signal_mask = &target->original_mask,
        .traceable = true,
        .dies_with_us = options->dies_with_us,
    };
    relay_command_fds(target->relay, setup.output_fds);
    if (target->terminal) {
        setup.terminal = terminal_command_fd(target->terminal);
        setup.terminal_fds = terminal_inherited(target->terminal);
        handle_job_control(target);
    }
    if (child_start(&setup, &target->child) < 0)
        return -1;

    if (target->terminal) {
        vec_push(&target->strangers, target->child.leader.pid);
        terminal_begin(target->terminal, target->child.pid, target->child.group,
                       options->dies_with_us ? target->cgroup : NULL);
    }
    return 0;
}

static int start_command(struct target *target, struct timeline *timeline)
{
    AUTO(credentials) struct credentials credentials = {0};
    AUTO_FREE char *directory = getcwd(NULL, 0);
    if (!directory)
        return fail_errno("cannot find the working directory");
    if (credentials_find(target->options->user, &credentials) < 0)
        return -1;
    /* Orphans come to us, so the tree is empty exactly when we have no children, whatever cgroup they are in.
     */
    prctl(PR_SET_CHILD_SUBREAPER, 1);
    if (waitid(P_ALL, 0, &(siginfo_t){0}, WEXITED | WNOHANG | WNOWAIT) == 0)
        processes_below(getpid(), NULL, &target->strangers);
    target->cgroup = cgroup_create(); /* collectors that need one say so */
    if (target->options->dies_with_us && target->cgroup &&
        (target->watchdog = watchdog_start(target->cgroup)) < 0)
        return -1;
    if (start_child(target, &credentials, timeline) < 0)
        return -1;
    target->scope = (struct scope){
        .kind = SCOPE_COMMAND,
        .pid = target->child.pid,
        .cgroup = target->cgroup,
        .other_users = !credentials_is_invoker(&credentials),
    };
    AUTO(buf) struct buf argv = {0};
    vec_each(word, &target->options->command)
        buf_item(&argv, *word);
    AUTO(buf) struct buf environment = {0};
    for (char **variable = environ; *variable && target->options->keep_environment; variable++)
        buf_item(&environment, *variable);
    return sink_emit(target->sink, &(struct event){.type = EVENT_RUN,
                                                   .pid = target->child.pid,
                                                   .time = host_now(),
                                                   .run = {.argv = buf_bytes(&argv),
                                                           .directory = directory,
                                                           .uid = credentials.uid,
                                                           .home = credentials.home,
                                                           .environment = buf_bytes(&environment)}});
}

static int attach(struct target *target)
{
    const struct target_options *options = target->options;
    AUTO(buf) struct buf argv = {0};
    AUTO(buf) struct buf status = {0};
    target->ending.attached = true;
    pid_t pid = options->pid <= INT32_MAX ? (pid_t)options->pid : -1;
    if (pid) {
        target->pidfd = (int)syscall(SYS_pidfd_open, pid, 0);
        if (target->pidfd < 0)
            return fail_errno("cannot attach to process %lld", (long long)options->pid);
        process_read(pid, "cmdline", &argv);
        process_read(pid, "status", &status);
        if (argv.size && argv.data[argv.size - 1])
            buf_char(&argv, '\0');
    } else if (options->cgroup) {
        target->cgroup = cgroup_open(options->cgroup);
        if (!target->cgroup)
            return -1;
        target->cgroup_events = cgroup_watch(target->cgroup); /* the root needs none, as it is never empty */
    }
    target->scope = (struct scope){.kind = pid              ? SCOPE_PROCESS
                                           : target->cgroup ? SCOPE_CGROUP
                                                            : SCOPE_HOST,
                                   .pid = pid,
                                   .cgroup = target->cgroup,
                                   .other_users = true};
    AUTO_FREE char *directory = process_link(pid ? pid : getpid(), "cwd");
    sink_emit(target->sink, &(struct event){.type = EVENT_RUN,
                                            .pid = pid,
                                            .time = host_now(),
                                            .run = {.argv = buf_bytes(&argv),
                                                    .directory = directory ? directory : "/",
                                                    .uid = process_figure(buf_text(&status), "\nUid:"),
                                                    .attached = true}});
    return sink_blind(target->sink,
                      (struct blind_spot){.time = host_now(),
                                          .pid = pid,
                                          .affects = ASPECT_ALL,
                                          .reason = "recording began after the processes had started",
                                          .remedy = "start the command under ks-run"});
}

struct target *target_open(const struct target_options *options, struct timeline *timeline)
{
    AUTO(target) struct target *target = NEW(struct target);
    *target = (struct target){
        .options = options,
        .sink = timeline_sink(timeline),
        .child.channel = -1,
        .signals = -1,
        .pidfd = -1,
        .watchdog = -1,
        .cgroup_events = -1,
        .give_up_at = NEVER,
        .kill_at = NEVER,
        .ending.reason = "finished",
    };
    if (handle_signals(target) < 0 ||
        (options->command.count ? start_command(target, timeline) : attach(target)) < 0)
        return NULL;
    return TAKE(target);
}

const struct scope *target_scope(const struct target *target)
{
    return &target->scope;
}

int target_begin(struct target *target)
{
    if (target->relay && relay_start(target->relay) < 0)
        return -1;
    target->began = host_now();
    if (target->child.pid)
        target->ending.exec_errno = child_release(&target->child);
    return 0;
}

int target_fd(const struct target *target)
{
    return target->signals;
}

static void signal_tree(struct target *target, int signal)
{
    AUTO(pids) pids tree = {0};
    if (signal == SIGKILL && target->cgroup)
        cgroup_kill(target->cgroup);
    processes_below(getpid(), &target->strangers, &tree);
    vec_each(pid, &tree)
        kill(*pid, signal);
}

void scope_kill(const struct scope *scope)
{
    struct target *target = CONTAINER_OF(scope, struct target, scope);
    target->ending.reason = "enforced";
    target->kill_at = host_now();
    target->give_up_at = target->kill_at + 2 * SECOND;
    signal_tree(target, SIGKILL);
}

static void give_up_after(struct target *target, int64_t delay)
{
    target->give_up_at = MIN(target->give_up_at, host_now() + delay);
}

static void pass_signal(struct target *target, int number, bool from_terminal)
{
    pid_t command = target->child.pid;
    /* A command in our process group has had the terminal's signals already. */
    if (!target->terminal) {
        if (command && !from_terminal)
            kill(command, number);
        return;
    }

    /* The pseudo-terminal sends SIGWINCH itself, once it has the new size. */
    if (from_terminal && (number == SIGINT || number == SIGQUIT)) {
        terminal_signal(target->terminal, number);
    } else if (!from_terminal || number != SIGWINCH) {
        /* We cannot tell whether it was sent to us or to our job, of which the command would have been part.
         */
        bool whole_group = number != SIGUSR1 && number != SIGUSR2;
        if (whole_group)
            kill(-target->child.group, number);
        if (command && (!whole_group || getpgid(command) != target->child.group))
            kill(command, number);
    }
}

static void on_signal(struct target *target, const struct signalfd_siginfo *info)
{
    int number = (int)info->ssi_signo;
    struct sigaction action;
    bool from_terminal = info->ssi_code == SI_KERNEL, stops = number != SIGUSR1 && number != SIGUSR2;
    if (number == SIGTSTP || number == SIGTTIN || number == SIGTTOU) {
        /* We send these to our own process group when the command stops. */
        if (info->ssi_pid != (uint32_t)getpid())
            terminal_signal(target->terminal, number);
        return;
    }
    if (number == SIGCHLD || number == SIGPIPE ||
        (number == SIGHUP && sigaction(number, NULL, &action) == 0 && action.sa_handler == SIG_IGN))
        return;
    pass_signal(target, number, from_terminal);
    if (number == SIGWINCH || !stops)
        return;
    target->signalled = true;
    /* After Ctrl-C the command may well carry on: an editor, a shell. */
    if (!target->child.pid || !from_terminal || number == SIGHUP) {
        target->ending.reason = "interrupted";
        /* The last quarter of the grace is for hashing and for writing the evidence. */
        give_up_after(target, target->child.pid ? target->options->grace - target->options->grace / 4 : 0);
        if (!target->ending.cancelled_by) {
            target->ending.cancelled_by = number;
            target->ending.cancelled_at = host_now();
        }
    }
}

static bool command_tree_is_empty(struct target *target, bool children_changed)
{
    int status;
    pid_t pid;
    while ((pid = waitpid(-1, &status, WNOHANG | __WALL | (target->terminal ? WUNTRACED | WCONTINUED : 0))) >
           0) {
        if (pid != target->child.pid)
            continue;
        bool exited = WIFEXITED(status) || WIFSIGNALED(status);
        if (target->terminal)
            terminal_note_stop(target->terminal, WIFSTOPPED(status) ? WSTOPSIG(status) : 0);
        if (!exited)
            continue;
        target->child.pid = 0;
        target->ending.has_status = true;
        target->ending.wait_status = status;
        if (target->signalled && WIFSIGNALED(status))
            target->ending.reason = "interrupted";
        if (target->kill_at == NEVER)
            give_up_after(target, target->options->grace);
    }
    if (pid < 0 || target->child.pid || !target->strangers.count || !children_changed)
        return pid < 0;
    AUTO(pids) pids tree = {0};
    processes_below(getpid(), &target->strangers, &tree);
    return !tree.count;
}

static bool attached_are_gone(struct target *target, const pids *followed, int64_t now)
{
    if (target->scope.kind == SCOPE_PROCESS) {
        if (poll(&(struct pollfd){.fd = target->pidfd, .events = POLLIN}, 1, 0) <= 0)
            return false;
        give_up_after(target, target->options->grace);
        return !followed->count;
    }
    if (target->scope.kind == SCOPE_HOST || now < target->next_look)
        return false;
    AUTO(pids) pids members = {0};
    cgroup_members(target->cgroup, &members);
    target->next_look = now + 100 * MILLISECOND;

    /* An empty cgroup is waited for. Its processes may come and go between two looks, or before the first. */
    bool changed = poll(&(struct pollfd){.fd = target->cgroup_events, .events = POLLPRI}, 1, 0) > 0;
    target->was_populated |= changed || members.count || followed->count;
    return target->was_populated && !members.count && !followed->count;
}

static void enforce_timeout(struct target *target, int64_t now)
{
    if (target->options->timeout && now - target->began >= target->options->timeout &&
        target->kill_at == NEVER) {
        target->ending.reason = "timeout";
        target->kill_at = now + target->options->grace;
        /* A process stuck in the kernel outlives even SIGKILL. */
        target->give_up_at = target->relay ? target->kill_at + 2 * SECOND : now;
        if (target->relay)
            signal_tree(target, SIGTERM);
    } else if (now >= target->kill_at && target->relay) {
        signal_tree(target, SIGKILL);
    }
}

bool target_has_ended(struct target *target, const pids *followed)
{
    bool any_signal = false;
    for (struct signalfd_siginfo info; read(target->signals, &info, sizeof(info)) > 0; any_signal = true)
        on_signal(target, &info);
    if (target->ended)
        return true;
    int64_t now = host_now();
    bool gone =
        target->relay ? command_tree_is_empty(target, any_signal) : attached_are_gone(target, followed, now);
    if (!gone)
        enforce_timeout(target, now);
    if (!gone && now < target->give_up_at)
        return false;
    target->ended = now;
    if (!gone && target->relay)
        processes_below(getpid(), &target->strangers, &target->survivors);
    if (!gone && target->options->dies_with_us)
        signal_tree(target, SIGKILL);
    target->ending.survivors = target->relay ? target->survivors.count : followed->count;
    if (target->relay)
        relay_stop(target->relay);
    return true;
}

bool target_misses_output(struct target *target, const struct event *event)
{
    if (!target->terminal || target->wrote_past_terminal || event->type != EVENT_WRITE ||
        file_kind_of(event->write.kind) != FILE_KIND_TERMINAL)
        return false;
    target->wrote_past_terminal = terminal_is_at(target->terminal, event->write.path);
    return target->wrote_past_terminal;
}

void target_abandon(struct target *target)
{
    if (!target->relay)
        give_up_after(target, 0);
}

bool target_is_busy(struct target *target)
{
    return target->relay && !relay_has_stopped(target->relay);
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
        sink_blind(target->sink, (struct blind_spot){.time = target->ended,
                                                     .pid = (uint32_t)*pid,
                                                     .affects = ASPECT_ALL,
                                                     .reason = reason,
                                                     .remedy = buf_text(&remedy),
                                                     .survivor = true});
    }
}

struct ending target_finish(struct target *target)
{
    const struct ending *ending = &target->ending;
    int status = ending->wait_status;
    if (target->survivors.count)
        report_survivors(target);
    struct event end = {.type = EVENT_END,
                        .pid = target->scope.pid,
                        .time = host_now(),
                        .end = {.reason = ending->reason,
                                .status = WEXITSTATUS(status),
                                .signal = WIFSIGNALED(status) ? WTERMSIG(status) : 0,
                                .duration = target->ended - target->began,
                                .survivors = ending->survivors,
                                .unfinished = !ending->has_status}};
    sink_emit(target->sink, &end);
    return *ending;
}

void target_free(struct target *target)
{
    if (!target)
        return;
    child_cleanup(&target->child);
    relay_free(target->relay);
    if (target->terminal) {
        sigset_t set = job_control_signals();
        sigprocmask(SIG_UNBLOCK, &set, NULL);
    }
    cgroup_free(target->cgroup);
    fd_cleanup(&target->watchdog);
    fd_cleanup(&target->cgroup_events);
    prctl(PR_SET_CHILD_SUBREAPER, 0);
    fd_cleanup(&target->signals);
    fd_cleanup(&target->pidfd);
    pids_cleanup(&target->strangers);
    pids_cleanup(&target->survivors);
    /* The signals stay blocked: a second Ctrl-C must not cost the evidence that is about to be written. */
    free(target);
}
