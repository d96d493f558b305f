#include "report/summary/chart.h"

#include <stdio.h>

#include "base/units.h"
#include "report/phases.h"
#include "report/summary/html.h"
#include "signal/engine/signal_text.h"

#define PHASE_LIMIT 2000
#define HOST_LIMIT 16
#define SIGNAL_LIMIT 500

static void halve(struct host_chart *chart)
{
    for (size_t i = 0; i < chart->count; i++) {
        struct point moved = chart->points[i], *into = &chart->points[i / 2];
        chart->points[i] = (struct point){0};
        into->pulses += moved.pulses;
        for (size_t k = 0; k < HOST_METRIC_COUNT; k++)
            into->sums[k] += moved.sums[k];
    }
    chart->count = (chart->count + 1) / 2;
    chart->step *= 2;
}

static void add_pulse(struct host_chart *chart, const struct event *event)
{
    double values[HOST_METRIC_COUNT];
    if (!chart->step) { /* a little more than an interval, so that jitter leaves no point empty */
        chart->start = event->time;
        chart->step = MAX(MILLISECOND, MIN(event->pulse.interval, 60 * SECOND)) / 4 * 5;
    }
    int64_t since = MAX(time_between(chart->start, event->time), 0);
    while (since / chart->step >= CHART_POINTS)
        halve(chart);
    struct point *point = &chart->points[since / chart->step];
    chart->count = MAX(chart->count, (size_t)(since / chart->step) + 1);
    chart->latest = MAX(chart->latest, event->time);
    host_metrics_read(&event->pulse, values);
    point->pulses++;
    for (size_t k = 0; k < HOST_METRIC_COUNT; k++)
        point->sums[k] += MAX(values[k], 0);
}

void charts_observe(struct charts *charts, const struct event *event)
{
    if (event->type == EVENT_PULSE &&
        (charts->hosts.entries.count < HOST_LIMIT || map_get(&charts->hosts, bytes_of(event->pulse.host))))
        add_pulse(map_make(&charts->hosts, bytes_of(event->pulse.host), sizeof(struct host_chart)), event);
    if (event->type == EVENT_PHASE && !phase_is_idle(event) && charts->phases.count < PHASE_LIMIT)
        vec_push(&charts->phases, event_clone(event));
    if (event->type != EVENT_SIGNAL)
        return;
    if (signal_state_of(event->signal.state) == SIGNAL_STATE_RAISED && charts->signal_count++ < SIGNAL_LIMIT)
        vec_push(&charts->signals, event_clone(event));
    vec_each(raised, &charts->signals)
        if (streq((*raised)->signal.id, event->signal.id))
            (*raised)->signal.lasted = event->signal.lasted;
}

static double mean(const struct point *point, size_t vital)
{
    return point->pulses ? point->sums[vital] / point->pulses : 0;
}

static void add_bands(struct buf *out, const struct charts *charts, const char *host,
                      const struct host_chart *chart)
{
    vec_each(event, &charts->signals) {
        const struct signal_fields *signal = &(*event)->signal;
        if (!streq(signal->host, host))
            continue;
        buf_printf(out, "<a href=\"#signal%td\"><rect x=\"%.1f\" width=\"%.1f\" height=\"100\"><title>",
                   event - charts->signals.at,
                   (double)time_between(chart->start, (*event)->time) / (double)chart->step,
                   signal->lasted ? MAX((double)signal->lasted / (double)chart->step, 0.5) : CHART_POINTS);
        html_text(out, bytes_of(signal->name), 80);
        buf_puts(out, "</title></rect></a>");
    }
}

static void add_plot(struct buf *out, const struct charts *charts, const char *host,
                     const struct host_chart *chart, size_t vital)
{
    double most = host_metrics[vital].unit == HOST_UNIT_BYTES ? 0.001 : 1;
    for (size_t i = 0; i < chart->count; i++)
        most = MAX(most, mean(&chart->points[i], vital));
    buf_printf(out,
               "<div><div class=\"axis\"><b>%s</b><span>%s</span></div><svg viewBox=\"0 0 %zu 100\" "
               "preserveAspectRatio=\"none\" role=\"img\" aria-label=\"%s\"><polygon points=\"0,100",
               host_metrics[vital].title, show_host_metric(vital, most).text, chart->count,
               host_metrics[vital].title);
    for (size_t i = 0; i < chart->count; i++) {
        double y = 100 - 100 * mean(&chart->points[i], vital) / most;
        buf_printf(out, " %zu,%.1f %zu,%.1f", i, y, i + 1, y);
    }
    buf_printf(out, " %zu,100\"/>", chart->count);
    add_bands(out, charts, host, chart);
    buf_printf(out, "</svg><div class=\"axis\"><span>%.8s</span><span>%.8s UTC</span></div></div>\n",
               show_date(chart->start).text + 11, show_date(chart->latest).text + 11);
}

static void add_signals(struct buf *out, const struct charts *charts)
{
    AUTO_FREE char *note = charts->signal_count ? xprintf("%zu raised", charts->signal_count)
                                                : xstrdup("none in this recording; ks-signal adds them");
    html_section(out, "signals", "Signals", note);
    vec_each(event, &charts->signals) {
        AUTO(buf) struct buf text = {0};
        signal_text(&text, *event);
        buf_printf(&text, "%8s  %s\n", "lasted",
                   (*event)->signal.lasted ? show_duration((*event)->signal.lasted).text : "to the end");
        vec_each(phase, &charts->phases)
            if (streq((*phase)->phase.incident, (*event)->signal.id))
                phase_text(&text, *phase);
        buf_printf(out, "<pre class=\"verdict %s\" id=\"signal%td\">",
                   streq((*event)->signal.severity, "critical") ? "FAIL" : "UNKNOWN",
                   event - charts->signals.at);
        for (char *rest = buf_text(&text), *line; *(line = strsep(&rest, "\n")); buf_char(out, '\n'))
            html_text(out, bytes_of(line), 2000);
        buf_puts(out, "</pre>\n");
    }
    buf_puts(out, "</section>\n");
}

void charts_html(struct buf *out, const struct charts *charts)
{
    if (!charts->hosts.entries.count && !charts->signal_count)
        return;
    add_signals(out, charts);
    html_section(out, "hosts", "Hosts", "shaded while a signal was raised");
    map_each(entry, &charts->hosts) {
        buf_puts(out, "<p class=\"mono\">");
        html_text(out, bytes_of(entry->key), 200);
        buf_puts(out, "</p><div class=\"plots\">");
        for (size_t vital = 0; vital < HOST_METRIC_COUNT; vital++)
            add_plot(out, charts, entry->key, entry->value, vital);
        buf_puts(out, "</div>");
    }
    buf_puts(out, "</section>\n");
}

void charts_cleanup(struct charts *charts)
{
    map_cleanup(&charts->hosts);
    events_cleanup(&charts->signals);
    events_cleanup(&charts->phases);
}
