#include "evidence/replay/perfetto.h"

#include <inttypes.h>

#include "base/path.h"
#include "base/text.h"
#include "evidence/stream/render.h"

#define NAME_LIMIT 200

/* Leaves the entry open, for its name and arguments. */
static void begin_entry(struct perfetto *trace, char phase, uint32_t pid, uint32_t tid, int64_t time)
{
    buf_printf(&trace->entry, "%s\n{\"ph\":\"%c\",\"pid\":%u,\"tid\":%u,\"ts\":%.3f",
               trace->count++ ? "," : "{\"traceEvents\":[", phase, pid, tid ?: pid,
               (double)time_between(trace->origin, time) / 1000);
}

static void add_name(struct perfetto *trace, struct bytes name)
{
    buf_puts(&trace->entry, ",\"name\":");
    text_json(&trace->entry, utf8_prefix(name, NAME_LIMIT));
}

static void end_with_event(struct perfetto *trace, const struct event *event)
{
    trace->text.size = 0;
    render_summary(&trace->text, event);
    add_name(trace, buf_bytes(&trace->text));
    buf_printf(&trace->entry, ",\"cat\":\"%s\",\"args\":", schemas[event->type].name);
    render_json(&trace->entry, event);
    trace->entry.data[trace->entry.size - 1] = '}';
}

static void end_slice(struct perfetto *trace, uint32_t pid, int64_t time)
{
    if (!map_remove(&trace->running, KEY(pid)))
        return;
    begin_entry(trace, 'E', pid, 0, time);
    buf_char(&trace->entry, '}');
}

static void begin_slice(struct perfetto *trace, const struct event *event)
{
    end_slice(trace, event->pid, event->time);
    map_put(&trace->running, KEY(event->pid))->value = trace;
    if (event->type == EVENT_EXEC) {
        begin_entry(trace, 'M', event->pid, 0, event->time);
        buf_puts(&trace->entry, ",\"name\":\"process_name\",\"args\":{\"name\":");
        text_json(&trace->entry, bytes_of(path_basename(event->exec.path)));
        buf_puts(&trace->entry, "}}");
    }
    begin_entry(trace, 'B', event->pid, 0, event->time);
    end_with_event(trace, event);
}

static int take(struct sink *sink, const struct event *event)
{
    struct perfetto *trace = CONTAINER_OF(sink, struct perfetto, sink);
    trace->origin = trace->origin ?: event->time;
    trace->latest = MAX(trace->latest, event->time);
    trace->entry.size = 0;
    if (event->type == EVENT_FORK || event->type == EVENT_EXEC) {
        begin_slice(trace, event);
    } else if (event->type == EVENT_RESIDENT) {
        begin_entry(trace, 'C', event->pid, 0, event->time);
        buf_printf(&trace->entry, ",\"name\":\"resident\",\"args\":{\"bytes\":%" PRIu64 "}}",
                   event->resident.resident);
    } else if (schema_of(event->type)) {
        /* Instants, since runs of reads and writes overlap and slices of one thread must nest. */
        begin_entry(trace, 'i', event->pid, event->tid, event->time);
        buf_puts(&trace->entry, ",\"s\":\"t\"");
        end_with_event(trace, event);
    }
    if (event->type == EVENT_EXIT)
        end_slice(trace, event->pid, event->time);
    return output_write(trace->output, buf_bytes(&trace->entry));
}

struct sink *perfetto_sink(struct perfetto *trace)
{
    trace->sink.take = take;
    return &trace->sink;
}

int perfetto_finish(struct perfetto *trace)
{
    trace->entry.size = 0;
    while (trace->running.entries.count)
        end_slice(trace, *(const uint32_t *)trace->running.entries.at[0].key, trace->latest);
    buf_printf(&trace->entry, "%s\n],\"displayTimeUnit\":\"ns\"}\n",
               trace->count ? "" : "{\"traceEvents\":[");
    return output_write(trace->output, buf_bytes(&trace->entry));
}

void perfetto_cleanup(struct perfetto *trace)
{
    map_clear(&trace->running, NULL);
    buf_cleanup(&trace->entry);
    buf_cleanup(&trace->text);
}
