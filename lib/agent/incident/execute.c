/* From a candidate to the host: whom it touches, whether they may be touched, and the doing of it. */
#include "agent/incident/incident.h"

#include <unistd.h>

#include "base/error.h"
#include "base/text.h"
#include "sys/proc_stats.h"

/* A family that forks can outrun one pass. Those that begin later inherit the change or, if stopped, never
 * begin. */
#define PASS_LIMIT 5
#define ADJUSTMENT_LIMIT 100000

int station_open_journal(struct station *station, bool making)
{
    AUTO_FREE char *path = station->journal ? NULL : journal_usual_path(making);
    if (!path || (!making && access(path, F_OK) < 0))
        return 0;
    return (station->journal = database_open(path, DATABASE_DURABLE)) ? 0 : -1;
}

struct occasion incident_occasion(const struct incident *incident)
{
    const struct event *event = incident->diagnosis->signal;
    return (struct occasion){.incident = event->signal.id,
                             .signal = event->signal.name,
                             .culprit = event->signal.culprit,
                             .pid = event->pid};
}

static int find_offenders(const struct diagnosis *diagnosis, pids *found)
{
    AUTO(pids) pids family = {0};
    const struct focus *focus = &diagnosis->focus;
    if (!focus->culprit || thread_started(focus->culprit) != focus->started)
        return fail("it has ended");
    vec_push(&family, (pid_t)focus->culprit);
    if (!focus->alone)
        processes_below((pid_t)focus->culprit, NULL, &family);
    vec_each(pid, &family) {
        struct thread_report facts;
        if (proc_read_process((uint32_t)*pid, false, &facts) &&
            strings_contain(&diagnosis->offenders, facts.name))
            vec_push(found, *pid);
    }
    return 0;
}

static void name_targets(const struct diagnosis *diagnosis, const pids *targets, struct buf *words)
{
    vec_each(name, &diagnosis->offenders) {
        buf_puts(words, name == diagnosis->offenders.at ? " " : " and ");
        text_word(words, *name);
    }
    buf_puts(words, targets->count == 1 ? " (pid" : " (pids");
    for (size_t i = 0; i < MIN(targets->count, 4); i++)
        buf_printf(words, "%s %d", i ? "," : "", targets->at[i]);
    if (targets->count > 4)
        buf_printf(words, " and %zu more", targets->count - 4);
    buf_char(words, ')');
}

int incident_plan(const struct incident *incident, const struct action *action, struct plan *plan,
                  struct buf *words)
{
    const struct policy *policy = &incident->station->policy;
    struct order order = diagnosis_order(incident->diagnosis);
    AUTO(pids) pids targets = {0};
    if (guard_action(policy, action) < 0 || find_offenders(incident->diagnosis, &targets) < 0 ||
        guard_processes(policy, &targets) < 0)
        return -1;
    order.targets = targets;
    if (action->plan(&order, plan) < 0 ||
        (plan->cgroup &&
         guard_cgroup(policy, plan->cgroup, action->traits & TRAIT_ON_CGROUP ? &targets : NULL) < 0))
        return -1;
    if (!plan->adjustments.count || plan->adjustments.count > ADJUSTMENT_LIMIT)
        return fail(plan->adjustments.count ? "it has too many threads" : "it would change nothing");
    buf_puts(words, plan->words);
    name_targets(incident->diagnosis, &targets, words);
    return 0;
}

/* Leaves in the plan only the threads that no earlier pass had. */
static void drop_known(struct plan *plan, struct map *known)
{
    AUTO(adjustments) adjustments all = plan->adjustments;
    plan->adjustments = (adjustments){0};
    vec_each(each, &all) {
        bool *seen = map_make(known, KEY(each->tid), sizeof(*seen));
        if (*seen && each->tid)
            continue;
        *seen = true;
        vec_push(&plan->adjustments, *each);
        *each = (struct adjustment){0};
    }
}

static int apply(struct incident *incident, struct plan *plan)
{
    const struct action *action = incident->chosen->action;
    AUTO(map) struct map known = {0};
    for (int pass = 1; drop_known(plan, &known), plan->adjustments.count; pass++) {
        AUTO(buf) struct buf words = {0};
        bool repeats = plan->adjustments.at->tid && !(action->traits & TRAIT_FINAL) && pass < PASS_LIMIT;
        if (journal_apply(incident->station->journal, incident->action, &plan->adjustments) < 0)
            return -1;
        plan_cleanup(plan);
        if (!repeats || incident_plan(incident, action, plan, &words) < 0)
            break;
    }
    return 0;
}

int incident_execute(struct incident *incident, struct buf *words)
{
    struct station *station = incident->station;
    struct occasion occasion = incident_occasion(incident);
    AUTO(plan) struct plan plan = {0};
    AUTO(buf) struct buf account = {0};
    if (incident_plan(incident, incident->chosen->action, &plan, words) < 0 ||
        station_open_journal(station, true) < 0 ||
        (incident->action = journal_begin(station->journal, incident->chosen->action, &occasion)) < 0)
        return -1;
    if (apply(incident, &plan) == 0)
        return 0;
    AUTO_FREE char *reason = xstrdup(error_message());
    bool left = journal_undo(station->journal, incident->action, "failed", &account) < 0 &&
                !(incident->chosen->action->traits & TRAIT_FINAL);
    AUTO_FREE char *also = left ? xprintf("; and %s", error_message()) : xstrdup("");
    return fail("%s%s", reason, also);
}
