/* Decides who may be touched. It reads /proc, and trusts nothing that the stream says of a process. */
#include "agent/remedy/guard.h"

#include <unistd.h>

#include "base/error.h"
#include "base/glob.h"
#include "sys/cgroup.h"
#include "sys/proc_stats.h"

#define COMM_LENGTH 15 /* TASK_COMM_LEN - 1: the kernel truncates a process's name to this */
#define ANCESTOR_LIMIT 1000

/* An operator needs sshd to log in, and the agent needs its own pipeline to see what it has done. */
static const char *const always_protected[] = {"sshd", "sshd-*", "ks-watch", "ks-signal", "ks-agent"};

int guard_action(const struct policy *policy, const struct action_spec *action)
{
    if (!(policy->allowed & action_bit(action)))
        return fail("the policy does not allow it");
    if (policy->scope && action->traits & TRAIT_HOST_WIDE)
        return fail("it would reach beyond --scope");
    return 0;
}

static void add_with_ancestors(pid_t pid, pids *found)
{
    struct thread_report process;
    for (int depth = 0; pid > 0 && depth < ANCESTOR_LIMIT && !pids_contain(found, pid); depth++) {
        vec_push(found, pid);
        pid = proc_read_process((uint32_t)pid, false, &process) ? (pid_t)process.ppid : 0;
    }
}

static bool name_matches(const char *pattern, const char *name)
{
    bool may_be_truncated = strlen(name) == COMM_LENGTH;
    return glob_match_word(pattern, name) || (may_be_truncated && starts_with(pattern, name));
}

static bool user_matches(const char *uid, uint32_t pid)
{
    AUTO(buf) struct buf status = {0};
    return process_read((pid_t)pid, "status", &status) == 0 &&
           process_figure(buf_text(&status), "\nUid:") == strtoull(uid, NULL, 10);
}

static bool unit_matches(const char *pattern, uint32_t pid)
{
    AUTO(placement) struct placement placement = {0};
    proc_read_placement(pid, NULL, &placement);

    AUTO_FREE char *service = xprintf("%s.service", pattern);
    return placement.unit &&
           (glob_match_word(pattern, placement.unit) || glob_match_word(service, placement.unit));
}

static bool cgroup_matches(const char *pattern, uint32_t pid)
{
    AUTO(placement) struct placement placement = {0};
    proc_read_placement(pid, NULL, &placement);

    AUTO(globs) globs patterns = {0};
    globs_add(&patterns, "/", pattern);
    return globs_match(&patterns, placement.cgroup);
}

static bool selector_matches(const struct selector *selector, const struct thread_report *process)
{
    switch (selector->kind) {
    case SELECT_BY_NAME:
        return name_matches(selector->pattern, process->name);
    case SELECT_BY_USER:
        return user_matches(selector->pattern, process->pid);
    case SELECT_BY_UNIT:
        return unit_matches(selector->pattern, process->pid);
    case SELECT_BY_CGROUP:
        return cgroup_matches(selector->pattern, process->pid);
    }
    abort();
}

static bool any_selector_matches(const selectors *list, const struct thread_report *process)
{
    vec_each(selector, list)
        if (selector_matches(selector, process))
            return true;
    return false;
}

/* What is read once from the host, to check any number of processes against. */
struct process_guard {
    const struct policy *policy;
    pids agent_and_ancestors;
    pids scope_members;
};

static struct process_guard process_guard_read(const struct policy *policy)
{
    struct process_guard guard = {.policy = policy};
    add_with_ancestors(getpid(), &guard.agent_and_ancestors);
    if (policy->scope)
        cgroup_members(&(struct cgroup){.path = policy->scope}, &guard.scope_members);
    return guard;
}

static void process_guard_cleanup(struct process_guard *guard)
{
    pids_cleanup(&guard->agent_and_ancestors);
    pids_cleanup(&guard->scope_members);
}

static bool is_protected(const struct process_guard *guard, pid_t pid, const struct thread_report *process)
{
    if (pid == 1 || process->kernel || pids_contain(&guard->agent_and_ancestors, pid))
        return true;

    for (size_t i = 0; i < LENGTH(always_protected); i++)
        if (glob_match_word(always_protected[i], process->name))
            return true;
    return any_selector_matches(&guard->policy->protect, process);
}

/* Returns 1 if the process may be touched, 0 if it has ended, and -1 if it may not be touched. */
static int check_process(const struct process_guard *guard, pid_t pid)
{
    const struct policy *policy = guard->policy;
    struct thread_report process;
    if (!proc_read_process((uint32_t)pid, false, &process))
        return 0;

    if (is_protected(guard, pid, &process))
        return fail("%s (pid %d) is protected", process.name, pid);
    if (policy->scope && !pids_contain(&guard->scope_members, pid))
        return fail("%s (pid %d) is outside --scope", process.name, pid);
    if (policy->targets.count && !any_selector_matches(&policy->targets, &process))
        return fail("%s (pid %d) is not a target of the policy", process.name, pid);
    return 1;
}

int guard_processes(const struct policy *policy, pids *targets)
{
    AUTO(process_guard) struct process_guard guard = process_guard_read(policy);
    AUTO_FREE char *first_refusal = NULL;
    size_t kept = 0;
    vec_each(pid, targets) {
        int result = check_process(&guard, *pid);
        if (result > 0)
            targets->at[kept++] = *pid;
        else if (result < 0 && !first_refusal)
            first_refusal = xstrdup(error_message());
    }

    targets->count = kept;
    return kept ? 0 : fail("%s", first_refusal ?: "it has ended");
}

int guard_cgroup(const struct policy *policy, const char *directory, const pids *targets)
{
    AUTO(process_guard) struct process_guard guard = process_guard_read(policy);
    AUTO(pids) pids members = {0};
    cgroup_members(&(struct cgroup){.path = (char *)directory}, &members);

    AUTO(pids) pids targets_and_ancestors = {0};
    for (size_t i = 0; targets && i < targets->count; i++)
        add_with_ancestors(targets->at[i], &targets_and_ancestors);

    vec_each(pid, &members) {
        if (check_process(&guard, *pid) < 0)
            return fail_in("it shares its cgroup");
        if (!targets || pids_contain(&targets_and_ancestors, *pid))
            continue;

        /* A target's child is accepted, because it may have been forked after `targets` was listed. */
        struct thread_report process;
        if (proc_read_process((uint32_t)*pid, false, &process) && !pids_contain(targets, (pid_t)process.ppid))
            return fail("it shares its cgroup with %s (pid %d)", process.name, *pid);
    }
    return 0;
}
