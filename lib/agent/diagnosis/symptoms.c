/* The tables that describe each kind of problem. */
#include "agent/diagnosis/symptoms.h"

#include "base/units.h"

/* clang-format off */
const struct symptom symptoms[PROBLEM_COUNT] = {
    [PROBLEM_OTHER] = {
        .unit = "",
    },
    [PROBLEM_CPU] = {
        .load_metric = METRIC_DEMAND,
        .harm_metric = METRIC_WAITING,
        .work_metric = METRIC_RUNNING,
        .unit = "ms waited a second",
        .unit_size = MILLISECOND,
        .mechanism = "the CPUs' queues grow",
    },
    [PROBLEM_CPU_LIMIT] = {
        .load_metric = METRIC_DEMAND,
        .harm_gauge = GAUGE_THROTTLED,
        .unit = "ms throttled a second",
        .unit_size = MILLISECOND,
        .mechanism = "its cgroup uses up its quota in each period",
    },
    [PROBLEM_DISK] = {
        .load_metric = METRIC_DISK,
        .harm_metric = METRIC_BLOCKING,
        .work_metric = METRIC_DISK,
        .unit = "ms blocked a second",
        .unit_size = MILLISECOND,
        .mechanism = "others' requests queue behind its own",
    },
    [PROBLEM_MEMORY] = {
        .load_metric = METRIC_MEMORY,
        .harm_metric = METRIC_BLOCKING,
        .work_metric = METRIC_RUNNING,
        .unit = "ms blocked a second",
        .unit_size = MILLISECOND,
        .mechanism = "others' pages are pushed out and read again",
    },
    [PROBLEM_MEMORY_LIMIT] = {
        .load_metric = METRIC_MEMORY,
        .harm_gauge = GAUGE_CGROUP_STALL,
        .unit = "ms stalled a second",
        .unit_size = MILLISECOND,
        .mechanism = "its cgroup reclaims at its own limit",
    },
    [PROBLEM_LOCK] = {
        .harm_metric = METRIC_BLOCKING,
        .unit = "ms blocked a second",
        .unit_size = MILLISECOND,
        .mechanism = "it holds a file lock and does not let go",
    },
    [PROBLEM_PORTS] = {
        .load_metric = METRIC_PORTS,
        .harm_metric = METRIC_PORTS,
        .unit = "connects refused a second",
        .unit_size = 1,
        .mechanism = "no local port is left",
    },
    [PROBLEM_BACKLOG] = {
        .harm_gauge = GAUGE_OVERFLOWS,
        .unit = "connections dropped a second",
        .unit_size = 1,
        .mechanism = "it does not accept as fast as clients come",
    },
    [PROBLEM_MEMORY_GROWTH] = {
        .harm_gauge = GAUGE_RESIDENT,
        .unit = "KB gained a second",
        .unit_size = KIB,
        .mechanism = "it keeps what it allocates",
    },
    [PROBLEM_DESCRIPTOR_GROWTH] = {
        .harm_gauge = GAUGE_DESCRIPTORS,
        .unit = "descriptors gained a minute",
        .unit_size = 1.0 / 60,
        .mechanism = "it opens more than it closes",
    },
    [PROBLEM_DISK_GROWTH] = {
        .load_metric = METRIC_WRITING,
        .harm_gauge = GAUGE_VOLUME,
        .unit = "KB filled a second",
        .unit_size = KIB,
        .mechanism = "the file system fills",
    },
};
/* clang-format on */

static const struct {
    const char *signal;
    const char *subject; /* NULL for any */
    enum problem_kind problem;
} signal_problems[] = {
    {.signal = "cpu_saturation", .problem = PROBLEM_CPU},
    {.signal = "process_thrashing", .problem = PROBLEM_CPU},
    {.signal = "fork_storm", .problem = PROBLEM_CPU},
    {.signal = "cpu_throttling", .problem = PROBLEM_CPU_LIMIT},
    {.signal = "io_bottleneck", .problem = PROBLEM_DISK},
    {.signal = "memory_pressure", .problem = PROBLEM_MEMORY},
    {.signal = "swap_thrashing", .problem = PROBLEM_MEMORY},
    {.signal = "blocking_syscall", .problem = PROBLEM_LOCK},
    {.signal = "tcp_exhaustion", .subject = "ports", .problem = PROBLEM_PORTS},
    {.signal = "tcp_exhaustion", .subject = "backlog", .problem = PROBLEM_BACKLOG},
    {.signal = "memory_leak", .problem = PROBLEM_MEMORY_GROWTH},
    {.signal = "fd_leak", .problem = PROBLEM_DESCRIPTOR_GROWTH},
    {.signal = "disk_filling", .problem = PROBLEM_DISK_GROWTH},
};

enum problem_kind problem_of_signal(const struct signal_fields *signal)
{
    for (size_t i = 0; i < LENGTH(signal_problems); i++) {
        const char *subject = signal_problems[i].subject;
        if (streq(signal_problems[i].signal, signal->name) && (!subject || streq(subject, signal->subject)))
            return signal_problems[i].problem;
    }
    return PROBLEM_OTHER;
}
