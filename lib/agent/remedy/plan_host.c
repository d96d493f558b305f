#include "agent/remedy/plans.h"

#include <unistd.h>

#include "base/error.h"

static int lower_sysctl(struct plan *plan, const char *name, long bound)
{
    AUTO_FREE char *path = xprintf("/proc/sys/vm/%s", name);
    AUTO_FREE char *present = setting_read(path);
    AUTO_FREE char *value = xprintf("%ld", bound);
    if (!present || strtol(present, NULL, 10) <= bound)
        return fail("vm.%s is not above %ld", name, bound);
    plan->words = xprintf("lower vm.%s from %s to %ld because of", name, present, bound);
    return adjustments_add(&plan->adjustments, &knob_setting, 0, 0, path, value);
}

int plan_swappiness(const struct order *order, struct plan *plan)
{
    return lower_sysctl(plan, "swappiness", 10);
}

/* Where the limit is set in bytes the ratio reads 0, and is left alone. */
int plan_writeback(const struct order *order, struct plan *plan)
{
    return lower_sysctl(plan, "dirty_background_ratio", 3);
}

int plan_port_range(const struct order *order, struct plan *plan)
{
    static const char path[] = "/proc/sys/net/ipv4/ip_local_port_range";
    AUTO_FREE char *theirs = process_link((pid_t)order->culprit, "ns/net");
    AUTO_FREE char *ours = process_link(getpid(), "ns/net");
    AUTO_FREE char *present = setting_read(path);
    if (!theirs || !ours || !present || !streq(theirs, ours))
        return fail("it is in another network namespace");
    AUTO_FREE char *value = xprintf("%ld\t65535", MIN(strtol(present, NULL, 10), 10240));
    plan->words = xstrdup("widen the range of local ports because of");
    return adjustments_add(&plan->adjustments, &knob_setting, 0, 0, path, value);
}

int plan_sync(const struct order *order, struct plan *plan)
{
    plan->words = xstrdup("write out all dirty pages because of");
    return adjustments_add(&plan->adjustments, &knob_sync, 0, 0, "", "");
}

int plan_drop_caches(const struct order *order, struct plan *plan)
{
    plan->words = xstrdup("drop the page cache because of");
    return adjustments_add(&plan->adjustments, &knob_drop_caches, 0, 0, "", "");
}
