/*
 * The plots of the HTML report, as inline SVG, and the list of signals to which they link. A plot is one unit
 * wide for each point and 100 units high, and the browser stretches it to fit.
 */
#include "report/summary/html.h"

#include "report/format.h"
#include "report/phases.h"
#include "signal/engine/signal_text.h"

#define SIGNAL_NAME_LIMIT 80
#define HOST_NAME_LIMIT 200
#define NARROWEST_BAND 0.5 /* in points */

/* Appends the two vertices of a step of the polygon. */
static void add_step(struct buf *out, size_t x, double value, double maximum)
{
    double y = 100 - 100 * value / maximum;

    buf_printf(out, " %zu,%.1f %zu,%.1f", x, y, x + 1, y);
}

static double mean(const struct chart_point *point, size_t metric)
{
    return point->sample_count ? point->sums[metric] / point->sample_count : 0;
}

/* Shades the times at which the host had a signal. One that was never cleared reaches past the right edge. */
static void add_signal_bands(struct buf *out, const struct charts *charts, const char *host,
                             const struct host_chart *chart)
{
    vec_each(event, &charts->signals) {
        const struct signal_fields *signal = &(*event)->signal;
        if (!streq(signal->host, host))
            continue;

        double x = (double)time_between(chart->start, (*event)->time) / (double)chart->step;
        double width = CHART_POINTS;
        if (signal->lasted)
            width = MAX((double)signal->lasted / (double)chart->step, NARROWEST_BAND);

        buf_printf(out, "<a href=\"#signal%td\"><rect x=\"%.1f\" width=\"%.1f\" height=\"100\"><title>",
                   event - charts->signals.at, x, width);
        html_text(out, bytes_of(signal->name), SIGNAL_NAME_LIMIT);
        buf_puts(out, "</title></rect></a>");
    }
}

static void add_host_plot(struct buf *out, const struct charts *charts, const char *host,
                          const struct host_chart *chart, size_t metric)
{
    const char *title = host_metrics[metric].title;

    /* The axis reaches at least 1, or 100%. For bytes it only has to be above zero. */
    double maximum = host_metrics[metric].unit == HOST_UNIT_BYTES ? 0.001 : 1;
    for (size_t i = 0; i < chart->count; i++)
        maximum = MAX(maximum, mean(&chart->points[i], metric));

    buf_printf(out,
               "<div><div class=\"axis\"><b>%s</b><span>%s</span></div><svg viewBox=\"0 0 %zu 100\" "
               "preserveAspectRatio=\"none\" role=\"img\" aria-label=\"%s\"><polygon points=\"0,100",
               title, show_host_metric(metric, maximum).text, chart->count, title);
    for (size_t i = 0; i < chart->count; i++)
        add_step(out, i, mean(&chart->points[i], metric), maximum);
    buf_printf(out, " %zu,100\"/>", chart->count);

    add_signal_bands(out, charts, host, chart);
    buf_printf(out, "</svg><div class=\"axis\"><span>%s</span><span>%s UTC</span></div></div>\n",
               show_time_of_day(chart->start).text, show_time_of_day(chart->latest).text);
}

/* The signal as a terminal would show it, followed by what the agent did about it. */
static void add_signal(struct buf *out, const struct charts *charts, size_t index)
{
    const struct event *event = charts->signals.at[index];
    const struct signal_fields *signal = &event->signal;
    struct shown lasted = show_duration(signal->lasted);
    AUTO(buf) struct buf text = {0};

    signal_text(&text, event);
    buf_printf(&text, "%8s  %s\n", "lasted", signal->lasted ? lasted.text : "to the end");
    vec_each(phase, &charts->phases)
        if (streq((*phase)->phase.incident, signal->id))
            phase_text(&text, *phase);

    /* It borrows the colours of the verdicts. */
    buf_printf(out, "<pre class=\"verdict %s\" id=\"signal%zu\">",
               severity_of(signal->severity) == SEVERITY_CRITICAL ? "FAIL" : "UNKNOWN", index);
    for (char *rest = buf_text(&text); rest && *rest;)
        html_element(out, "", strsep(&rest, "\n"), "\n");
    buf_puts(out, "</pre>\n");
}

void html_hosts(struct buf *out, const struct charts *charts)
{
    if (!charts->hosts.entries.count && !charts->signal_count)
        return;

    AUTO_FREE char *raised = xprintf("%zu raised", charts->signal_count);
    html_section(out, "signals", "Signals",
                 charts->signal_count ? raised : "none in this recording; ks-signal adds them");
    for (size_t i = 0; i < charts->signals.count; i++)
        add_signal(out, charts, i);
    buf_puts(out, "</section>\n");

    html_section(out, "hosts", "Hosts", "shaded while a signal was raised");
    map_each(entry, &charts->hosts) {
        buf_puts(out, "<p class=\"mono\">");
        html_text(out, bytes_of(entry->key), HOST_NAME_LIMIT);
        buf_puts(out, "</p><div class=\"plots\">");
        for (size_t metric = 0; metric < HOST_METRIC_COUNT; metric++)
            add_host_plot(out, charts, entry->key, entry->value, metric);
        buf_puts(out, "</div>");
    }
    buf_puts(out, "</section>\n");
}

void html_memory(struct buf *out, const struct memory_plot *plot)
{
    int64_t duration = (int64_t)((uint64_t)plot->step * plot->count);
    uint64_t maximum = 0;

    for (size_t i = 0; i < plot->count; i++)
        maximum = MAX(maximum, plot->peaks[i]);
    if (!maximum)
        return;

    html_section(out, "memory", "Memory",
                 "the processes' resident sizes, added up; shared pages count in each process here, but once "
                 "in the peak memory");
    buf_printf(out,
               "<div class=\"axis\">%s</div><svg viewBox=\"0 0 %zu 100\" preserveAspectRatio=\"none\" "
               "role=\"img\" aria-label=\"Memory over time\"><polygon points=\"0,100",
               show_size(maximum).text, plot->count);
    for (size_t i = 0; i < plot->count; i++)
        add_step(out, i, (double)plot->peaks[i], (double)maximum);
    buf_printf(out, " %zu,100\"/></svg><div class=\"axis\"><span>0</span><span>%s</span></div></section>\n",
               plot->count, show_duration(duration).text);
}
