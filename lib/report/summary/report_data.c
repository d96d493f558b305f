/* Collects what the reports need as the evidence goes by, and words the parts that they share. */
#include "report/summary/report_data.h"

#include "base/text.h"
#include "evidence/stream/render.h"
#include "report/format.h"

#define KEPT_LOGS 200
#define KEPT_FLOWS 200
#define FIRST_STEP 10000 /* nanoseconds */

static void halve_resolution(struct memory_plot *plot)
{
    for (size_t i = 0; i < plot->count; i += 2) {
        uint64_t next = i + 1 < plot->count ? plot->peaks[i + 1] : 0;

        plot->peaks[i / 2] = MAX(plot->peaks[i], next);
    }

    plot->count = (plot->count + 1) / 2;
    plot->step *= 2;
}

/* Carries the current total forward until the plot has a point for `time`. */
static void extend_plot(struct memory_plot *plot, int64_t time)
{
    if (!plot->start)
        plot->start = time;

    int64_t elapsed = MAX(time_between(plot->start, time), 0);
    while (elapsed / plot->step >= PLOT_POINTS)
        halve_resolution(plot);
    while (plot->count <= (size_t)(elapsed / plot->step))
        plot->peaks[plot->count++] = plot->total;
}

static void set_resident(struct memory_plot *plot, const struct event *event, uint64_t bytes)
{
    uint64_t *resident = map_make(&plot->resident, KEY(event->pid), sizeof(*resident));

    extend_plot(plot, event->time);
    plot->total += bytes - *resident;
    plot->peaks[plot->count - 1] = MAX(plot->peaks[plot->count - 1], plot->total);

    *resident = bytes;
    if (!bytes)
        free(map_remove(&plot->resident, KEY(event->pid)));
}

static void keep_log(struct report_data *report, const struct event *event)
{
    if (report->logs.count < KEPT_LOGS)
        vec_push(&report->logs, NULL);
    event_keep(&report->logs.at[report->log_count % KEPT_LOGS], event);
    report->log_count++;
}

static void keep_flow(struct report_data *report, const struct event *event)
{
    if (report->flows.count < KEPT_FLOWS)
        vec_push(&report->flows, event_clone(event));
    report->flow_count++;
}

static int take(struct sink *sink, const struct event *event)
{
    struct report_data *report = CONTAINER_OF(sink, struct report_data, sink);

    if (event->type == EVENT_LOG)
        keep_log(report, event);
    else if (event->type == EVENT_FLOW)
        keep_flow(report, event);
    else if (event_has_class(event, EVENT_CLASS_MAPPING))
        set_resident(&report->memory, event, event->mmap.resident);
    else if (event->type == EVENT_RESIDENT)
        set_resident(&report->memory, event, event->resident.resident);
    else if (event->type == EVENT_EXIT)
        set_resident(&report->memory, event, 0);

    charts_observe(&report->charts, event);
    return report->tail.sink.take(&report->tail.sink, event);
}

void report_data_init(struct report_data *report, const struct model *model, struct sink *next)
{
    *report = (struct report_data){.sink = {take}, .model = model, .memory = {.step = FIRST_STEP}};
    output_tail_init(&report->tail, model, next);
}

void report_data_cleanup(struct report_data *report)
{
    output_tail_cleanup(&report->tail);
    events_cleanup(&report->logs);
    events_cleanup(&report->flows);
    events_cleanup(&report->patches);
    buf_cleanup(&report->pack_note);
    map_cleanup(&report->memory.resident);
    charts_cleanup(&report->charts);
}

static uint64_t bytes_written(const struct path_node *node)
{
    return node->file ? node->file->bytes : 0;
}

static int by_size(const void *left, const void *right)
{
    const struct path_node *a = *(const struct path_node *const *)left;
    const struct path_node *b = *(const struct path_node *const *)right;

    if (bytes_written(a) != bytes_written(b))
        return COMPARE(bytes_written(b), bytes_written(a));
    return COMPARE(b->bytes_read, a->bytes_read) ?: strcmp(a->name.path, b->name.path);
}

