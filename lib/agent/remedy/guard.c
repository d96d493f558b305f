/* Holds actions and processes to a policy. */
#include "agent/remedy/policy.h"

#include <unistd.h>

#include "base/error.h"
#include "base/glob.h"
#include "sys/cgroup.h"
#include "sys/proc_stats.h"

#define NAME_LIMIT 15 /* the kernel cuts a process's name there */
#define ANCESTOR_LIMIT 1000

/* The way back in, and what the agent sees by. */
static const char *const always_protected[] = {"sshd", "sshd-*", "ks-watch", "ks-signal", "ks-agent"};

int guard_action(const struct policy *policy, const struct action *action)
{
    if (!(policy->allowed & action_bit(action)))
        return fail("the policy does not allow it");
    return policy->scope && action->traits & TRAIT_HOST_WIDE ? fail("it would reach beyond --scope") : 0;
}

static void add_ancestors(pid_t pid, pids *found)
{
    struct thread_report facts;
    for (int depth = 0; pid > 0 && depth < ANCESTOR_LIMIT && !pids_contain(found, pid); depth++) {
        vec_push(found, pid);
        pid = proc_read_process((uint32_t)pid, false, &facts) ? (pid_t)facts.ppid : 0;
    }
}

static bool selects(const struct selector *selector, const struct thread_report *facts)
{
    AUTO(placement) struct placement place = {0};
    AUTO(buf) struct buf status = {0};
    AUTO(globs) globs set = {0};
    switch (selector->by) {
    case BY_NAME:
        return glob_match_word(selector->pattern, facts->name) ||
               (strlen(facts->name) == NAME_LIMIT && starts_with(selector->pattern, facts->name));
    case BY_USER:
        return process_read((pid_t)facts->pid, "status", &status) == 0 &&
               process_figure(buf_text(&status), "\nUid:") == strtoull(selector->pattern, NULL, 10);
    case BY_UNIT:
        proc_read_placement(facts->pid, NULL, &place);
        buf_printf(&status, "%s.service", selector->pattern);
        return place.unit && (glob_match_word(selector->pattern, place.unit) ||
                              glob_match_word(buf_text(&status), place.unit));
    default:
        proc_read_placement(facts->pid, NULL, &place);
        globs_add(&set, "/", selector->pattern);
        return globs_match(&set, place.cgroup);
    }
}

static bool any_selects(const selectors *list, const struct thread_report *facts)
{
    vec_each(selector, list)
        if (selects(selector, facts))
            return true;
    return false;
}

/* What is the same for every process that is looked at in one go. */
struct bounds {
    const struct policy *policy;
    pids ours, scope;
};

static struct bounds bounds_of(const struct policy *policy)
{
    struct bounds bounds = {.policy = policy};
    add_ancestors(getpid(), &bounds.ours);
    if (policy->scope)
        cgroup_members(&(struct cgroup){.path = policy->scope}, &bounds.scope);
    return bounds;
}

static void bounds_cleanup(struct bounds *bounds)
{
    pids_cleanup(&bounds->ours);
    pids_cleanup(&bounds->scope);
}

/* 1 if it may be touched, and 0 if it has ended. */
static int check(const struct bounds *bounds, pid_t pid)
{
    struct thread_report facts;
    if (!proc_read_process((uint32_t)pid, false, &facts))
        return 0;
    bool spared = pid == 1 || facts.kernel || pids_contain(&bounds->ours, pid);
    for (size_t i = 0; i < LENGTH(always_protected); i++)
        spared |= glob_match_word(always_protected[i], facts.name);
    const char *why = spared || any_selects(&bounds->policy->protect, &facts)       ? "protected"
                      : bounds->policy->scope && !pids_contain(&bounds->scope, pid) ? "outside --scope"
                      : bounds->policy->targets.count && !any_selects(&bounds->policy->targets, &facts)
                          ? "not a target of the policy"
                          : NULL;
    return why ? fail("%s (pid %d) is %s", facts.name, pid, why) : 1;
}

int guard_processes(const struct policy *policy, pids *targets)
{
    AUTO(bounds) struct bounds bounds = bounds_of(policy);
    AUTO_FREE char *refusal = NULL;
    size_t kept = 0;
    vec_each(pid, targets) {
        int result = check(&bounds, *pid);
        if (result > 0)
            targets->at[kept++] = *pid;
        else if (result < 0 && !refusal)
            refusal = xstrdup(error_message());
    }
    targets->count = kept;
    return kept ? 0 : fail("%s", refusal ?: "it has ended");
}

int guard_cgroup(const struct policy *policy, const char *directory, const pids *only)
{
    AUTO(bounds) struct bounds bounds = bounds_of(policy);
    AUTO(pids) pids members = {0};
    AUTO(pids) pids family = {0};
    cgroup_members(&(struct cgroup){.path = (char *)directory}, &members);
    for (size_t i = 0; only && i < only->count; i++)
        add_ancestors(only->at[i], &family);
    vec_each(pid, &members) {
        struct thread_report facts;
        if (check(&bounds, *pid) < 0)
            return fail_in("it shares its cgroup");
        /* One that was forked since the list was made belongs to its parent. */
        if (only && !pids_contain(&family, *pid) && proc_read_process((uint32_t)*pid, false, &facts) &&
            !pids_contain(only, (pid_t)facts.ppid))
            return fail("it shares its cgroup with %s (pid %d)", facts.name, *pid);
    }
    return 0;
}
