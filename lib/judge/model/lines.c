/* Splits output events into lines. */
#include "judge/model/lines.h"

enum line_end {
    LINE_ENDS,
    LINE_CONTINUES
};

static void pass_on(struct lines *lines, struct partial_line *partial, enum line_end end)
{
    bool continues = end == LINE_CONTINUES;

    buf_text(&partial->text);
    struct line line = {
        .text = buf_bytes(&partial->text),
        .stream = partial->stream,
        .time = partial->time,
        .continues = continues,
        .continued = partial->continued,
    };
    lines->take(lines->context, &line);

    buf_drop(&partial->text, partial->text.size - (continues ? LINE_OVERLAP : 0));
    partial->continued = continues;
}

static enum line_channel channel_of(enum output_stream stream)
{
    switch (stream) {
    case OUTPUT_STREAM_STDERR:
        return LINE_CHANNEL_STDERR;
    case OUTPUT_STREAM_TERMINAL:
        return LINE_CHANNEL_TERMINAL;
    default:
        return LINE_CHANNEL_STDOUT;
    }
}

void lines_observe(struct lines *lines, const struct event *event)
{
    if (event->type != EVENT_OUTPUT)
        return;

    enum output_stream stream = output_stream_of(event->output.stream);
    if (stream == OUTPUT_STREAM_NONE)
        stream = OUTPUT_STREAM_STDOUT;

    struct partial_line *partial = &lines->partial[channel_of(stream)];
    partial->stream = output_stream_name(stream);
    partial->time = event->time;

    for (struct bytes rest = event->output.data; rest.size;) {
        const char *newline = memchr(rest.data, '\n', rest.size);
        size_t size = newline ? (size_t)(newline - rest.data) : rest.size;

        buf_add(&partial->text, rest.data, size);
        if (newline) {
            pass_on(lines, partial, LINE_ENDS);
            size++;
        } else if (partial->text.size > LINE_LIMIT) {
            pass_on(lines, partial, LINE_CONTINUES);
        }
        rest = (struct bytes){rest.data + size, rest.size - size};
    }
}

void lines_finish(struct lines *lines)
{
    for (size_t channel = 0; channel < LENGTH(lines->partial); channel++)
        if (lines->partial[channel].text.size)
            pass_on(lines, &lines->partial[channel], LINE_ENDS);
}

void lines_cleanup(struct lines *lines)
{
    for (size_t channel = 0; channel < LENGTH(lines->partial); channel++)
        buf_cleanup(&lines->partial[channel].text);
}
