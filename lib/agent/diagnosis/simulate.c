/* The models behind the predictions, and the confidence in each. ks-agent(1) gives the reasoning. */
#include "agent/diagnosis/simulate.h"

#include "base/units.h"

#define MAX_CONFIDENCE 95
/* Confidence grows with the predicted relief and with the offenders' share of the load, up to these. */
#define AMPLE_RELIEF 0.8
#define AMPLE_SHARE 0.6
#define MIN_DIVISOR 0.01
#define MILLISECONDS_PER_SECOND 1000

/* Returns the fraction of their time for which tasks wait, if they want so many CPUs and get so many. */
static double waiting_fraction(double cpus_wanted, double cpus_given)
{
    return cpus_wanted > cpus_given ? 1 - cpus_given / cpus_wanted : 0;
}

/* Models the scheduler as sharing the CPUs among runnable tasks by weight. Demands are in CPUs. */
static double remaining_cpu_harm(const struct diagnosis *diagnosis, const struct action_spec *action)
{
    double cpus = (double)diagnosis->host->pulse.cpus;
    double offender_demand = diagnosis->load / SECOND;
    double total_demand = offender_demand / MAX(diagnosis->share, MIN_DIVISOR);
    double other_demand = MAX(total_demand - offender_demand, MIN_DIVISOR);

    /* The CPUs that the other tasks get, before and after the action. */
    double before = cpus * other_demand / (other_demand + offender_demand);
    double after;
    if (action->traits & TRAIT_ONE_CPU) {
        after = cpus - 1 + 1 / (offender_demand + 1);
    } else if (action->traits & TRAIT_CPU_CAP) {
        after = cpus - action->residual_load * cpus;
    } else {
        bool ineffective = action->traits & TRAIT_BY_WEIGHT && !diagnosis->same_scheduling_group;
        double weight = ineffective ? 1 : action->residual_load;
        after = cpus * other_demand / (other_demand + weight * offender_demand);
    }

    double waiting_before = waiting_fraction(other_demand, before);
    return waiting_before > 0 ? MIN(waiting_fraction(other_demand, after) / waiting_before, 1) : 1;
}

/* A cgroup with a raised limit is still throttled for the time that it wants and the host cannot give. */
static double remaining_throttling(const struct diagnosis *diagnosis)
{
    struct plan_input input = diagnosis_plan_input(diagnosis);
    double cpus_short = MAX(input.cpus_wanted - input.cpus_available, 0);
    return MIN(cpus_short * MILLISECONDS_PER_SECOND / MAX(diagnosis->harm.figure, 1), 1);
}

/* Returns the fraction of the harm that would remain after the action. */
static double remaining_harm(const struct diagnosis *diagnosis, const struct action_spec *action)
{
    switch (diagnosis->problem) {
    case PROBLEM_CPU:
        return remaining_cpu_harm(diagnosis, action);
    case PROBLEM_CPU_LIMIT:
        return remaining_throttling(diagnosis);
    case PROBLEM_MEMORY_LIMIT:
        return action->residual_load;
    default:
        return 1 - diagnosis->share * (1 - action->residual_load);
    }
}

static unsigned confidence_in(const struct diagnosis *diagnosis, double relief)
{
    /* A cgroup at its own limit is the cause, however small its share of the host's load is. */
    bool at_own_limit = diagnosis->problem == PROBLEM_CPU_LIMIT || diagnosis->problem == PROBLEM_MEMORY_LIMIT;
    double blame = at_own_limit ? 1 : MIN(diagnosis->share / AMPLE_SHARE, 1);
    return (unsigned)round_figure(MAX_CONFIDENCE * MIN(relief / AMPLE_RELIEF, 1) * blame);
}

static const char *find_obstacle(const struct diagnosis *diagnosis, const struct action_spec *action)
{
    const struct signal_fields *signal = &diagnosis->signal->signal;
    if (action->traits & TRAIT_CPU_CAP && (streq(signal->cgroup, "/") || !*signal->cgroup))
        return "it has no cgroup of its own";

    /* A high-risk action stops the service now, which is worse than a leak that would stop it much later. */
    if (action->risk == RISK_HIGH && problem_is_growth(diagnosis->problem) &&
        severity_of(signal->severity) != SEVERITY_CRITICAL)
        return "nothing runs out in the next ten minutes";
    return NULL;
}

/* Ties keep the catalogue's order. */
static int least_risky_first(const void *left, const void *right)
{
    const struct candidate *a = left, *b = right;
    return COMPARE(a->action->risk, b->action->risk) ?: COMPARE(a->action, b->action);
}

void diagnosis_simulate(struct diagnosis *diagnosis)
{
    bool harmful = diagnosis->harm.figure >= MIN_HARM; /* false for NaN too */
    if (!diagnosis->offenders.count || !harmful)
        return;

    action_each(action) {
        if (!(action->treats & PROBLEM_BIT(diagnosis->problem)))
            continue;

        double remaining = MAX(MIN(remaining_harm(diagnosis, action), 1), 0);
        const char *obstacle = find_obstacle(diagnosis, action);
        vec_push(&diagnosis->candidates,
                 (struct candidate){.action = action,
                                    .predicted = diagnosis->harm.figure * remaining,
                                    .confidence = confidence_in(diagnosis, 1 - remaining),
                                    .obstacle = obstacle ? xstrdup(obstacle) : NULL});
    }
    vec_sort(&diagnosis->candidates, least_risky_first);
}
