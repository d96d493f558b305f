/*
 * Forwards signals to a target, and decides when its recording ends.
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
#include "collect/session/target_state.h"

#include <poll.h>
#include <sys/signalfd.h>
#include <sys/wait.h>
#include <unistd.h>

#include "base/host.h"
#include "base/units.h"

/* How long to wait after SIGKILL. A process that is stuck in the kernel outlives even that signal. */
#define KILL_WAIT (2 * SECOND)
#define CGROUP_POLL_INTERVAL (100 * MILLISECOND)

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

void target_abandon(struct target *target)
{
    if (!is_command(target))
        give_up_after(target, 0);
}
