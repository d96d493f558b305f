/* The few host-wide metrics that are plotted in reports, kept in the database and exported to Prometheus. */
#pragma once

#include "base/units.h"
#include "evidence/stream/event.h"

struct host_metric {
    const char *name;  /* in the database and in Prometheus */
    const char *title; /* for people */
    enum {
        HOST_UNIT_RATIO,
        HOST_UNIT_BYTES,
        HOST_UNIT_NUMBER
    } unit;
};

/* Indexes of host_metrics[] and of arrays of their values. */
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
struct shown show_host_metric(size_t metric, double value);
