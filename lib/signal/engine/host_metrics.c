/* Derives the host metrics from the counters of a `pulse` event, and formats them. */
#include "signal/engine/host_metrics.h"

#include <stdio.h>

const struct host_metric host_metrics[HOST_METRIC_COUNT] = {
    [HOST_METRIC_BUSY] = {.name = "cpu_busy_ratio", .title = "CPUs in use", .unit = HOST_UNIT_RATIO},
    [HOST_METRIC_WAITING] = {.name = "cpu_waiting_tasks",
                             .title = "Tasks waiting for a CPU",
                             .unit = HOST_UNIT_NUMBER},
    [HOST_METRIC_AVAILABLE] = {.name = "memory_available_bytes",
                               .title = "Memory available",
                               .unit = HOST_UNIT_BYTES},
    [HOST_METRIC_MEMORY_STALL] = {.name = "memory_stall_ratio",
                                  .title = "Time stalled on memory",
                                  .unit = HOST_UNIT_RATIO},
    [HOST_METRIC_IO_STALL] = {.name = "io_stall_ratio",
                              .title = "Time stalled on I/O",
                              .unit = HOST_UNIT_RATIO},
    [HOST_METRIC_FORKS] = {.name = "forks_per_second", .title = "Forks a second", .unit = HOST_UNIT_NUMBER},
    [HOST_METRIC_SWITCHES] = {.name = "switches_per_second",
                              .title = "Context switches a second",
                              .unit = HOST_UNIT_NUMBER},
    [HOST_METRIC_RETRANSMITS] = {.name = "retransmits_per_second",
                                 .title = "TCP retransmissions a second",
                                 .unit = HOST_UNIT_NUMBER},
};

void host_metrics_read(const struct pulse_fields *pulse, double values[HOST_METRIC_COUNT])
{
    double interval = (double)MAX(pulse->interval, 1);
    double seconds = interval / SECOND;

    values[HOST_METRIC_BUSY] = MIN((double)pulse->cpu / interval / (double)MAX(pulse->cpus, 1), 1);
    values[HOST_METRIC_WAITING] = (double)pulse->waited / interval;
    values[HOST_METRIC_AVAILABLE] = (double)pulse->available;
    values[HOST_METRIC_MEMORY_STALL] = (double)pulse->memory_stall / interval;
    values[HOST_METRIC_IO_STALL] = (double)pulse->io_stall / interval;
    values[HOST_METRIC_FORKS] = (double)pulse->forks / seconds;
    values[HOST_METRIC_SWITCHES] = (double)pulse->switches / seconds;
    values[HOST_METRIC_RETRANSMITS] = (double)pulse->retransmits / seconds;
}

struct shown show_host_metric(size_t metric, double value)
{
    uint64_t whole = (uint64_t)MAX(MIN(value, 1e18), 0);
    struct shown shown;

    if (host_metrics[metric].unit == HOST_UNIT_BYTES)
        return show_size(whole);
    if (value >= 100)
        return show_count(whole);

    if (host_metrics[metric].unit == HOST_UNIT_RATIO)
        snprintf(shown.text, sizeof(shown.text), "%.0f%%", 100 * value);
    else
        snprintf(shown.text, sizeof(shown.text), "%.1f", value);
    return shown;
}
