/* The few figures of a pulse by which a host is plotted, stored and exported. */
#pragma once

#include "base/units.h"
#include "evidence/stream/event.h"

struct host_metric {
    const char *name;  /* of a column, and of a metric */
    const char *title; /* for people */
    enum {
        HOST_METRIC_RATIO,
        HOST_METRIC_BYTES,
        HOST_METRIC_NUMBER
    } kind;
};

enum {
    HOST_METRIC_BUSY,
    HOST_METRIC_WAITING,
    HOST_METRIC_AVAILABLE,
    HOST_METRIC_MEMORY_STALL,
    HOST_METRIC_IO_STALL,
    HOST_METRIC_FORKS,
    HOST_METRIC_SWITCHES,
    HOST_METRIC_RETRANSMITS,
    HOST_METRIC_COUNT
};

extern const struct host_metric host_metrics[HOST_METRIC_COUNT];

void host_metrics_read(const struct pulse_fields *pulse, double values[HOST_METRIC_COUNT]);
struct shown show_host_metric(size_t vital, double value);
