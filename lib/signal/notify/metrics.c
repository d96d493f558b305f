#include "signal/notify/metrics.h"

#include <pthread.h>

#include "base/error.h"
#include "base/file.h"
#include "base/map.h"
#include "base/text.h"
#include "base/units.h"
#include "signal/engine/host_metrics.h"

#define PREFIX "kernelsight_"

struct reading {
    double values[HOST_METRIC_COUNT];
    int64_t time;
};

/* The maps are by a series' labels, as they are printed, which keeps the series unique. */
struct metrics {
    pthread_mutex_t lock;
    struct map hosts, totals;
    struct map active; /* the labels of each raised signal, by its id */
};

struct metrics *metrics_new(void)
{
    struct metrics *metrics = NEW(struct metrics);
    pthread_mutex_init(&metrics->lock, NULL);
    return metrics;
}

static void add_label(struct buf *out, const char *name, const char *value)
{
    AUTO(buf) struct buf text = {0};
    text_escape(&text, bytes_of(value));
    buf_printf(out, "%s%s=\"", out->size ? "," : "", name);
    for (const char *at = buf_text(&text); *at; at++)
        buf_printf(out, strchr("\\\"", *at) ? "\\%c" : "%c", *at);
    buf_char(out, '"');
}

static void observe_signal(struct metrics *metrics, const struct signal_fields *signal)
{
    AUTO(buf) struct buf labels = {0};
    AUTO_FREE char *before = map_remove(&metrics->active, bytes_of(signal->id));
    if (signal_state_of(signal->state) != SIGNAL_STATE_RAISED)
        return;
    add_label(&labels, "host", signal->host);
    add_label(&labels, "name", signal->name);
    *(double *)map_make(&metrics->totals, buf_bytes(&labels), sizeof(double)) += !before;
    const char *details[][2] = {{"subject", signal->subject},     {"severity", signal->severity},
                                {"culprit", signal->culprit},     {"unit", signal->unit},
                                {"container", signal->container}, {"culprit_pod", signal->pod}};
    for (size_t i = 0; i < LENGTH(details); i++)
        if (*details[i][1])
            add_label(&labels, details[i][0], details[i][1]);
    map_put(&metrics->active, bytes_of(signal->id))->value = buf_take(&labels);
}

void metrics_observe(struct metrics *metrics, const struct event *event)
{
    AUTO(buf) struct buf labels = {0};
    pthread_mutex_lock(&metrics->lock);
    if (event->type == EVENT_SIGNAL) {
        observe_signal(metrics, &event->signal);
    } else if (event->type == EVENT_PULSE) {
        add_label(&labels, "host", event->pulse.host);
        struct reading *reading = map_make(&metrics->hosts, buf_bytes(&labels), sizeof(*reading));
        host_metrics_read(&event->pulse, reading->values);
        reading->time = event->time;
    }
    pthread_mutex_unlock(&metrics->lock);
}

static void add_heading(struct buf *out, const char *name, const char *type, const char *help)
{
    buf_printf(out, "# HELP " PREFIX "%s %s.\n# TYPE " PREFIX "%s %s\n", name, help, name, type);
}

void metrics_print(struct metrics *metrics, struct buf *out)
{
    AUTO(map) struct map printed = {0};
    pthread_mutex_lock(&metrics->lock);
    for (size_t i = 0; i <= HOST_METRIC_COUNT; i++) {
        const char *name = i < HOST_METRIC_COUNT ? host_metrics[i].name : "pulse_timestamp_seconds";
        add_heading(out, name, "gauge",
                    i < HOST_METRIC_COUNT ? host_metrics[i].title : "When the host last reported");
        map_each(entry, &metrics->hosts) {
            const struct reading *reading = entry->value;
            buf_printf(out, PREFIX "%s{%s} %.3f\n", name, entry->key,
                       i < HOST_METRIC_COUNT ? reading->values[i] : (double)reading->time / SECOND);
        }
    }
    add_heading(out, "signal_active", "gauge", "1 for each signal that is raised");
    map_each(entry, &metrics->active)
        if (!(*(int *)map_make(&printed, bytes_of(entry->value), sizeof(int)))++)
            buf_printf(out, PREFIX "signal_active{%s} 1\n", (const char *)entry->value);
    add_heading(out, "signals_total", "counter", "How often each signal has been raised");
    map_each(entry, &metrics->totals)
        buf_printf(out, PREFIX "signals_total{%s} %.0f\n", entry->key, *(const double *)entry->value);
    pthread_mutex_unlock(&metrics->lock);
}

int metrics_save(struct metrics *metrics, const char *path)
{
    AUTO(buf) struct buf text = {0};
    AUTO(atomic_file) struct atomic_file *file = atomic_file_open(path);
    metrics_print(metrics, &text);
    /* The collector is another user. */
    if (file && (fd_write(file->fd, text.data, text.size) < 0 || fchmod(file->fd, 0644) < 0))
        return fail_errno("cannot write %s", path);
    return file ? atomic_file_commit(file) : -1;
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
