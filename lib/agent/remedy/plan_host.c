/* Plans the actions that affect the whole host. */
#include "agent/remedy/planners.h"

#include <unistd.h>

#include "base/error.h"

#define LOWERED_SWAPPINESS 10
#define LOWERED_DIRTY_BACKGROUND_RATIO 3
#define WIDE_RANGE_FIRST_PORT 10240
#define WIDE_RANGE_LAST_PORT 65535

static int lower_vm_sysctl(struct plan *plan, const char *name, long lowered)
{
    AUTO_FREE char *path = xprintf("/proc/sys/vm/%s", name);
    AUTO_FREE char *current = setting_read(path);
    if (!current || strtol(current, NULL, 10) <= lowered)
        return fail("vm.%s is not above %ld", name, lowered);

    AUTO_FREE char *value = xprintf("%ld", lowered);
    plan->description = xprintf("lower vm.%s from %s to %ld because of", name, current, lowered);
    return adjustments_add_path(&plan->adjustments, &knob_setting, path, value);
}

int plan_swappiness(const struct plan_input *input, struct plan *plan)
{
    return lower_vm_sysctl(plan, "swappiness", LOWERED_SWAPPINESS);
}

/* If vm.dirty_background_bytes is set, the ratio reads 0 and is therefore left alone. */
int plan_writeback(const struct plan_input *input, struct plan *plan)
{
    return lower_vm_sysctl(plan, "dirty_background_ratio", LOWERED_DIRTY_BACKGROUND_RATIO);
}

int plan_port_range(const struct plan_input *input, struct plan *plan)
{
    static const char path[] = "/proc/sys/net/ipv4/ip_local_port_range";
    AUTO_FREE char *culprit_namespace = process_link((pid_t)input->culprit, "ns/net");
    AUTO_FREE char *own_namespace = process_link(getpid(), "ns/net");
    AUTO_FREE char *current = setting_read(path);
    if (!culprit_namespace || !own_namespace || !current || !streq(culprit_namespace, own_namespace))
        return fail("it is in another network namespace");

    long first_port = MIN(strtol(current, NULL, 10), WIDE_RANGE_FIRST_PORT);
    AUTO_FREE char *value = xprintf("%ld\t%d", first_port, WIDE_RANGE_LAST_PORT);
    plan->description = xstrdup("widen the range of local ports because of");
    return adjustments_add_path(&plan->adjustments, &knob_setting, path, value);
}

int plan_sync(const struct plan_input *input, struct plan *plan)
{
    plan->description = xstrdup("write out all dirty pages because of");
    return adjustments_add_path(&plan->adjustments, &knob_sync, "", "");
}

int plan_drop_caches(const struct plan_input *input, struct plan *plan)
{
    plan->description = xstrdup("drop the page cache because of");
    return adjustments_add_path(&plan->adjustments, &knob_drop_caches, "", "");
}
