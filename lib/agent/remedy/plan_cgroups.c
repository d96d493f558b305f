/* Plans the actions that change a cgroup's limits, or restart the service that a cgroup holds. */
#include "agent/remedy/planners.h"

#include <inttypes.h>
#include <unistd.h>

#include "base/error.h"
#include "base/path.h"
#include "base/units.h"
#include "sys/cgroup.h"

/* A raised CPU limit is this multiple of the measured demand, so that it does not throttle again at once. */
#define CPU_HEADROOM 1.25
#define MIN_QUOTA_MICROSECONDS 1000 /* the kernel refuses less */
#define MIN_MEMORY_LIMIT (16 * MIB)

enum limit_change {
    LIMIT_LOWER,
    LIMIT_RAISE
};

static bool is_root_directory(const char *path)
{
    return strlen(path) <= 1;
}

/* Moves plan->cgroup up to the nearest directory whose path ends with `suffix`, or else to the root. */
static void ascend_to(struct plan *plan, const char *suffix)
{
    while (!ends_with(plan->cgroup, suffix) && !is_root_directory(plan->cgroup))
        replace_string(&plan->cgroup, path_dirname(plan->cgroup));
}

/* Sets plan->cgroup. A limit is lowered on the culprit's own cgroup. It is raised on the cgroup that the
 * signal is about, which may be an ancestor of that one. */
static int find_cgroup(const struct plan_input *input, const char *controller, enum limit_change change,
                       struct plan *plan)
{
    plan->cgroup = cgroup_of_controller((pid_t)input->culprit, controller);
    if (!plan->cgroup)
        return -1;

    if (change == LIMIT_RAISE)
        ascend_to(plan, input->subject);
    if (is_root_directory(plan->cgroup))
        return fail("it has left %s", input->subject);
    return 0;
}

static char *read_cgroup_file(const struct plan *plan, const char *name)
{
    AUTO_FREE char *path = xprintf("%s/%s", plan->cgroup, name);
    return setting_read(path);
}

static int adjust_cgroup_file(struct plan *plan, const struct knob *knob, const char *name, const char *value)
{
    AUTO_FREE char *path = xprintf("%s/%s", plan->cgroup, name);
    return adjustments_add_path(&plan->adjustments, knob, path, value);
}

static int plan_cpu_quota(const struct plan_input *input, enum limit_change change, double cpus,
                          struct plan *plan)
{
    if (find_cgroup(input, "cpu", change, plan) < 0)
        return -1;

    /* cgroup v2 has "QUOTA PERIOD" in one file, and v1 has a file for each. */
    AUTO_FREE char *v2_max = read_cgroup_file(plan, "cpu.max");
    AUTO_FREE char *v1_quota = read_cgroup_file(plan, "cpu.cfs_quota_us");
    AUTO_FREE char *v1_period = read_cgroup_file(plan, "cpu.cfs_period_us");
    const char *quota_text = v2_max ?: v1_quota;
    const char *period_text = v2_max ? strchr(v2_max, ' ') : v1_period;
    if (!quota_text || !period_text)
        return fail("its cgroup has no CPU controller");

    int64_t period = strtoll(period_text, NULL, 10);
    int64_t old_quota = strtoll(quota_text, NULL, 10);
    int64_t quota = MAX((int64_t)(cpus * (double)period), MIN_QUOTA_MICROSECONDS);
    bool limited = old_quota > 0; /* without a limit, v2 reads "max" and v1 reads -1 */
    if (change == LIMIT_RAISE && (!limited || quota <= old_quota))
        return fail("the host has no more CPU time to give it");
    if (change == LIMIT_LOWER && limited && quota >= old_quota)
        return fail("it already has a lower limit");

    AUTO_FREE char *value =
        v2_max ? xprintf("%" PRId64 " %" PRId64, quota, period) : xprintf("%" PRId64, quota);
    plan->description = xprintf("set a limit of %.2f CPUs on the cgroup of", cpus);
    return adjust_cgroup_file(plan, &knob_setting, v2_max ? "cpu.max" : "cpu.cfs_quota_us", value);
}

int plan_cpu_limit(const struct plan_input *input, struct plan *plan)
{
    return plan_cpu_quota(input, LIMIT_LOWER, LIMIT_FRACTION * (double)input->host_cpus, plan);
}

int plan_raise_cpu_limit(const struct plan_input *input, struct plan *plan)
{
    double cpus = MIN(input->cpus_wanted * CPU_HEADROOM, input->cpus_available);
    return plan_cpu_quota(input, LIMIT_RAISE, cpus, plan);
}

