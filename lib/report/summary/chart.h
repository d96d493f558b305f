/* The hosts of a recording over time, with their signals, in memory that does not grow with its length. */
#pragma once

#include "judge/model/model.h"
#include "signal/engine/host_metrics.h"

#define CHART_POINTS 400

struct host_chart {
    int64_t start, step, latest;
    size_t count;
    struct point {
        double sums[HOST_METRIC_COUNT];
        unsigned pulses; /* none in a gap */
    } points[CHART_POINTS];
};

struct charts {
    struct map hosts; /* the first few */
    events signals;   /* likewise, as they were raised; `lasted` is filled in when they are cleared */
    size_t signal_count;
    events phases; /* the first few of an agent */
};

void charts_observe(struct charts *charts, const struct event *event);
void charts_html(struct buf *out, const struct charts *charts);
void charts_cleanup(struct charts *charts);
