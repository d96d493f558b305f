/* Keeps the latest metrics of each host and its raised signals, and prints them for Prometheus. */
#include "signal/notify/metrics.h"

#include <pthread.h>

#include "base/map.h"
#include "base/text.h"
#include "base/units.h"
#include "signal/engine/host_metrics.h"

#define PREFIX "kernelsight_"

struct host_gauges {
    double values[HOST_METRIC_COUNT];
    int64_t time;
};

/* `hosts` and `totals` are keyed by a series' labels as they are printed, which keeps the series unique. */
struct metrics {
    pthread_mutex_t lock;
    struct map hosts;  /* struct host_gauges */
    struct map totals; /* double: how often a signal has been raised */
    struct map active; /* the labels of each raised signal, by its id */
};

struct metrics *metrics_new(void)
{
    struct metrics *metrics = NEW(struct metrics);

    pthread_mutex_init(&metrics->lock, NULL);
    return metrics;
}

static void add_label(struct buf *labels, const char *name, const char *value)
{
    AUTO(buf) struct buf text = {0};

    text_escape(&text, bytes_of(value));
    buf_printf(labels, "%s%s=\"", labels->size ? "," : "", name);
    for (const char *at = buf_text(&text); *at; at++) {
        if (*at == '\\' || *at == '"')
            buf_char(labels, '\\');
        buf_char(labels, *at);
    }
    buf_char(labels, '"');
}

static void add_label_if_set(struct buf *labels, const char *name, const char *value)
{
    if (*value)
        add_label(labels, name, value);
}

static void observe_signal(struct metrics *metrics, const struct signal_fields *signal)
{
    AUTO(buf) struct buf labels = {0};
    AUTO_FREE char *previous_labels = map_remove(&metrics->active, bytes_of(signal->id));

    if (signal_state_of(signal->state) != SIGNAL_STATE_RAISED)
        return;

    add_label(&labels, "host", signal->host);
    add_label(&labels, "name", signal->name);
    double *total = map_make(&metrics->totals, buf_bytes(&labels), sizeof(*total));
    if (!previous_labels)
        *total += 1;

    add_label_if_set(&labels, "subject", signal->subject);
    add_label_if_set(&labels, "severity", signal->severity);
    add_label_if_set(&labels, "culprit", signal->culprit);
    add_label_if_set(&labels, "unit", signal->unit);
    add_label_if_set(&labels, "container", signal->container);
    add_label_if_set(&labels, "culprit_pod", signal->pod);
    map_put(&metrics->active, bytes_of(signal->id))->value = buf_take(&labels);
}

static void observe_pulse(struct metrics *metrics, const struct event *event)
{
    AUTO(buf) struct buf labels = {0};
    add_label(&labels, "host", event->pulse.host);

    struct host_gauges *gauges = map_make(&metrics->hosts, buf_bytes(&labels), sizeof(*gauges));
    host_metrics_read(&event->pulse, gauges->values);
    gauges->time = event->time;
}

void metrics_observe(struct metrics *metrics, const struct event *event)
{
    pthread_mutex_lock(&metrics->lock);
    if (event->type == EVENT_SIGNAL)
        observe_signal(metrics, &event->signal);
    else if (event->type == EVENT_PULSE)
        observe_pulse(metrics, event);
    pthread_mutex_unlock(&metrics->lock);
}

static void add_heading(struct buf *out, const char *name, const char *type, const char *help)
{
    buf_printf(out, "# HELP " PREFIX "%s %s.\n# TYPE " PREFIX "%s %s\n", name, help, name, type);
}

static void print_hosts(const struct metrics *metrics, struct buf *out)
{
    for (size_t i = 0; i < HOST_METRIC_COUNT; i++) {
        add_heading(out, host_metrics[i].name, "gauge", host_metrics[i].title);
        map_each(entry, &metrics->hosts) {
            const struct host_gauges *gauges = entry->value;

            buf_printf(out, PREFIX "%s{%s} %.3f\n", host_metrics[i].name, entry->key, gauges->values[i]);
        }
    }

    add_heading(out, "pulse_timestamp_seconds", "gauge", "When the host last reported");
    map_each(entry, &metrics->hosts) {
        const struct host_gauges *gauges = entry->value;

        buf_printf(out, PREFIX "pulse_timestamp_seconds{%s} %.3f\n", entry->key,
                   (double)gauges->time / SECOND);
    }
}

static void print_signals(const struct metrics *metrics, struct buf *out)
{
    AUTO(map) struct map printed = {0};

    /* Signals with different ids can have the same labels, and Prometheus allows a series only once. */
    add_heading(out, "signal_active", "gauge", "1 for each signal that is raised");
    map_each(entry, &metrics->active) {
        const char *labels = entry->value;
        bool *is_printed = map_make(&printed, bytes_of(labels), sizeof(*is_printed));

        if (!*is_printed)
            buf_printf(out, PREFIX "signal_active{%s} 1\n", labels);
        *is_printed = true;
    }

    add_heading(out, "signals_total", "counter", "How often each signal has been raised");
    map_each(entry, &metrics->totals)
        buf_printf(out, PREFIX "signals_total{%s} %.0f\n", entry->key, *(const double *)entry->value);
}

void metrics_print(struct metrics *metrics, struct buf *out)
{
    pthread_mutex_lock(&metrics->lock);
    print_hosts(metrics, out);
    print_signals(metrics, out);
    pthread_mutex_unlock(&metrics->lock);
}

void metrics_free(struct metrics *metrics)
{
    if (!metrics)
        return;

    map_cleanup(&metrics->hosts);
    map_cleanup(&metrics->totals);
    map_cleanup(&metrics->active);
    free(metrics);
}
