/* The table of actions. */
#include "agent/remedy/catalogue.h"

#include <strings.h>

#include "base/error.h"
#include "base/text.h"

/* The scheduler's weights, from sched_prio_to_weight[] and WEIGHT_IDLEPRIO in the kernel. */
#define WEIGHT_NICE_0 1024.0
#define WEIGHT_NICE_19 15.0
#define WEIGHT_SCHED_IDLE 3.0

#define GROWTH_PROBLEMS \
    (PROBLEM_BIT(PROBLEM_MEMORY_GROWTH) | PROBLEM_BIT(PROBLEM_DESCRIPTOR_GROWTH) | \
     PROBLEM_BIT(PROBLEM_DISK_GROWTH))
/* The problems that end when the culprit is stopped, and those that end when it exits. */
#define ENDED_BY_STOPPING \
    (PROBLEM_BIT(PROBLEM_CPU) | PROBLEM_BIT(PROBLEM_DISK) | PROBLEM_BIT(PROBLEM_MEMORY) | GROWTH_PROBLEMS)
#define ENDED_BY_EXITING (ENDED_BY_STOPPING | PROBLEM_BIT(PROBLEM_LOCK) | PROBLEM_BIT(PROBLEM_PORTS))

/* clang-format off */
const struct action_spec actions[] = {
    [ACTION_RENICE] = {
        .name = "renice",
        .treats = PROBLEM_BIT(PROBLEM_CPU),
        .risk = RISK_LOW,
        .traits = TRAIT_BY_WEIGHT,
        .residual_load = WEIGHT_NICE_19 / WEIGHT_NICE_0,
    },
    [ACTION_IDLE] = {
        .name = "idle",
        .treats = PROBLEM_BIT(PROBLEM_CPU),
        .risk = RISK_LOW,
        .traits = TRAIT_BY_WEIGHT,
        .residual_load = WEIGHT_SCHED_IDLE / WEIGHT_NICE_0,
    },
    [ACTION_AFFINITY] = {
        .name = "affinity",
        .treats = PROBLEM_BIT(PROBLEM_CPU),
        .risk = RISK_LOW,
        .traits = TRAIT_ONE_CPU,
        .residual_load = 1,
    },
    [ACTION_CPU_LIMIT] = {
        .name = "cpu_limit",
        .treats = PROBLEM_BIT(PROBLEM_CPU),
        .risk = RISK_LOW,
        .traits = TRAIT_ON_CGROUP | TRAIT_CPU_CAP,
        .residual_load = LIMIT_FRACTION,
    },
    [ACTION_IONICE] = {
        .name = "ionice",
        .treats = PROBLEM_BIT(PROBLEM_DISK),
        .risk = RISK_LOW,
        .traits = TRAIT_NEEDS_HOST,
        .residual_load = 0.25,
    },
    [ACTION_IO_LIMIT] = {
        .name = "io_limit",
        .treats = PROBLEM_BIT(PROBLEM_DISK),
        .risk = RISK_LOW,
        .traits = TRAIT_ON_CGROUP,
        .residual_load = LIMIT_FRACTION,
    },
    [ACTION_MEMORY_LIMIT] = {
        .name = "memory_limit",
        .treats = PROBLEM_BIT(PROBLEM_MEMORY),
        .risk = RISK_MEDIUM,
        .traits = TRAIT_ON_CGROUP,
        .residual_load = 0.3,
    },
    [ACTION_RAISE_CPU_LIMIT] = {
        .name = "raise_cpu_limit",
        .treats = PROBLEM_BIT(PROBLEM_CPU_LIMIT),
        .risk = RISK_MEDIUM,
        .residual_load = 0,
    },
    [ACTION_RAISE_MEMORY_LIMIT] = {
        .name = "raise_memory_limit",
        .treats = PROBLEM_BIT(PROBLEM_MEMORY_LIMIT),
        .risk = RISK_MEDIUM,
        .residual_load = 0.1,
    },
    [ACTION_RESUME] = {
        .name = "resume",
        .treats = PROBLEM_BIT(PROBLEM_LOCK) | PROBLEM_BIT(PROBLEM_BACKLOG),
        .risk = RISK_MEDIUM,
        .traits = TRAIT_NEEDS_HOST,
        .residual_load = 0,
    },
    [ACTION_PAUSE] = {
        .name = "pause",
        .treats = ENDED_BY_STOPPING,
        .risk = RISK_HIGH,
        .traits = TRAIT_TEMPORARY,
        .residual_load = 0,
    },
    [ACTION_RESTART] = {
        .name = "restart",
        .treats = ENDED_BY_EXITING | PROBLEM_BIT(PROBLEM_BACKLOG),
        .risk = RISK_HIGH,
        .traits = TRAIT_IRREVERSIBLE | TRAIT_ON_CGROUP | TRAIT_NEEDS_HOST,
        .residual_load = 0,
    },
    [ACTION_TERMINATE] = {
        .name = "terminate",
        .treats = ENDED_BY_EXITING,
        .risk = RISK_HIGH,
        .traits = TRAIT_IRREVERSIBLE,
        .residual_load = 0,
    },
    [ACTION_SYNC] = {
        .name = "sync",
        .treats = PROBLEM_BIT(PROBLEM_MEMORY),
        .risk = RISK_LOW,
        .traits = TRAIT_IRREVERSIBLE | TRAIT_HOST_WIDE,
        .residual_load = 0.95,
    },
    [ACTION_DROP_CACHES] = {
        .name = "drop_caches",
        .treats = PROBLEM_BIT(PROBLEM_MEMORY),
        .risk = RISK_MEDIUM,
        .traits = TRAIT_IRREVERSIBLE | TRAIT_HOST_WIDE,
        .residual_load = 0.95,
    },
    [ACTION_SWAPPINESS] = {
        .name = "swappiness",
        .treats = PROBLEM_BIT(PROBLEM_MEMORY),
        .risk = RISK_MEDIUM,
        .traits = TRAIT_HOST_WIDE,
        .residual_load = 0.7,
    },
    [ACTION_WRITEBACK] = {
        .name = "writeback",
        .treats = PROBLEM_BIT(PROBLEM_DISK),
        .risk = RISK_MEDIUM,
        .traits = TRAIT_HOST_WIDE,
        .residual_load = 0.8,
    },
    [ACTION_PORT_RANGE] = {
        .name = "port_range",
        .treats = PROBLEM_BIT(PROBLEM_PORTS),
        .risk = RISK_MEDIUM,
        .traits = TRAIT_HOST_WIDE,
        .residual_load = 0.1,
    },
    {0},
};
/* clang-format on */

const struct action_spec *action_find(const char *name)
{
    struct suggestion suggestion = {.typed = name};
    action_each(action) {
        if (strcasecmp(action->name, name) == 0)
            return action;
        suggestion_offer(&suggestion, action->name);
    }

    if (suggestion.best)
        error_set(0, "there is no action '%.80s'; did you mean '%s'?", name, suggestion.best);
    else
        error_set(0, "there is no action '%.80s'", name);
    return NULL;
}

const char *risk_name(enum risk risk)
{
    static const char *const names[] = {[RISK_LOW] = "low", [RISK_MEDIUM] = "medium", [RISK_HIGH] = "high"};
    return names[risk];
}

bool problem_is_growth(enum problem_kind problem)
{
    return PROBLEM_BIT(problem) & GROWTH_PROBLEMS;
}
