#include "agent/remedy/catalogue.h"

#include <strings.h>

#include "base/error.h"
#include "base/text.h"
#include "agent/remedy/plans.h"

#define ON(trouble) (1U << TROUBLE_##trouble)
#define WHILE_IT_RUNS \
    (ON(CPU) | ON(DISK) | ON(MEMORY) | ON(MEMORY_GROWTH) | ON(DESCRIPTOR_GROWTH) | ON(DISK_GROWTH))
#define WHILE_IT_LIVES (WHILE_IT_RUNS | ON(LOCK) | ON(PORTS))

/* clang-format off */
const struct action actions[] = {
    {"renice", ON(CPU), RISK_LOW, TRAIT_BY_WEIGHT, 15.0 / 1024, plan_renice},
    {"idle", ON(CPU), RISK_LOW, TRAIT_BY_WEIGHT, 3.0 / 1024, plan_idle},
    {"affinity", ON(CPU), RISK_LOW, TRAIT_ONE_CPU, 1, plan_affinity},
    {"cpu_limit", ON(CPU), RISK_LOW, TRAIT_ON_CGROUP | TRAIT_CPU_CAP, LIMITED_PART, plan_cpu_limit},
    {"ionice", ON(DISK), RISK_LOW, TRAIT_NEEDS_HOST, 0.25, plan_ionice},
    {"io_limit", ON(DISK), RISK_LOW, TRAIT_ON_CGROUP, LIMITED_PART, plan_io_limit},
    {"memory_limit", ON(MEMORY), RISK_MEDIUM, TRAIT_ON_CGROUP, 0.3, plan_memory_limit},
    {"raise_cpu_limit", ON(CPU_LIMIT), RISK_MEDIUM, 0, 0, plan_raise_cpu_limit},
    {"raise_memory_limit", ON(MEMORY_LIMIT), RISK_MEDIUM, 0, 0.1, plan_raise_memory_limit},
    {"resume", ON(LOCK) | ON(BACKLOG), RISK_MEDIUM, TRAIT_NEEDS_HOST, 0, plan_resume},
    {"pause", WHILE_IT_RUNS, RISK_HIGH, TRAIT_TEMPORARY, 0, plan_pause},
    {"restart", WHILE_IT_LIVES | ON(BACKLOG), RISK_HIGH, TRAIT_FINAL | TRAIT_ON_CGROUP | TRAIT_NEEDS_HOST, 0, plan_restart},
    {"terminate", WHILE_IT_LIVES, RISK_HIGH, TRAIT_FINAL, 0, plan_terminate},
    {"sync", ON(MEMORY), RISK_LOW, TRAIT_FINAL | TRAIT_HOST_WIDE, 0.95, plan_sync},
    {"drop_caches", ON(MEMORY), RISK_MEDIUM, TRAIT_FINAL | TRAIT_HOST_WIDE, 0.95, plan_drop_caches},
    {"swappiness", ON(MEMORY), RISK_MEDIUM, TRAIT_HOST_WIDE, 0.7, plan_swappiness},
    {"writeback", ON(DISK), RISK_MEDIUM, TRAIT_HOST_WIDE, 0.8, plan_writeback},
    {"port_range", ON(PORTS), RISK_MEDIUM, TRAIT_HOST_WIDE, 0.1, plan_port_range},
    {0},
};
/* clang-format on */

const struct action *action_find(const char *name)
{
    struct suggestion suggestion = {name};
    action_each(action) {
        if (strcasecmp(action->name, name) == 0)
            return action;
        suggestion_offer(&suggestion, action->name);
    }
    error_set(0, "there is no action '%.80s'%s%s%s", name, suggestion.best ? "; did you mean '" : "",
              suggestion.best ?: "", suggestion.best ? "'?" : "");
    return NULL;
}

const char *risk_name(enum risk risk)
{
    return risk == RISK_LOW ? "low" : risk == RISK_MEDIUM ? "medium" : "high";
}

void plan_cleanup(struct plan *plan)
{
    adjustments_cleanup(&plan->adjustments);
    free(TAKE(plan->cgroup));
    free(TAKE(plan->words));
}
