#include "signal/engine/host_metrics.h"

#include <stdio.h>

const struct vital vitals[VITAL_COUNT] = {
    {"cpu_busy_ratio", "CPUs in use", VITAL_RATIO},
    {"cpu_waiting_tasks", "Tasks waiting for a CPU", VITAL_NUMBER},
    {"memory_available_bytes", "Memory available", VITAL_BYTES},
    {"memory_stall_ratio", "Time stalled on memory", VITAL_RATIO},
    {"io_stall_ratio", "Time stalled on I/O", VITAL_RATIO},
    {"forks_per_second", "Forks a second", VITAL_NUMBER},
    {"switches_per_second", "Context switches a second", VITAL_NUMBER},
    {"retransmits_per_second", "TCP retransmissions a second", VITAL_NUMBER},
};

void vitals_read(const struct pulse_fields *pulse, double values[VITAL_COUNT])
{
    double interval = (double)MAX(pulse->interval, 1), seconds = interval / SECOND;
    const double read[VITAL_COUNT] = {MIN((double)pulse->cpu / interval / (double)MAX(pulse->cpus, 1), 1),
                                      (double)pulse->waited / interval,
                                      (double)pulse->available,
                                      (double)pulse->memory_stall / interval,
                                      (double)pulse->io_stall / interval,
                                      (double)pulse->forks / seconds,
                                      (double)pulse->switches / seconds,
                                      (double)pulse->retransmits / seconds};
    memcpy(values, read, sizeof(read));
}

struct shown show_vital(size_t vital, double value)
{
    struct shown shown;
    if (vitals[vital].kind == VITAL_BYTES || value >= 100)
        return (vitals[vital].kind == VITAL_BYTES ? show_size
                                                  : show_count)((uint64_t)MAX(MIN(value, 1e18), 0));
    snprintf(shown.text, sizeof(shown.text), vitals[vital].kind == VITAL_RATIO ? "%.0f%%" : "%.1f",
             vitals[vital].kind == VITAL_RATIO ? 100 * value : value);
    return shown;
}
