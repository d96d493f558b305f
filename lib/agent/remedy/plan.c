/* Maps each action of the catalogue to its planner. */
#include "agent/remedy/plan.h"

#include "agent/remedy/planners.h"

/* The switch has no default, so that the compiler reports an action without a planner. */
int plan_action(const struct action_spec *action, const struct plan_input *input, struct plan *plan)
{
    switch (action_id_of(action)) {
    case ACTION_RENICE:
        return plan_renice(input, plan);
    case ACTION_IDLE:
        return plan_idle(input, plan);
    case ACTION_AFFINITY:
        return plan_affinity(input, plan);
    case ACTION_CPU_LIMIT:
        return plan_cpu_limit(input, plan);
    case ACTION_IONICE:
        return plan_ionice(input, plan);
    case ACTION_IO_LIMIT:
        return plan_io_limit(input, plan);
    case ACTION_MEMORY_LIMIT:
        return plan_memory_limit(input, plan);
    case ACTION_RAISE_CPU_LIMIT:
        return plan_raise_cpu_limit(input, plan);
    case ACTION_RAISE_MEMORY_LIMIT:
        return plan_raise_memory_limit(input, plan);
    case ACTION_RESUME:
        return plan_resume(input, plan);
    case ACTION_PAUSE:
        return plan_pause(input, plan);
    case ACTION_RESTART:
        return plan_restart(input, plan);
    case ACTION_TERMINATE:
        return plan_terminate(input, plan);
    case ACTION_SYNC:
        return plan_sync(input, plan);
    case ACTION_DROP_CACHES:
        return plan_drop_caches(input, plan);
    case ACTION_SWAPPINESS:
        return plan_swappiness(input, plan);
    case ACTION_WRITEBACK:
        return plan_writeback(input, plan);
    case ACTION_PORT_RANGE:
        return plan_port_range(input, plan);
    }
    abort();
}

void plan_cleanup(struct plan *plan)
{
    adjustments_cleanup(&plan->adjustments);
    free(TAKE(plan->cgroup));
    free(TAKE(plan->description));
}