int plan_io_limit(const struct plan_input *input, struct plan *plan)
{
    AUTO_FREE char *device = disk_setting_read(input->subject, "dev");
    if (!device || find_cgroup(input, "blkio", LIMIT_LOWER, plan) < 0)
        return fail("there is no disk %s or no cgroup", input->subject);

    uint64_t rate = (uint64_t)MAX(input->disk_rate * LIMIT_FRACTION, (double)MIB);
    plan->description =
        xprintf("set a limit of %s a second for %s on the cgroup of", show_size(rate).text, input->subject);

    /* cgroup v2 has one line for the device, and its limits on operations a second are kept as they are. */
    AUTO_FREE char *v2_path = xprintf("%s/io.max", plan->cgroup);
    AUTO_FREE char *v2_line = knob_device_limit.read(&(struct adjustment){.path = v2_path, .new = device});
    const char *iops_limits = v2_line ? strstr(v2_line, " riops=") : NULL;
    if (iops_limits) {
        AUTO_FREE char *line =
            xprintf("%s rbps=%" PRIu64 " wbps=%" PRIu64 "%s", device, rate, rate, iops_limits);
        return adjust_cgroup_file(plan, &knob_device_limit, "io.max", line);
    }

    AUTO_FREE char *v1_line = xprintf("%s %" PRIu64, device, rate);
    if (adjust_cgroup_file(plan, &knob_device_limit, "blkio.throttle.read_bps_device", v1_line) < 0 ||
        adjust_cgroup_file(plan, &knob_device_limit, "blkio.throttle.write_bps_device", v1_line) < 0)
        return fail("its cgroup has no I/O controller");
    return 0;
}

/* Returns 0 for "max", and for a cgroup without the file. */
static uint64_t read_bytes(const struct plan *plan, const char *name)
{
    AUTO_FREE char *text = read_cgroup_file(plan, name);
    return text ? strtoull(text, NULL, 10) : 0;
}

/* Rounds down to whole megabytes. The kernel stores whole pages, and an undo expects to read back exactly the
 * value that was written. */
static int adjust_bytes(struct plan *plan, const char *name, uint64_t bytes)
{
    AUTO_FREE char *value = xprintf("%" PRIu64, bytes / MIB * MIB);
    return adjust_cgroup_file(plan, &knob_setting, name, value);
}

/* Sets only memory.high. A hard limit, which is all that cgroup v1 has, invokes the OOM killer, and a kill
 * cannot be undone. */
int plan_memory_limit(const struct plan_input *input, struct plan *plan)
{
    if (find_cgroup(input, "memory", LIMIT_LOWER, plan) < 0)
        return -1;

    uint64_t limit = read_bytes(plan, "memory.current") / 4 * 3;
    if (limit < MIN_MEMORY_LIMIT)
        return fail("its cgroup has no memory controller of version 2, or little memory");

    plan->description = xprintf("set a high mark of %s on the cgroup of", show_size(limit).text);
    return adjust_bytes(plan, "memory.high", limit);
}

int plan_raise_memory_limit(const struct plan_input *input, struct plan *plan)
{
    if (find_cgroup(input, "memory", LIMIT_RAISE, plan) < 0)
        return -1;

    uint64_t high = read_bytes(plan, "memory.high");
    uint64_t max = read_bytes(plan, "memory.max");
    if (!high && !max)
        return fail("its cgroup has no memory limit of version 2");

    /* The limit grows to four times its size, but by no more than half of the host's available memory. Less
     * than a quarter more is not worth an action. */
    uint64_t old_limit = MIN(high ?: UINT64_MAX, max ?: UINT64_MAX);
    uint64_t limit = old_limit + MIN(3 * old_limit, input->available_memory / 2);
    if (limit < old_limit + old_limit / 4)
        return fail("the host has no more memory to give it");

    plan->description = xprintf("set a memory limit of %s on the cgroup of", show_size(limit).text);
    if (max && max < limit && adjust_bytes(plan, "memory.max", limit) < 0)
        return -1;
    if (high && high < limit && adjust_bytes(plan, "memory.high", limit) < 0)
        return -1;
    return 0;
}

/* The unit's name comes from the kernel, and not from the stream. Units below user@.service are refused,
 * because they belong to a user's own systemd. */
int plan_restart(const struct plan_input *input, struct plan *plan)
{
    plan->cgroup = cgroup_of((pid_t)input->culprit);
    if (!plan->cgroup)
        return -1;

    ascend_to(plan, ".service");
    if (is_root_directory(plan->cgroup) || strstr(plan->cgroup, "/user@"))
        return fail("it is in no service of the system");

    const char *unit = path_basename(plan->cgroup);
    plan->description = xprintf("have systemd restart %s, with", unit);
    return adjustments_add_path(&plan->adjustments, &knob_restart, unit, "");
}
