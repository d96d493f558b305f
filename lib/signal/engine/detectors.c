#include "signal/engine/detectors.h"

#include "base/units.h"

/* Three of the watcher's usual intervals, of which the first may be only partly bad. */
#define ABRUPT (700 * MILLISECOND)

/* clang-format off */
const struct detector detectors[] = {
    {.name = "cpu_saturation", .measure = "tasks waiting for each 100 CPUs", .usual = {.threshold = 150, .hold = ABRUPT}, .windowed = false, .cause = METRIC_DEMAND, .harm = METRIC_WAITING, .examine = examine_cpu_saturation},
    {.name = "cpu_throttling", .measure = "percent of periods throttled", .usual = {.threshold = 50, .hold = ABRUPT}, .windowed = false, .cause = METRIC_DEMAND, .harm = METRIC_WAITING, .examine = examine_cpu_throttling},
    {.name = "process_thrashing", .measure = "switches a second on each CPU", .usual = {.threshold = 50000, .hold = ABRUPT}, .windowed = false, .cause = METRIC_SWITCHES, .harm = METRIC_WAITING, .examine = examine_process_thrashing},
    {.name = "memory_pressure", .measure = "percent of time stalled", .usual = {.threshold = 10, .hold = ABRUPT}, .windowed = false, .cause = METRIC_MEMORY, .harm = METRIC_FAULTS, .examine = examine_memory_pressure},
    {.name = "memory_leak", .measure = "MB gained", .usual = {.threshold = 32, .hold = 2 * MINUTE}, .windowed = true, .cause = METRIC_NONE, .harm = METRIC_NONE, .examine = examine_memory_leak},
    {.name = "swap_thrashing", .measure = "KB a second in each direction", .usual = {.threshold = 1024, .hold = ABRUPT}, .windowed = false, .cause = METRIC_MEMORY, .harm = METRIC_FAULTS, .examine = examine_swap_thrashing},
    {.name = "oom_kill", .measure = "processes killed", .usual = {.threshold = 1}, .windowed = false, .cause = METRIC_MEMORY, .harm = METRIC_NONE, .examine = examine_oom_kill},
    {.name = "io_bottleneck", .measure = "requests queued", .usual = {.threshold = 8, .hold = ABRUPT}, .windowed = false, .cause = METRIC_DISK, .harm = METRIC_BLOCKING, .examine = examine_io_bottleneck},
    {.name = "disk_filling", .measure = "percent full a minute from now", .usual = {.threshold = 95}, .windowed = false, .cause = METRIC_WRITING, .harm = METRIC_NONE, .examine = examine_disk_filling},
    {.name = "blocking_syscall", .measure = "milliseconds in one call", .usual = {.threshold = 2000}, .windowed = false, .cause = METRIC_NONE, .harm = METRIC_NONE, .examine = examine_blocking_syscall},
    {.name = "fork_storm", .measure = "forks a second on each CPU", .usual = {.threshold = 500, .hold = ABRUPT}, .windowed = false, .cause = METRIC_FORKS, .harm = METRIC_WAITING, .examine = examine_fork_storm},
    {.name = "fd_leak", .measure = "descriptors gained", .usual = {.threshold = 100, .hold = 2 * MINUTE}, .windowed = true, .cause = METRIC_NONE, .harm = METRIC_NONE, .examine = examine_fd_leak},
    {.name = "crash_loop", .measure = "deaths", .usual = {.threshold = 5, .hold = MINUTE}, .windowed = true, .cause = METRIC_NONE, .harm = METRIC_NONE, .examine = examine_crash_loop},
    {.name = "network_degradation", .measure = "percent of segments resent", .usual = {.threshold = 3, .hold = ABRUPT}, .windowed = false, .cause = METRIC_RETRANSMITS, .harm = METRIC_RETRANSMITS, .examine = examine_network_degradation},
    {.name = "tcp_exhaustion", .measure = "connections refused a second", .usual = {.threshold = 10, .hold = ABRUPT}, .windowed = false, .cause = METRIC_PORTS, .harm = METRIC_PORTS, .examine = examine_tcp_exhaustion},
    {0},
};
/* clang-format on */
