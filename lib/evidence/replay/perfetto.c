/*
 * Writes events in Chrome's Trace Event Format. Each program that a process runs is a slice, from its fork or
 * exec to its next exec or its exit. Resident memory is a counter, and every other event is an instant.
 */
#include "evidence/replay/perfetto.h"

#include <inttypes.h>

#include "base/path.h"
#include "base/text.h"
#include "evidence/stream/render.h"

#define NAME_LIMIT 200
#define TRACE_OPENING "{\"traceEvents\":["

/* The values of an entry's "ph" key. */
enum trace_phase {
    TRACE_BEGIN = 'B',
    TRACE_END = 'E',
    TRACE_INSTANT = 'i',
    TRACE_COUNTER = 'C',
    TRACE_METADATA = 'M',
};

/* Begins the JSON object of an entry. The caller adds its name and arguments, and closes it. */
static void begin_entry(struct perfetto *trace, enum trace_phase phase, uint32_t pid, uint32_t tid,
                        int64_t time)
{
    buf_printf(&trace->entry, "%s\n{\"ph\":\"%c\",\"pid\":%u,\"tid\":%u,\"ts\":%.3f",
               trace->entry_count++ ? "," : TRACE_OPENING, phase, pid, tid ?: pid,
               (double)time_between(trace->first_time, time) / 1000);
}

static void add_name(struct perfetto *trace, struct bytes name)
{
    buf_puts(&trace->entry, ",\"name\":");
    text_json(&trace->entry, utf8_prefix(name, NAME_LIMIT));
}

static void end_with_event(struct perfetto *trace, const struct event *event)
{
    trace->summary.size = 0;
    render_summary(&trace->summary, event);
    add_name(trace, buf_bytes(&trace->summary));
    buf_printf(&trace->entry, ",\"cat\":\"%s\",\"args\":", schemas[event->type].name);
    render_json(&trace->entry, event);
    trace->entry.data[trace->entry.size - 1] = '}'; /* in place of render_json()'s newline */
}

static void end_slice(struct perfetto *trace, uint32_t pid, int64_t time)
{
    if (!map_remove(&trace->running, KEY(pid)))
        return;
    begin_entry(trace, TRACE_END, pid, 0, time);
    buf_char(&trace->entry, '}');
}

static void begin_slice(struct perfetto *trace, const struct event *event)
{
    end_slice(trace, event->pid, event->time);
    map_put(&trace->running, KEY(event->pid))->value = trace; /* any value but NULL */

    if (event->type == EVENT_EXEC) {
        begin_entry(trace, TRACE_METADATA, event->pid, 0, event->time);
        buf_puts(&trace->entry, ",\"name\":\"process_name\",\"args\":{\"name\":");
        text_json(&trace->entry, bytes_of(path_basename(event->exec.path)));
        buf_puts(&trace->entry, "}}");
    }
    begin_entry(trace, TRACE_BEGIN, event->pid, 0, event->time);
    end_with_event(trace, event);
}

static int take_event(struct sink *sink, const struct event *event)
{
    struct perfetto *trace = CONTAINER_OF(sink, struct perfetto, sink);
    if (!trace->first_time)
        trace->first_time = event->time;
    trace->latest_time = MAX(trace->latest_time, event->time);
    trace->entry.size = 0;

    if (event->type == EVENT_FORK || event->type == EVENT_EXEC) {
        begin_slice(trace, event);
    } else if (event->type == EVENT_RESIDENT) {
        begin_entry(trace, TRACE_COUNTER, event->pid, 0, event->time);
        buf_printf(&trace->entry, ",\"name\":\"resident\",\"args\":{\"bytes\":%" PRIu64 "}}",
                   event->resident.resident);
    } else if (schema_of(event->type)) {
        /* Coalesced reads and writes cannot be slices: they overlap, and the slices of a thread must nest. */
        begin_entry(trace, TRACE_INSTANT, event->pid, event->tid, event->time);
        buf_puts(&trace->entry, ",\"s\":\"t\"");
        end_with_event(trace, event);
    }

    if (event->type == EVENT_EXIT)
        end_slice(trace, event->pid, event->time);
    return output_write(trace->output, buf_bytes(&trace->entry));
}

struct sink *perfetto_sink(struct perfetto *trace)
{
    trace->sink.take = take_event;
    return &trace->sink;
}

int perfetto_finish(struct perfetto *trace)
{
    trace->entry.size = 0;
    while (trace->running.entries.count)
        end_slice(trace, *(const uint32_t *)trace->running.entries.at[0].key, trace->latest_time);
    buf_printf(&trace->entry, "%s\n],\"displayTimeUnit\":\"ns\"}\n", trace->entry_count ? "" : TRACE_OPENING);
    return output_write(trace->output, buf_bytes(&trace->entry));
}

void perfetto_cleanup(struct perfetto *trace)
{
    map_clear(&trace->running, NULL);
    buf_cleanup(&trace->entry);
    buf_cleanup(&trace->summary);
}
