/*
 * Describes the actions that the agent can take. Nothing else is ever done to a host.
 *
 * The catalogue is data only: it is enough to simulate an action and to name one in a policy. The code that
 * carries an action out is behind plan.h, so a tool that only explains, such as ks-mcp, does not link it.
 */
#pragma once

#include "sys/processes.h"

/* What is wrong with a host, in as much detail as the choice of an action needs. */
enum problem_kind {
    PROBLEM_OTHER, /* no action treats it */
    PROBLEM_CPU,
    PROBLEM_CPU_LIMIT, /* a cgroup is throttled by its own quota */
    PROBLEM_DISK,
    PROBLEM_MEMORY,
    PROBLEM_MEMORY_LIMIT, /* a cgroup reclaims at its own limit */
    PROBLEM_LOCK,
    PROBLEM_PORTS,
    PROBLEM_BACKLOG,
    PROBLEM_MEMORY_GROWTH,
    PROBLEM_DESCRIPTOR_GROWTH,
    PROBLEM_DISK_GROWTH,
    PROBLEM_COUNT
};

/* The index of an action in actions[]. Of two that are equally risky and promising, the earlier is taken. */
enum action_id {
    ACTION_RENICE,
    ACTION_IDLE,
    ACTION_AFFINITY,
    ACTION_CPU_LIMIT,
    ACTION_IONICE,
    ACTION_IO_LIMIT,
    ACTION_MEMORY_LIMIT,
    ACTION_RAISE_CPU_LIMIT,
    ACTION_RAISE_MEMORY_LIMIT,
    ACTION_RESUME,
    ACTION_PAUSE,
    ACTION_RESTART,
    ACTION_TERMINATE,
    ACTION_SYNC,
    ACTION_DROP_CACHES,
    ACTION_SWAPPINESS,
    ACTION_WRITEBACK,
    ACTION_PORT_RANGE,
};

/* A scale: a greater value is a greater risk. */
enum risk {
    RISK_LOW,
    RISK_MEDIUM,
    RISK_HIGH
};

enum action_trait {
    TRAIT_IRREVERSIBLE = 1 << 0, /* the manual and the journal call such an action "final" */
    TRAIT_HOST_WIDE = 1 << 1,
    TRAIT_ON_CGROUP = 1 << 2,  /* it restricts the culprit's whole cgroup */
    TRAIT_BY_WEIGHT = 1 << 3,  /* it works only among the tasks of one scheduling group */
    TRAIT_ONE_CPU = 1 << 4,    /* the culprit is left one CPU, and residual_load does not apply */
    TRAIT_CPU_CAP = 1 << 5,    /* residual_load is a fraction of the host's CPUs, not of the culprit's load */
    TRAIT_TEMPORARY = 1 << 6,  /* it is undone after a while even if it helped */
    TRAIT_NEEDS_HOST = 1 << 7, /* only the live host can tell whether it applies, and telemetry cannot */
};

/* The fraction that cpu_limit leaves the culprit of the host's CPUs, and io_limit of its disk traffic. */
#define LIMIT_FRACTION 0.1

struct action_spec {
    const char *name;
    unsigned treats; /* a PROBLEM_BIT() for each problem that it may relieve */
    enum risk risk;
    unsigned traits;      /* enum action_trait */
    double residual_load; /* the fraction of the culprit's load that still harms others afterwards */
};

#define PROBLEM_BIT(problem) (1U << (problem))

/* The processes that an action is for, and the measured figures from which its values are computed. No value
 * ever comes from a language model. */
struct plan_input {
    pids targets; /* parents first */
    uint32_t culprit;
    const char *subject; /* the cgroup or the disk that has the problem */
    uint64_t host_cpus, available_memory;
    double cpus_wanted;    /* what that cgroup uses, plus the time for which it is throttled */
    double cpus_available; /* what that cgroup uses, plus the host's idle time */
    double disk_rate;      /* the targets' bytes a second */
};

/* The name that stands for doing nothing, in phase events and in a language model's proposal. */
#define NO_ACTION_NAME "none"

/* Ends with an entry that has no name. */
extern const struct action_spec actions[];

#define action_each(action) for (const struct action_spec *action = actions; (action)->name; (action)++)

static inline enum action_id action_id_of(const struct action_spec *action)
{
    return (enum action_id)(action - actions);
}

static inline bool action_is_reversible(const struct action_spec *action)
{
    return !(action->traits & TRAIT_IRREVERSIBLE);
}

/* Returns NULL if there is no such action, with an error that suggests a similar name. */
const struct action_spec *action_find(const char *name);
const char *risk_name(enum risk risk);
/* Whether something is being used up over time, as opposed to being contended for now. */
bool problem_is_growth(enum problem_kind problem);
