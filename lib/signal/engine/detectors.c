#include "signal/engine/detectors.h"

#include "base/units.h"

/* Three of the watcher's usual intervals, of which the first may be only partly bad. */
#define ABRUPT (700 * MILLISECOND)

/* clang-format off */
const struct detector detectors[] = {
    {"cpu_saturation", "tasks waiting for each 100 CPUs", {150, ABRUPT}, false, BURDEN_DEMAND, BURDEN_WAITING, examine_cpu_saturation},
    {"cpu_throttling", "percent of periods throttled", {50, ABRUPT}, false, BURDEN_DEMAND, BURDEN_WAITING, examine_cpu_throttling},
    {"process_thrashing", "switches a second on each CPU", {50000, ABRUPT}, false, BURDEN_SWITCHES, BURDEN_WAITING, examine_process_thrashing},
    {"memory_pressure", "percent of time stalled", {10, ABRUPT}, false, BURDEN_MEMORY, BURDEN_FAULTS, examine_memory_pressure},
    {"memory_leak", "MB gained", {32, 2 * MINUTE}, true, BURDEN_NONE, BURDEN_NONE, examine_memory_leak},
    {"swap_thrashing", "KB a second in each direction", {1024, ABRUPT}, false, BURDEN_MEMORY, BURDEN_FAULTS, examine_swap_thrashing},
    {"oom_kill", "processes killed", {1}, false, BURDEN_MEMORY, BURDEN_NONE, examine_oom_kill},
    {"io_bottleneck", "requests queued", {8, ABRUPT}, false, BURDEN_DISK, BURDEN_BLOCKING, examine_io_bottleneck},
    {"disk_filling", "percent full a minute from now", {95}, false, BURDEN_WRITING, BURDEN_NONE, examine_disk_filling},
    {"blocking_syscall", "milliseconds in one call", {2000}, false, BURDEN_NONE, BURDEN_NONE, examine_blocking_syscall},
    {"fork_storm", "forks a second on each CPU", {500, ABRUPT}, false, BURDEN_FORKS, BURDEN_WAITING, examine_fork_storm},
    {"fd_leak", "descriptors gained", {100, 2 * MINUTE}, true, BURDEN_NONE, BURDEN_NONE, examine_fd_leak},
    {"crash_loop", "deaths", {5, MINUTE}, true, BURDEN_NONE, BURDEN_NONE, examine_crash_loop},
    {"network_degradation", "percent of segments resent", {3, ABRUPT}, false, BURDEN_RETRANSMITS, BURDEN_RETRANSMITS, examine_network_degradation},
    {"tcp_exhaustion", "connections refused a second", {10, ABRUPT}, false, BURDEN_PORTS, BURDEN_PORTS, examine_tcp_exhaustion},
    {0},
};
/* clang-format on */
