#include "judge/model/lines.h"

static void give(struct lines *lines, size_t channel, bool continues)
{
    __auto_type partial = &lines->partial[channel];
    buf_text(&partial->text);
    lines->take(lines->context, &(struct line){.text = buf_bytes(&partial->text),
                                               .stream = partial->stream,
                                               .time = partial->time,
                                               .continues = continues,
                                               .continued = partial->continued});
    buf_drop(&partial->text, partial->text.size - (continues ? LINE_OVERLAP : 0));
    partial->continued = continues;
}

void lines_observe(struct lines *lines, const struct event *event)
{
    if (event->type != EVENT_OUTPUT)
        return;
    static const char *const streams[] = {"stdout", "stderr", "terminal"};
    size_t channel = LENGTH(streams) - 1;
    while (channel && !streq(event->output.stream, streams[channel]))
        channel--;
    __auto_type partial = &lines->partial[channel];
    partial->stream =
        output_stream_of(event->output.stream) == OUTPUT_STREAM_BOTH ? "both" : streams[channel];
    partial->time = event->time;
    for (struct bytes rest = event->output.data; rest.size;) {
        const char *newline = memchr(rest.data, '\n', rest.size);
        size_t size = newline ? (size_t)(newline - rest.data) : rest.size;
        buf_add(&partial->text, rest.data, size);
        if (newline || partial->text.size > LINE_LIMIT)
            give(lines, channel, !newline);
        size += newline != NULL;
        rest = (struct bytes){rest.data + size, rest.size - size};
    }
}

void lines_finish(struct lines *lines)
{
    for (size_t channel = 0; channel < LENGTH(lines->partial); channel++)
        if (lines->partial[channel].text.size)
            give(lines, channel, false);
}

void lines_cleanup(struct lines *lines)
{
    for (size_t channel = 0; channel < LENGTH(lines->partial); channel++)
        buf_cleanup(&lines->partial[channel].text);
}
