/* Plans the actions that change or signal the target processes themselves. */
#include "agent/remedy/planners.h"

#include <sched.h>

#include "base/error.h"

#define IOPRIO_IDLE "24576" /* IOPRIO_PRIO_VALUE(IOPRIO_CLASS_IDLE, 0) */

static int adjust_targets(const struct plan_input *input, struct plan *plan, const struct knob *knob,
                          const char *value)
{
    vec_each(pid, &input->targets) {
        AUTO(pids) pids threads = {0};
        AUTO_FREE char *directory = xprintf("/proc/%d/task", *pid);
        if (knob->per_thread)
            processes_list(directory, &threads);
        else
            vec_push(&threads, *pid);

        vec_each(tid, &threads)
            adjustments_add_thread(&plan->adjustments, knob, (uint32_t)*pid, (uint32_t)*tid, value);
    }
    return 0;
}

int plan_renice(const struct plan_input *input, struct plan *plan)
{
    plan->description = xstrdup("set nice 19 on");
    return adjust_targets(input, plan, &knob_nice, "19");
}

int plan_idle(const struct plan_input *input, struct plan *plan)
{
    AUTO_FREE char *policy = xprintf("%d", SCHED_IDLE);
    plan->description = xstrdup("give the idle scheduling class to");
    return adjust_targets(input, plan, &knob_policy, policy);
}

/* Leaves the targets the last CPU that they may use, since the first one tends to handle the interrupts. */
int plan_affinity(const struct plan_input *input, struct plan *plan)
{
    cpu_set_t allowed = {0};
    vec_each(pid, &input->targets)
        if (sched_getaffinity(*pid, sizeof(allowed), &allowed) == 0)
            break;
    if (!CPU_COUNT(&allowed))
        return fail_errno("cannot read its affinity");

    int cpu = CPU_SETSIZE - 1;
    while (!CPU_ISSET(cpu, &allowed))
        cpu--;

    AUTO_FREE char *value = xprintf("%d ", cpu);
    plan->description = xprintf("leave only CPU %d to", cpu);
    return adjust_targets(input, plan, &knob_affinity, value);
}

int plan_ionice(const struct plan_input *input, struct plan *plan)
{
    AUTO_FREE char *scheduler = disk_setting_read(input->subject, "queue/scheduler");
    if (!scheduler || (!strstr(scheduler, "[bfq]") && !strstr(scheduler, "[mq-deadline]")))
        return fail("the scheduler of %s ignores priorities", input->subject);

    plan->description = xstrdup("give the idle I/O class to");
    return adjust_targets(input, plan, &knob_ioprio, IOPRIO_IDLE);
}

int plan_pause(const struct plan_input *input, struct plan *plan)
{
    plan->description = xstrdup("stop");
    return adjust_targets(input, plan, &knob_stopped, "yes");
}

int plan_resume(const struct plan_input *input, struct plan *plan)
{
    plan->description = xstrdup("continue");
    return adjust_targets(input, plan, &knob_stopped, "no");
}

int plan_terminate(const struct plan_input *input, struct plan *plan)
{
    plan->description = xstrdup("send SIGTERM to");
    return adjust_targets(input, plan, &knob_terminate, "");
}
