#include "agent/remedy/plans.h"

#include <inttypes.h>
#include <unistd.h>

#include "base/error.h"
#include "base/path.h"
#include "base/units.h"
#include "sys/cgroup.h"

/* What a cgroup gets beyond what it was seen to want, so that it is not held back again at once. */
#define HEADROOM 1.25

/* The culprit's cgroup or, with `of_subject`, the one above it that the signal is about. */
static int find_cgroup(const struct order *order, const char *controller, bool of_subject, struct plan *plan)
{
    if (!(plan->cgroup = cgroup_of_controller((pid_t)order->culprit, controller)))
        return -1;
    while (of_subject && !ends_with(plan->cgroup, order->subject) && strlen(plan->cgroup) > 1)
        replace_string(&plan->cgroup, path_dirname(plan->cgroup));
    return strlen(plan->cgroup) > 1 ? 0 : fail("it has left %s", order->subject);
}

static char *read_in(const struct plan *plan, const char *name)
{
    AUTO_FREE char *path = xprintf("%s/%s", plan->cgroup, name);
    return setting_read(path);
}

static int adjust(struct plan *plan, const struct knob *knob, const char *name, const char *value)
{
    AUTO_FREE char *path = xprintf("%s/%s", plan->cgroup, name);
    return adjustments_add(&plan->adjustments, knob, 0, 0, path, value);
}

static int set_cpus(struct plan *plan, double cpus, bool raising)
{
    AUTO_FREE char *both = read_in(plan, "cpu.max");
    AUTO_FREE char *old_quota = read_in(plan, "cpu.cfs_quota_us");
    AUTO_FREE char *old_period = read_in(plan, "cpu.cfs_period_us");
    const char *period_text = both ? strchr(both, ' ') : old_period;
    if (!period_text || !(both ?: old_quota))
        return fail("its cgroup has no CPU controller");
    int64_t period = strtoll(period_text, NULL, 10), present = strtoll(both ?: old_quota, NULL, 10),
            quota = MAX((int64_t)(cpus * (double)period), 1000);
    if (raising ? present <= 0 || quota <= present : present > 0 && quota >= present)
        return fail(raising ? "the host has no more CPU time to give it" : "it already has a lower limit");
    AUTO_FREE char *value =
        both ? xprintf("%" PRId64 " %" PRId64, quota, period) : xprintf("%" PRId64, quota);
    plan->words = xprintf("set a limit of %.2f CPUs on the cgroup of", cpus);
    return adjust(plan, &knob_setting, both ? "cpu.max" : "cpu.cfs_quota_us", value);
}

int plan_cpu_limit(const struct order *order, struct plan *plan)
{
    return find_cgroup(order, "cpu", false, plan) < 0
               ? -1
               : set_cpus(plan, LIMITED_PART * (double)order->cpus, false);
}

int plan_raise_cpu_limit(const struct order *order, struct plan *plan)
{
    return find_cgroup(order, "cpu", true, plan) < 0
               ? -1
               : set_cpus(plan, MIN(order->cpus_wanted * HEADROOM, order->cpus_idle), true);
}

int plan_io_limit(const struct order *order, struct plan *plan)
{
    AUTO_FREE char *device = disk_attribute(order, "dev");
    uint64_t rate = (uint64_t)MAX(order->disk_rate * LIMITED_PART, (double)MIB);
    if (!device || find_cgroup(order, "blkio", false, plan) < 0)
        return fail("there is no disk %s or no cgroup", order->subject);
    AUTO_FREE char *path = xprintf("%s/io.max", plan->cgroup);
    AUTO_FREE char *present = knob_device_limit.read(&(struct adjustment){.path = path, .new = device});
    const char *other_limits = present ? strstr(present, " riops=") : NULL;
    AUTO_FREE char *value =
        other_limits ? xprintf("%s rbps=%" PRIu64 " wbps=%" PRIu64 "%s", device, rate, rate, other_limits)
                     : xprintf("%s %" PRIu64, device, rate);
    plan->words =
        xprintf("set a limit of %s a second for %s on the cgroup of", show_size(rate).text, order->subject);
    if (other_limits)
        return adjust(plan, &knob_device_limit, "io.max", value);
    return adjust(plan, &knob_device_limit, "blkio.throttle.read_bps_device", value) < 0 ||
                   adjust(plan, &knob_device_limit, "blkio.throttle.write_bps_device", value) < 0
               ? fail("its cgroup has no I/O controller")
               : 0;
}

/* 0 for "max", and for a cgroup without the file. */
static uint64_t read_bytes(const struct plan *plan, const char *name)
{
    AUTO_FREE char *text = read_in(plan, name);
    return text ? strtoull(text, NULL, 10) : 0;
}

/* The kernel keeps whole pages, and the value must read back as it was written. */
static int set_bytes(struct plan *plan, const char *name, uint64_t bytes)
{
    AUTO_FREE char *value = xprintf("%" PRIu64, bytes / MIB * MIB);
    return adjust(plan, &knob_setting, name, value);
}

/* Only the high mark: a maximum, which is all that version 1 has, kills, and that cannot be undone. */
int plan_memory_limit(const struct order *order, struct plan *plan)
{
    if (find_cgroup(order, "memory", false, plan) < 0)
        return -1;
    uint64_t limit = read_bytes(plan, "memory.current") / 4 * 3;
    if (limit < 16 * MIB)
        return fail("its cgroup has no memory controller of version 2, or little memory");
    plan->words = xprintf("set a high mark of %s on the cgroup of", show_size(limit).text);
    return set_bytes(plan, "memory.high", limit);
}

int plan_raise_memory_limit(const struct order *order, struct plan *plan)
{
    if (find_cgroup(order, "memory", true, plan) < 0)
        return -1;
    uint64_t high = read_bytes(plan, "memory.high"), most = read_bytes(plan, "memory.max"),
             present = MIN(high ?: UINT64_MAX, most ?: UINT64_MAX);
    if (!high && !most)
        return fail("its cgroup has no memory limit of version 2");
    uint64_t limit = present + MIN(3 * present, order->available / 2);
    if (limit < present + present / 4)
        return fail("the host has no more memory to give it");
    plan->words = xprintf("set a memory limit of %s on the cgroup of", show_size(limit).text);
    return (most && most < limit && set_bytes(plan, "memory.max", limit) < 0) ||
                   (high && high < limit && set_bytes(plan, "memory.high", limit) < 0)
               ? -1
               : 0;
}

/* The unit is taken from the kernel, and not from the stream. A user's own units are not the system's to
 * restart. */
int plan_restart(const struct order *order, struct plan *plan)
{
    if (!(plan->cgroup = cgroup_of((pid_t)order->culprit)))
        return -1;
    while (!ends_with(plan->cgroup, ".service") && strlen(plan->cgroup) > 1)
        replace_string(&plan->cgroup, path_dirname(plan->cgroup));
    if (strlen(plan->cgroup) <= 1 || strstr(plan->cgroup, "/user@"))
        return fail("it is in no service of the system");
    plan->words = xprintf("have systemd restart %s, with", path_basename(plan->cgroup));
    return adjustments_add(&plan->adjustments, &knob_restart, 0, 0, path_basename(plan->cgroup), "");
}
