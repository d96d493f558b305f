/* The execute phase finds the targets on the live host, checks them against the policy, and takes the action
 * through the journal. */
#include "agent/incident/phases.h"

#include "agent/remedy/guard.h"
#include "base/error.h"
#include "base/text.h"
#include "sys/proc_stats.h"

#define PASS_LIMIT 5
#define ADJUSTMENT_LIMIT 100000
#define PIDS_SHOWN 4

/* Adds the running processes in the culprit's tree that have an offender's name, parents first. */
static int find_targets(const struct diagnosis *diagnosis, pids *targets)
{
    const struct focus *focus = &diagnosis->focus;
    if (!focus->culprit || thread_start_time(focus->culprit) != focus->started)
        return fail("it has ended");

    AUTO(pids) pids tree = {0};
    vec_push(&tree, (pid_t)focus->culprit);
    if (!focus->culprit_only)
        processes_below((pid_t)focus->culprit, NULL, &tree);

    vec_each(pid, &tree) {
        struct thread_report process;
        if (proc_read_process((uint32_t)*pid, false, &process) &&
            strings_contain(&diagnosis->offenders, process.name))
            vec_push(targets, *pid);
    }
    return 0;
}

/* Appends text such as " make and cc1 (pids 7, 8, 9, 10 and 3 more)". */
static void format_targets(const struct diagnosis *diagnosis, const pids *targets, struct buf *out)
{
    vec_each(name, &diagnosis->offenders) {
        buf_puts(out, name == diagnosis->offenders.at ? " " : " and ");
        text_word(out, *name);
    }

    buf_puts(out, targets->count == 1 ? " (pid" : " (pids");
    for (size_t i = 0; i < MIN(targets->count, PIDS_SHOWN); i++)
        buf_printf(out, "%s %d", i ? "," : "", targets->at[i]);
    if (targets->count > PIDS_SHOWN)
        buf_printf(out, " and %zu more", targets->count - PIDS_SHOWN);
    buf_char(out, ')');
}

int incident_plan(const struct incident *incident, const struct action_spec *action, struct plan *plan,
                  struct buf *description)
{
    const struct policy *policy = &incident->context->policy;
    AUTO(pids) pids targets = {0};
    if (guard_action(policy, action) < 0 || find_targets(incident->diagnosis, &targets) < 0 ||
        guard_processes(policy, &targets) < 0)
        return -1;

    struct plan_input input = diagnosis_plan_input(incident->diagnosis);
    input.targets = targets;
    if (plan_action(action, &input, plan) < 0)
        return -1;

    /* An action that restricts a cgroup must not hit bystanders in it. One that raises a limit may. */
    const pids *sole_members = action->traits & TRAIT_ON_CGROUP ? &targets : NULL;
    if (plan->cgroup && guard_cgroup(policy, plan->cgroup, sole_members) < 0)
        return -1;
    if (!plan->adjustments.count)
        return fail("it would change nothing");
    if (plan->adjustments.count > ADJUSTMENT_LIMIT)
        return fail("it has too many threads");

    buf_puts(description, plan->description);
    format_targets(incident->diagnosis, &targets, description);
    return 0;
}

/* Removes from the plan the threads that are in `adjusted_tids`, and adds the others to that set. */
static void drop_adjusted_threads(struct plan *plan, struct map *adjusted_tids)
{
    AUTO(adjustments) adjustments all = plan->adjustments;
    plan->adjustments = (adjustments){0};
    vec_each(adjustment, &all) {
        bool *adjusted = map_make(adjusted_tids, KEY(adjustment->tid), sizeof(*adjusted));
        if (*adjusted && adjustment->tid)
            continue;

        *adjusted = true;
        vec_push(&plan->adjustments, *adjustment);
        *adjustment = (struct adjustment){0};
    }
}

/* Targets can fork between the planning and the change, so a reversible change to threads is planned and made
 * again until no new thread turns up. That ends soon: a thread that has been changed passes the change on to
 * its children or, if it was stopped, has none. */
static int apply_in_passes(struct incident *incident, struct plan *plan)
{
    const struct action_spec *action = incident->chosen->action;
    AUTO(map) struct map adjusted_tids = {0};
    for (int pass = 1;; pass++) {
        drop_adjusted_threads(plan, &adjusted_tids);
        if (!plan->adjustments.count)
            return 0;
        if (journal_apply(incident->context->journal, incident->journal_id, &plan->adjustments) < 0)
            return -1;

        bool changes_threads = plan->adjustments.at[0].tid;
        if (!changes_threads || !action_is_reversible(action) || pass == PASS_LIMIT)
            return 0;

        AUTO(buf) struct buf description = {0};
        plan_cleanup(plan);
        if (incident_plan(incident, action, plan, &description) < 0)
            return 0; /* nothing is left to change */
    }
}

/* Undoes an action that has failed part of the way, and fails with the original error. */
static int roll_back(struct incident *incident)
{
    AUTO_FREE char *reason = xstrdup(error_message());
    AUTO(buf) struct buf undo_summary = {0};
    bool undone = journal_undo(incident->context->journal, incident->journal_id, AGENT_OUTCOME_FAILED,
                               &undo_summary) == 0;
    if (undone || !action_is_reversible(incident->chosen->action))
        return fail("%s", reason);

    AUTO_FREE char *undo_error = xstrdup(error_message());
    return fail("%s; and %s", reason, undo_error);
}

static int take_action(struct incident *incident, struct buf *description)
{
    struct agent_context *context = incident->context;
    const struct action_spec *action = incident->chosen->action;
    AUTO(plan) struct plan plan = {0};
    if (incident_plan(incident, action, &plan, description) < 0 || agent_context_open_journal(context) < 0)
        return -1;

    struct action_reason reason = incident_action_reason(incident);
    incident->journal_id = journal_begin(context->journal, action, &reason);
    if (incident->journal_id < 0)
        return -1;

    if (apply_in_passes(incident, &plan) < 0)
        return roll_back(incident);
    return 0;
}

int incident_execute(struct incident *incident)
{
    AUTO(buf) struct buf description = {0};
    bool done = take_action(incident, &description) == 0;

    AUTO_FREE char *summary = xstrdup(done ? buf_text(&description) : error_message());
    incident_emit(incident, (struct phase_fields){.phase = agent_phase_name(AGENT_PHASE_EXECUTE),
                                                  .summary = summary,
                                                  .action = incident->chosen->action->name,
                                                  .outcome = agent_outcome_name(done ? AGENT_OUTCOME_DONE
                                                                                     : AGENT_OUTCOME_FAILED),
                                                  .undo = done ? (uint64_t)incident->journal_id : 0});
    return done ? 0 : -1;
}
