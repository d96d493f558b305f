/* What each action would make of the harm. ks-agent(1) gives the reasoning. */
#include "agent/diagnosis/diagnosis.h"

#include "base/units.h"

#define MOST_CONFIDENCE 95
/* From this relief on, and from this share of the load, more does not make a fix surer. */
#define AMPLE_RELIEF 0.8
#define AMPLE_SHARE 0.6

/* The part of their time that the others wait, if they want so many CPUs and are left so many. */
static double waiting_part(double wanted, double left)
{
    return wanted > left ? 1 - left / wanted : 0;
}

/* The CPUs are shared among runnable tasks by weight. */
static double cpu_remainder(const struct diagnosis *diagnosis, const struct action *action)
{
    double cpus = (double)diagnosis->host->pulse.cpus, theirs = diagnosis->load / SECOND,
           others = MAX(theirs / MAX(diagnosis->share, 0.01) - theirs, 0.01);
    double weight = action->traits & TRAIT_BY_WEIGHT && !diagnosis->same_group ? 1 : action->keeps;
    double now = cpus * others / (others + theirs),
           then = action->traits & TRAIT_ONE_CPU   ? cpus - 1 + 1 / (theirs + 1)
                  : action->traits & TRAIT_CPU_CAP ? cpus - action->keeps * cpus
                                                   : cpus * others / (others + weight * theirs);
    return waiting_part(others, now) > 0 ? MIN(waiting_part(others, then) / waiting_part(others, now), 1) : 1;
}

/* The part of the harm that would be left. */
static double remainder_after(const struct diagnosis *diagnosis, const struct action *action)
{
    struct order order = diagnosis_order(diagnosis);
    switch (diagnosis->trouble) {
    case TROUBLE_CPU:
        return cpu_remainder(diagnosis, action);
    case TROUBLE_CPU_LIMIT:
        return MIN(MAX(order.cpus_wanted - order.cpus_idle, 0) * 1000 / MAX(diagnosis->harm.figure, 1), 1);
    case TROUBLE_MEMORY_LIMIT:
        return action->keeps;
    default:
        return 1 - diagnosis->share * (1 - action->keeps);
    }
}

static const char *find_obstacle(const struct diagnosis *diagnosis, const struct action *action)
{
    const struct signal_fields *signal = &diagnosis->signal->signal;
    if (action->traits & TRAIT_CPU_CAP && (streq(signal->cgroup, "/") || !*signal->cgroup))
        return "it has no cgroup of its own";
    /* Stopping a service today is a poor cure for what would stop it next week. */
    if (action->risk == RISK_HIGH && trouble_is_growth(diagnosis->trouble) &&
        severity_of(signal->severity) != SEVERITY_CRITICAL)
        return "nothing runs out in the next ten minutes";
    return NULL;
}

static int by_caution(const void *left, const void *right)
{
    const struct candidate *a = left, *b = right;
    return COMPARE(a->action->risk, b->action->risk) ?: COMPARE(a->action, b->action);
}

void diagnosis_simulate(struct diagnosis *diagnosis)
{
    if (!diagnosis->offenders.count || !(diagnosis->harm.figure >= LEAST_HARM))
        return;
    action_each(action) {
        if (!(action->eases & 1U << diagnosis->trouble))
            continue;
        double remainder = MAX(MIN(remainder_after(diagnosis, action), 1), 0),
               blame = diagnosis->trouble == TROUBLE_CPU_LIMIT || diagnosis->trouble == TROUBLE_MEMORY_LIMIT
                           ? 1
                           : MIN(diagnosis->share / AMPLE_SHARE, 1);
        const char *obstacle = find_obstacle(diagnosis, action);
        vec_push(&diagnosis->candidates,
                 (struct candidate){.action = action,
                                    .predicted = diagnosis->harm.figure * remainder,
                                    .confidence = (unsigned)whole_figure(
                                        MOST_CONFIDENCE * MIN((1 - remainder) / AMPLE_RELIEF, 1) * blame),
                                    .obstacle = obstacle ? xstrdup(obstacle) : NULL});
    }
    vec_sort(&diagnosis->candidates, by_caution);
}
