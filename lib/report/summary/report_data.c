#include "report/summary/report_data.h"

#include "base/text.h"
#include "evidence/stream/render.h"

#define KEPT_LOGS 200
#define KEPT_FLOWS 200
#define FIRST_STEP 10000 /* nanoseconds */

static void plot(struct report_data *report, int64_t time)
{
    int64_t since = MAX(time_between(report->start, time), 0);
    for (; since / report->step >= PLOT_POINTS; report->step *= 2) {
        for (size_t i = 0; i < report->plotted; i++)
            report->plot[i / 2] = i % 2 ? MAX(report->plot[i / 2], report->plot[i]) : report->plot[i];
        report->plotted = (report->plotted + 1) / 2;
    }
    while (report->plotted <= (size_t)(since / report->step))
        report->plot[report->plotted++] = report->total;
}

static void note_resident(struct report_data *report, const struct event *event, uint64_t bytes)
{
    uint64_t *known = map_make(&report->resident, KEY(event->pid), sizeof(*known));
    report->start = report->start ?: event->time;
    plot(report, event->time);
    report->total += bytes - *known;
    *known = bytes;
    report->plot[report->plotted - 1] = MAX(report->plot[report->plotted - 1], report->total);
    if (!bytes)
        free(map_remove(&report->resident, KEY(event->pid)));
}

static int take(struct sink *sink, const struct event *event)
{
    struct report_data *report = CONTAINER_OF(sink, struct report_data, sink);
    if (event->type == EVENT_LOG && report->logs.count < KEPT_LOGS)
        vec_push(&report->logs, NULL);
    if (event->type == EVENT_LOG)
        event_keep(&report->logs.at[report->log_count++ % KEPT_LOGS], event);
    else if (event->type == EVENT_FLOW && report->flow_count++ < KEPT_FLOWS)
        vec_push(&report->flows, event_clone(event));
    else if (event_has_class(event, EVENT_CLASS_MAPPING))
        note_resident(report, event, event->mmap.resident);
    else if (event->type == EVENT_RESIDENT || event->type == EVENT_EXIT)
        note_resident(report, event, event->type == EVENT_EXIT ? 0 : event->resident.resident);
    charts_observe(&report->charts, event);
    return report->tail.sink.take(&report->tail.sink, event);
}

void report_data_init(struct report_data *report, const struct model *model, struct sink *next)
{
    *report = (struct report_data){.sink = {take}, .model = model, .step = FIRST_STEP};
    output_tail_init(&report->tail, next);
}

void report_data_cleanup(struct report_data *report)
{
    output_tail_cleanup(&report->tail);
    events_cleanup(&report->logs);
    events_cleanup(&report->flows);
    map_cleanup(&report->resident);
    charts_cleanup(&report->charts);
}

static int by_size(const void *left, const void *right)
{
    const struct path_node *a = *(const struct path_node *const *)left,
                           *b = *(const struct path_node *const *)right;
    return COMPARE(b->file ? b->file->bytes : 0, a->file ? a->file->bytes : 0) ?: COMPARE(b->bytes_read, a->bytes_read) ?: strcmp(a->name.path, b->name.path);
}

places report_data_changes(const struct report_data *report)
{
    places found = {0};
    path_node_each(place, &report->model->files)
        if (place->change && !place->alias && path_node_change_lasts(place) != EXISTENCE_ABSENT)
            vec_push(&found, place);
    vec_sort(&found, by_size);
    return found;
}

places report_data_inputs(const struct report_data *report)
{
    places found = {0};
    path_node_each(place, &report->model->files)
        if (place->read && place->original && !place->original->directory && !place->change)
            vec_push(&found, place);
    vec_sort(&found, by_size);
    return found;
}

void report_data_describe_change(struct buf *out, const struct path_node *place)
{
    const struct file_node *file = place->file;
    buf_puts(out, !file                     ? "removed"
                  : file == place->original ? "changed"
                  : !file->created          ? "moved here"
                  : place->original         ? "replaced"
                                            : "created");
    if (file && file->directory)
        buf_puts(out, " (directory)");
    if (file && file->bytes)
        buf_printf(out, ", %s written", show_size(file->bytes).text);
}

void report_data_title(struct buf *out, const struct report_data *report)
{
    const struct event *run = report->model->run;
    if (run && run->run.argv.size)
        text_words(out, run->run.argv);
    else if (report_data_is_of_hosts(report))
        map_each(entry, &report->charts.hosts) {
            buf_puts(out, entry == report->charts.hosts.entries.at ? "" : ", ");
            text_word(out, entry->key);
        }
    else
        buf_puts(out, run ? "Running processes" : "Evidence without a run");
}

void report_data_outcome(struct buf *out, const struct report_data *report)
{
    const struct model *model = report->model;
    const struct end_fields *end = model->end ? &model->end->end : NULL;
    if (report_data_is_of_hosts(report))
        buf_printf(out, "Watched for %s from %.10s %.8s UTC. %zu signal%s.",
                   show_duration(time_between(model->earliest, model->latest)).text,
                   show_date(model->earliest).text, show_date(model->earliest).text + 11,
                   report->charts.signal_count, plural(report->charts.signal_count));
    else if (!end)
        buf_puts(out, "The recording has no end.");
    else if (end->unfinished)
        buf_printf(out, "Recorded for %s.", show_duration(end->duration).text);
    else if (end->signal)
        buf_printf(out, "Killed by %s after %s.", show_signal(end->signal).text,
                   show_duration(end->duration).text);
    else
        buf_printf(out, "Exited with status %llu after %s.", (unsigned long long)end->status,
                   show_duration(end->duration).text);
    if (end && end_reason_of(end->reason) != END_REASON_FINISHED)
        buf_puts(out, end_reason_of(end->reason) == END_REASON_TIMEOUT ? " It reached its timeout."
                      : end_reason_of(end->reason) == END_REASON_ENFORCED
                          ? " It broke a claim that was enforced."
                          : " It was interrupted.");
    if (!model->run)
        return;
    buf_printf(out, " Began %.10s %.8s UTC in ", show_date(model->run->time).text,
               show_date(model->run->time).text + 11);
    text_word(out, model->run->run.directory);
    if (model->host && *model->host->collector.host) {
        buf_puts(out, " on ");
        text_word(out, model->host->collector.host);
    }
    buf_puts(out, model->redacted ? ". Redacted." : ".");
}
