/*
 * The data for plotting the hosts of a recording, with their signals. Its size does not grow with the length
 * of the recording: when a chart is full, neighbouring points are merged and the step is doubled.
 */
#pragma once

#include "judge/model/model.h"
#include "signal/engine/host_metrics.h"

#define CHART_POINTS 400

struct chart_point {
    double sums[HOST_METRIC_COUNT];
    unsigned sample_count; /* 0 in a gap of the recording */
};

/* Point i covers the time `step` from `start + i * step`. */
struct host_chart {
    int64_t start, step, latest;
    size_t count;
    struct chart_point points[CHART_POINTS];
};

/* Each collection keeps only its first items, up to a limit. */
struct charts {
    struct map hosts;    /* struct host_chart, by name */
    events signals;      /* the events that raised them; `lasted` is filled in when they are cleared */
    size_t signal_count; /* including those over the limit */
    events phases;       /* of ks-agent */
};

void charts_observe(struct charts *charts, const struct event *event);
void charts_cleanup(struct charts *charts);