report_paths report_data_changes(const struct report_data *report)
{
    report_paths found = {0};

    path_node_each(node, &report->model->files)
        if (node->change && !node->only_requested && path_node_net_change(node) != NET_CHANGE_NONE)
            vec_push(&found, node);

    vec_sort(&found, by_size);
    return found;
}

report_paths report_data_inputs(const struct report_data *report)
{
    report_paths found = {0};

    path_node_each(node, &report->model->files)
        if (node->read && node->original && !node->original->directory && !node->change)
            vec_push(&found, node);

    vec_sort(&found, by_size);
    return found;
}

static const char *change_name(const struct path_node *node)
{
    if (!node->file)
        return "removed";
    if (node->file == node->original)
        return "changed";
    if (!node->file->created)
        return "moved here";
    return node->original ? "replaced" : "created";
}

void report_data_describe_change(struct buf *out, const struct path_node *node)
{
    buf_puts(out, change_name(node));
    if (node->file && node->file->directory)
        buf_puts(out, " (directory)");
    if (bytes_written(node))
        buf_printf(out, ", %s written", show_size(bytes_written(node)).text);
}

static void add_host_names(struct buf *out, const struct map *hosts)
{
    const char *separator = "";

    map_each(entry, hosts) {
        buf_puts(out, separator);
        text_word(out, entry->key);
        separator = ", ";
    }
}

void report_data_title(struct buf *out, const struct report_data *report)
{
    const struct event *run = report->model->run;

    if (run && run->run.argv.size)
        text_words(out, run->run.argv);
    else if (run)
        buf_puts(out, "Running processes");
    else if (report_data_is_of_hosts(report))
        add_host_names(out, &report->charts.hosts);
    else
        buf_puts(out, "Evidence without a run");
}

static void describe_exit(struct buf *out, const struct end_fields *end)
{
    struct shown duration = show_duration(end->duration);

    if (end->unfinished)
        buf_printf(out, "Recorded for %s.", duration.text);
    else if (end->signal)
        buf_printf(out, "Killed by %s after %s.", show_signal(end->signal).text, duration.text);
    else
        buf_printf(out, "Exited with status %llu after %s.", (unsigned long long)end->status, duration.text);
}

static const char *describe_end_reason(const struct end_fields *end)
{
    switch (end_reason_of(end->reason)) {
    case END_REASON_FINISHED:
        return "";
    case END_REASON_TIMEOUT:
        return end->stalled ? " It had stalled." : " It reached its timeout.";
    case END_REASON_ENFORCED:
        return " It broke a claim that was enforced.";
    default:
        return " It was interrupted.";
    }
}

static void describe_start(struct buf *out, const struct model *model)
{
    buf_printf(out, " Began %s UTC in ", show_day_and_time(model->run->time).text);
    text_word(out, model->run->run.directory);
    if (model->host && *model->host->collector.host) {
        buf_puts(out, " on ");
        text_word(out, model->host->collector.host);
    }
    buf_puts(out, model->redacted ? ". Redacted." : ".");
}

void report_data_replay(struct buf *out, const struct report_data *report)
{
    const struct event *run = report->model->run;

    if (run && run->run.replays)
        buf_printf(out, "This is a replay of the run of %s UTC.%s", show_day_and_time(run->run.replays).text,
                   report->pack_note.size ? " " : "");
    buf_add(out, report->pack_note.data, report->pack_note.size);
}

void report_data_outcome(struct buf *out, const struct report_data *report)
{
    const struct model *model = report->model;
    size_t signal_count = report->charts.signal_count;

    if (report_data_is_of_hosts(report))
        buf_printf(out, "Watched for %s from %s UTC. %zu signal%s.",
                   show_duration(time_between(model->earliest, model->latest)).text,
                   show_day_and_time(model->earliest).text, signal_count, plural(signal_count));
    else if (model->end)
        describe_exit(out, &model->end->end);
    else
        buf_puts(out, "The recording has no end.");

    if (model->end)
        buf_puts(out, describe_end_reason(&model->end->end));
    if (model->run)
        describe_start(out, model);
}
