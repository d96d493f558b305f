#include "report/summary/report_data.h"

#include "base/text.h"
#include "evidence/stream/render.h"

#define KEPT_LOGS 200
#define KEPT_FLOWS 200
#define FIRST_STEP 10000 /* nanoseconds */

static void plot(struct story *story, int64_t time)
{
    int64_t since = MAX(time_between(story->start, time), 0);
    for (; since / story->step >= PLOT_POINTS; story->step *= 2) {
        for (size_t i = 0; i < story->plotted; i++)
            story->plot[i / 2] = i % 2 ? MAX(story->plot[i / 2], story->plot[i]) : story->plot[i];
        story->plotted = (story->plotted + 1) / 2;
    }
    while (story->plotted <= (size_t)(since / story->step))
        story->plot[story->plotted++] = story->total;
}

static void note_resident(struct story *story, const struct event *event, uint64_t bytes)
{
    uint64_t *known = map_make(&story->resident, KEY(event->pid), sizeof(*known));
    story->start = story->start ?: event->time;
    plot(story, event->time);
    story->total += bytes - *known;
    *known = bytes;
    story->plot[story->plotted - 1] = MAX(story->plot[story->plotted - 1], story->total);
    if (!bytes)
        free(map_remove(&story->resident, KEY(event->pid)));
}

static int take(struct sink *sink, const struct event *event)
{
    struct story *story = CONTAINER_OF(sink, struct story, sink);
    if (event->type == EVENT_LOG && story->logs.count < KEPT_LOGS)
        vec_push(&story->logs, NULL);
    if (event->type == EVENT_LOG)
        event_keep(&story->logs.at[story->log_count++ % KEPT_LOGS], event);
    else if (event->type == EVENT_FLOW && story->flow_count++ < KEPT_FLOWS)
        vec_push(&story->flows, event_clone(event));
    else if (event->type >= EVENT_MMAP && event->type <= EVENT_BRK)
        note_resident(story, event, event->mmap.resident);
    else if (event->type == EVENT_RESIDENT || event->type == EVENT_EXIT)
        note_resident(story, event, event->type == EVENT_EXIT ? 0 : event->resident.resident);
    charts_observe(&story->charts, event);
    return story->tail.sink.take(&story->tail.sink, event);
}

void story_init(struct story *story, const struct model *model, struct sink *next)
{
    *story = (struct story){{take}, .model = model, .step = FIRST_STEP};
    output_tail_init(&story->tail, next);
}

void story_cleanup(struct story *story)
{
    output_tail_cleanup(&story->tail);
    events_cleanup(&story->logs);
    events_cleanup(&story->flows);
    map_cleanup(&story->resident);
    charts_cleanup(&story->charts);
}

static int by_size(const void *left, const void *right)
{
    const struct place *a = *(const struct place *const *)left, *b = *(const struct place *const *)right;
    return COMPARE(b->file ? b->file->bytes : 0, a->file ? a->file->bytes : 0) ?: COMPARE(b->bytes_read, a->bytes_read) ?: strcmp(a->name.path, b->name.path);
}

places story_changes(const struct story *story)
{
    places found = {0};
    place_each(place, &story->model->files)
        if (place->change && !place->alias && place_change_lasts(place) != EXISTENCE_ABSENT)
            vec_push(&found, place);
    vec_sort(&found, by_size);
    return found;
}

places story_inputs(const struct story *story)
{
    places found = {0};
    place_each(place, &story->model->files)
        if (place->read && place->original && !place->original->directory && !place->change)
            vec_push(&found, place);
    vec_sort(&found, by_size);
    return found;
}

void story_describe_change(struct buf *out, const struct place *place)
{
    const struct file *file = place->file;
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

void story_title(struct buf *out, const struct story *story)
{
    const struct event *run = story->model->run;
    if (run && run->run.argv.size)
        text_words(out, run->run.argv);
    else if (story_is_of_hosts(story))
        map_each(entry, &story->charts.hosts) {
            buf_puts(out, entry == story->charts.hosts.entries.at ? "" : ", ");
            text_word(out, entry->key);
        }
    else
        buf_puts(out, run ? "Running processes" : "Evidence without a run");
}

void story_outcome(struct buf *out, const struct story *story)
{
    const struct model *model = story->model;
    const struct end_fields *end = model->end ? &model->end->end : NULL;
    if (story_is_of_hosts(story))
        buf_printf(out, "Watched for %s from %.10s %.8s UTC. %zu signal%s.",
                   show_duration(time_between(model->earliest, model->latest)).text,
                   show_date(model->earliest).text, show_date(model->earliest).text + 11,
                   story->charts.signal_count, plural(story->charts.signal_count));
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
    if (end && !streq(end->reason, "finished"))
        buf_puts(out, streq(end->reason, "timeout")    ? " It reached its timeout."
                      : streq(end->reason, "enforced") ? " It broke a claim that was enforced."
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
