#include "agent/remedy/catalogue.h"

#include <strings.h>

#include "agent/remedy/plans.h"
#include "base/error.h"
#include "base/text.h"

#define ON(trouble) (1U << TROUBLE_##trouble)
#define WHILE_IT_RUNS \
    (ON(CPU) | ON(DISK) | ON(MEMORY) | ON(MEMORY_GROWTH) | ON(DESCRIPTOR_GROWTH) | ON(DISK_GROWTH))
#define WHILE_IT_LIVES (WHILE_IT_RUNS | ON(LOCK) | ON(PORTS))

/* clang-format off */
const struct action actions[] = {
    {.name = "renice", .eases = ON(CPU), .risk = RISK_LOW, .traits = TRAIT_BY_WEIGHT, .keeps = 15.0 / 1024, .plan = plan_renice},
    {.name = "idle", .eases = ON(CPU), .risk = RISK_LOW, .traits = TRAIT_BY_WEIGHT, .keeps = 3.0 / 1024, .plan = plan_idle},
    {.name = "affinity", .eases = ON(CPU), .risk = RISK_LOW, .traits = TRAIT_ONE_CPU, .keeps = 1, .plan = plan_affinity},
    {.name = "cpu_limit", .eases = ON(CPU), .risk = RISK_LOW, .traits = TRAIT_ON_CGROUP | TRAIT_CPU_CAP, .keeps = LIMITED_PART, .plan = plan_cpu_limit},
    {.name = "ionice", .eases = ON(DISK), .risk = RISK_LOW, .traits = TRAIT_NEEDS_HOST, .keeps = 0.25, .plan = plan_ionice},
    {.name = "io_limit", .eases = ON(DISK), .risk = RISK_LOW, .traits = TRAIT_ON_CGROUP, .keeps = LIMITED_PART, .plan = plan_io_limit},
    {.name = "memory_limit", .eases = ON(MEMORY), .risk = RISK_MEDIUM, .traits = TRAIT_ON_CGROUP, .keeps = 0.3, .plan = plan_memory_limit},
    {.name = "raise_cpu_limit", .eases = ON(CPU_LIMIT), .risk = RISK_MEDIUM, .traits = 0, .keeps = 0, .plan = plan_raise_cpu_limit},
    {.name = "raise_memory_limit", .eases = ON(MEMORY_LIMIT), .risk = RISK_MEDIUM, .traits = 0, .keeps = 0.1, .plan = plan_raise_memory_limit},
    {.name = "resume", .eases = ON(LOCK) | ON(BACKLOG), .risk = RISK_MEDIUM, .traits = TRAIT_NEEDS_HOST, .keeps = 0, .plan = plan_resume},
    {.name = "pause", .eases = WHILE_IT_RUNS, .risk = RISK_HIGH, .traits = TRAIT_TEMPORARY, .keeps = 0, .plan = plan_pause},
    {.name = "restart", .eases = WHILE_IT_LIVES | ON(BACKLOG), .risk = RISK_HIGH, .traits = TRAIT_FINAL | TRAIT_ON_CGROUP | TRAIT_NEEDS_HOST, .keeps = 0, .plan = plan_restart},
    {.name = "terminate", .eases = WHILE_IT_LIVES, .risk = RISK_HIGH, .traits = TRAIT_FINAL, .keeps = 0, .plan = plan_terminate},
    {.name = "sync", .eases = ON(MEMORY), .risk = RISK_LOW, .traits = TRAIT_FINAL | TRAIT_HOST_WIDE, .keeps = 0.95, .plan = plan_sync},
    {.name = "drop_caches", .eases = ON(MEMORY), .risk = RISK_MEDIUM, .traits = TRAIT_FINAL | TRAIT_HOST_WIDE, .keeps = 0.95, .plan = plan_drop_caches},
    {.name = "swappiness", .eases = ON(MEMORY), .risk = RISK_MEDIUM, .traits = TRAIT_HOST_WIDE, .keeps = 0.7, .plan = plan_swappiness},
    {.name = "writeback", .eases = ON(DISK), .risk = RISK_MEDIUM, .traits = TRAIT_HOST_WIDE, .keeps = 0.8, .plan = plan_writeback},
    {.name = "port_range", .eases = ON(PORTS), .risk = RISK_MEDIUM, .traits = TRAIT_HOST_WIDE, .keeps = 0.1, .plan = plan_port_range},
    {0},
};
/* clang-format on */

const struct action *action_find(const char *name)
{
    struct suggestion suggestion = {.typed = name};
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
