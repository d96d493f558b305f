#include "agent/remedy/plans.h"

#include <sched.h>

#include "base/error.h"

#define IOPRIO_IDLE "24576"

static int adjust_targets(const struct order *order, struct plan *plan, const struct knob *knob,
                          const char *value, char *words)
{
    plan->words = words;
    vec_each(pid, &order->targets) {
        AUTO(pids) pids threads = {0};
        AUTO_FREE char *directory = xprintf("/proc/%d/task", *pid);
        if (knob->per_thread)
            processes_list(directory, &threads);
        else
            vec_push(&threads, *pid);
        vec_each(tid, &threads)
            adjustments_add(&plan->adjustments, knob, (uint32_t)*pid, (uint32_t)*tid, "", value);
    }
    return 0;
}

int plan_renice(const struct order *order, struct plan *plan)
{
    return adjust_targets(order, plan, &knob_nice, "19", xstrdup("set nice 19 on"));
}

int plan_idle(const struct order *order, struct plan *plan)
{
    AUTO_FREE char *policy = xprintf("%d", SCHED_IDLE);
    return adjust_targets(order, plan, &knob_policy, policy, xstrdup("give the idle scheduling class to"));
}

/* The last CPU that it may use, since the first tends to take the interrupts. */
int plan_affinity(const struct order *order, struct plan *plan)
{
    cpu_set_t set = {0};
    int cpu = CPU_SETSIZE - 1;
    for (size_t i = 0;
         i < order->targets.count && sched_getaffinity(order->targets.at[i], sizeof(set), &set) < 0; i++)
        ;
    if (!CPU_COUNT(&set))
        return fail_errno("cannot read its affinity");
    while (!CPU_ISSET(cpu, &set))
        cpu--;
    AUTO_FREE char *value = xprintf("%d ", cpu);
    return adjust_targets(order, plan, &knob_affinity, value, xprintf("leave only CPU %d to", cpu));
}

char *disk_attribute(const struct order *order, const char *name)
{
    AUTO_FREE char *path = xprintf("/sys/block/%s/%s", order->subject, name);
    return strchr(order->subject, '/') ? NULL : setting_read(path);
}

int plan_ionice(const struct order *order, struct plan *plan)
{
    AUTO_FREE char *scheduler = disk_attribute(order, "queue/scheduler");
    if (!scheduler || (!strstr(scheduler, "[bfq]") && !strstr(scheduler, "[mq-deadline]")))
        return fail("the scheduler of %s ignores priorities", order->subject);
    return adjust_targets(order, plan, &knob_ioprio, IOPRIO_IDLE, xstrdup("give the idle I/O class to"));
}

int plan_pause(const struct order *order, struct plan *plan)
{
    return adjust_targets(order, plan, &knob_stopped, "yes", xstrdup("stop"));
}

int plan_resume(const struct order *order, struct plan *plan)
{
    return adjust_targets(order, plan, &knob_stopped, "no", xstrdup("continue"));
}

int plan_terminate(const struct order *order, struct plan *plan)
{
    return adjust_targets(order, plan, &knob_terminate, "", xstrdup("send SIGTERM to"));
}
