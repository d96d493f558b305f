#include "signal/engine/host_metrics.h"

#include <stdio.h>

const struct host_metric host_metrics[HOST_METRIC_COUNT] = {
    {.name = "cpu_busy_ratio", .title = "CPUs in use", .kind = HOST_METRIC_RATIO},
    {.name = "cpu_waiting_tasks", .title = "Tasks waiting for a CPU", .kind = HOST_METRIC_NUMBER},
    {.name = "memory_available_bytes", .title = "Memory available", .kind = HOST_METRIC_BYTES},
    {.name = "memory_stall_ratio", .title = "Time stalled on memory", .kind = HOST_METRIC_RATIO},
    {.name = "io_stall_ratio", .title = "Time stalled on I/O", .kind = HOST_METRIC_RATIO},
    {.name = "forks_per_second", .title = "Forks a second", .kind = HOST_METRIC_NUMBER},
    {.name = "switches_per_second", .title = "Context switches a second", .kind = HOST_METRIC_NUMBER},
    {.name = "retransmits_per_second", .title = "TCP retransmissions a second", .kind = HOST_METRIC_NUMBER},
};

void host_metrics_read(const struct pulse_fields *pulse, double values[HOST_METRIC_COUNT])
{
    double interval = (double)MAX(pulse->interval, 1), seconds = interval / SECOND;
    const double read[HOST_METRIC_COUNT] = {
        MIN((double)pulse->cpu / interval / (double)MAX(pulse->cpus, 1), 1),
        (double)pulse->waited / interval,
        (double)pulse->available,
        (double)pulse->memory_stall / interval,
        (double)pulse->io_stall / interval,
        (double)pulse->forks / seconds,
        (double)pulse->switches / seconds,
        (double)pulse->retransmits / seconds};
    memcpy(values, read, sizeof(read));
}

struct shown show_host_metric(size_t vital, double value)
{
    struct shown shown;
    if (host_metrics[vital].kind == HOST_METRIC_BYTES || value >= 100)
        return (host_metrics[vital].kind == HOST_METRIC_BYTES ? show_size : show_count)(
            (uint64_t)MAX(MIN(value, 1e18), 0));
    snprintf(shown.text, sizeof(shown.text),
             host_metrics[vital].kind == HOST_METRIC_RATIO ? "%.0f%%" : "%.1f",
             host_metrics[vital].kind == HOST_METRIC_RATIO ? 100 * value : value);
    return shown;
}
