/* The actions: one entry and one function each. Nothing else is ever done to a host, and no value comes from
 * a model. */
#pragma once

#include "agent/remedy/knobs.h"

/* What is wrong, as far as it matters for the cure. */
enum trouble {
    TROUBLE_OTHER,
    TROUBLE_CPU,
    TROUBLE_CPU_LIMIT, /* a cgroup is held back by its own */
    TROUBLE_DISK,
    TROUBLE_MEMORY,
    TROUBLE_MEMORY_LIMIT,
    TROUBLE_LOCK,
    TROUBLE_PORTS,
    TROUBLE_BACKLOG,
    TROUBLE_MEMORY_GROWTH,
    TROUBLE_DESCRIPTOR_GROWTH,
    TROUBLE_DISK_GROWTH,
    TROUBLE_COUNT
};

enum risk {
    RISK_LOW,
    RISK_MEDIUM,
    RISK_HIGH
};

enum trait {
    TRAIT_FINAL = 1 << 0, /* it cannot be undone */
    TRAIT_HOST_WIDE = 1 << 1,
    TRAIT_ON_CGROUP = 1 << 2,  /* it binds the culprit's whole cgroup */
    TRAIT_BY_WEIGHT = 1 << 3,  /* it works only among the tasks of one scheduling group */
    TRAIT_ONE_CPU = 1 << 4,    /* in place of `keeps`: the culprit is left one CPU */
    TRAIT_CPU_CAP = 1 << 5,    /* `keeps` is of the host's CPUs, not of the culprit's load */
    TRAIT_TEMPORARY = 1 << 6,  /* it is undone after a while even if it helped */
    TRAIT_NEEDS_HOST = 1 << 7, /* telemetry cannot tell whether it applies */
};

/* Whom an action is for, and the figures from which its values follow. */
struct order {
    pids targets; /* parents first */
    uint32_t culprit;
    const char *subject; /* the cgroup or the disk that is in trouble */
    uint64_t cpus, available;
    double cpus_wanted, cpus_idle; /* by that cgroup, and to be had for it */
    double disk_rate;              /* the targets' bytes a second */
};

struct plan {
    adjustments adjustments;
    char *cgroup; /* the directory whose members are all affected, or NULL */
    char *words;  /* such as "set nice 19 on" */
};

struct action {
    const char *name;
    unsigned eases; /* a bit for each trouble */
    enum risk risk;
    unsigned traits;
    double keeps; /* the part of the culprit's load that still harms others afterwards */
    /* Reads the host and changes nothing. It fails with the reason why the action does not apply. */
    int (*plan)(const struct order *order, struct plan *plan);
};

/* Of two that are as risky and as promising, the earlier is taken. Ends with an entry that has no name. */
extern const struct action actions[];

#define action_each(action) for (const struct action *action = actions; (action)->name; (action)++)

/* NULL with a suggestion. */
const struct action *action_find(const char *name);
const char *risk_name(enum risk risk);
void plan_cleanup(struct plan *plan);
