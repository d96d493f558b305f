/* Collects the hosts' metrics, their signals and the agent's phases for a report. */
#include "report/summary/chart.h"

#include "base/units.h"
#include "report/phases.h"

#define PHASE_LIMIT 2000
#define HOST_LIMIT 16
#define SIGNAL_LIMIT 500

static void halve_resolution(struct host_chart *chart)
{
    for (size_t i = 0; i < chart->count; i++) {
        struct chart_point moved = chart->points[i];
        struct chart_point *into = &chart->points[i / 2];

        chart->points[i] = (struct chart_point){0};
        into->sample_count += moved.sample_count;
        for (size_t metric = 0; metric < HOST_METRIC_COUNT; metric++)
            into->sums[metric] += moved.sums[metric];
    }

    chart->count = (chart->count + 1) / 2;
    chart->step *= 2;
}

static void add_sample(struct host_chart *chart, const struct event *event)
{
    /* The first step is a quarter longer than an interval, so that jitter leaves no point empty. */
    if (!chart->step) {
        chart->start = event->time;
        chart->step = MAX(MILLISECOND, MIN(event->pulse.interval, MINUTE)) / 4 * 5;
    }

    int64_t elapsed = MAX(time_between(chart->start, event->time), 0);
    while (elapsed / chart->step >= CHART_POINTS)
        halve_resolution(chart);

    size_t index = (size_t)(elapsed / chart->step);
    chart->count = MAX(chart->count, index + 1);
    chart->latest = MAX(chart->latest, event->time);

    double values[HOST_METRIC_COUNT];
    host_metrics_read(&event->pulse, values);
    chart->points[index].sample_count++;
    for (size_t metric = 0; metric < HOST_METRIC_COUNT; metric++)
        chart->points[index].sums[metric] += MAX(values[metric], 0);
}

static void on_pulse(struct charts *charts, const struct event *event)
{
    struct bytes host = bytes_of(event->pulse.host);

    if (charts->hosts.entries.count < HOST_LIMIT || map_get(&charts->hosts, host))
        add_sample(map_make(&charts->hosts, host, sizeof(struct host_chart)), event);
}

static void on_signal(struct charts *charts, const struct event *event)
{
    if (signal_state_of(event->signal.state) == SIGNAL_STATE_RAISED) {
        charts->signal_count++;
        if (charts->signals.count < SIGNAL_LIMIT)
            vec_push(&charts->signals, event_clone(event));
    }

    vec_each(raised, &charts->signals)
        if (streq((*raised)->signal.id, event->signal.id))
            (*raised)->signal.lasted = event->signal.lasted;
}

void charts_observe(struct charts *charts, const struct event *event)
{
    if (event->type == EVENT_PULSE)
        on_pulse(charts, event);
    else if (event->type == EVENT_SIGNAL)
        on_signal(charts, event);
    else if (event->type == EVENT_PHASE && !phase_is_idle(event) && charts->phases.count < PHASE_LIMIT)
        vec_push(&charts->phases, event_clone(event));
}

void charts_cleanup(struct charts *charts)
{
    map_cleanup(&charts->hosts);
    events_cleanup(&charts->signals);
    events_cleanup(&charts->phases);
}
