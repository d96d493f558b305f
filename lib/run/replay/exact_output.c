/* Nothing but digests is kept, so there is no limit on the size of the output. */
#include "run/replay/exact_output.h"

#include "base/text.h"

static struct exact_stream *stream_named(struct exact_output *output, const char *name)
{
    switch (output_stream_of(name)) {
    case OUTPUT_STREAM_STDERR:
        return &output->streams[LINE_CHANNEL_STDERR];
    case OUTPUT_STREAM_TERMINAL:
        return &output->streams[LINE_CHANNEL_TERMINAL];
    default:
        return &output->streams[LINE_CHANNEL_STDOUT];
    }
}

static uint64_t short_digest(struct bytes data)
{
    struct digest digest = digest_of(data);
    uint64_t start;

    memcpy(&start, digest.bytes, sizeof(start));
    return start;
}

/* Appends what text_strip_terminal() drops. */
static void find_controls(struct buf *controls, struct bytes text)
{
    for (size_t at = 0; at < text.size; at++) {
        size_t start = at;

        if (text.data[at] == '\033')
            at = text_skip_sequence(text, at);
        else if (text.data[at] != '\r')
            continue;
        buf_add(controls, text.data + start, MIN(at + 1, text.size) - start);
    }
}

static void take_line(void *output, const struct line *line)
{
    struct exact_stream *stream = stream_named(output, line->stream);
    AUTO(buf) struct buf controls = {0};

    stream->line_sum += short_digest(line->text);
    find_controls(&controls, line->text);
    if (controls.size)
        stream->control_sum += short_digest(buf_bytes(&controls));
}

void exact_output_observe(struct exact_output *output, const struct event *event)
{
    if (event->type != EVENT_OUTPUT || !event->output.data.size)
        return;

    struct exact_stream *stream = stream_named(output, event->output.stream);
    struct bytes data = event->output.data;
    if (!stream->hasher)
        stream->hasher = hasher_new();
    hasher_add(stream->hasher, data.data, data.size);
    stream->size += data.size;
    stream->is_joined |= output_stream_of(event->output.stream) == OUTPUT_STREAM_BOTH;
    stream->lacks_last_newline = data.data[data.size - 1] != '\n';

    output->splitter.take = take_line;
    output->splitter.context = output;
    lines_observe(&output->splitter, event);
}

void exact_output_finish(struct exact_output *output)
{
    lines_finish(&output->splitter);
    for (size_t i = 0; i < LINE_CHANNEL_COUNT; i++)
        if (output->streams[i].hasher)
            output->streams[i].digest = hasher_finish(output->streams[i].hasher);
}

const char *exact_output_name(const struct exact_output *output, enum line_channel channel)
{
    if (channel == LINE_CHANNEL_STDOUT)
        return output->streams[channel].is_joined ? "stdout and stderr" : "stdout";
    return channel == LINE_CHANNEL_STDERR ? "stderr" : "terminal";
}

bool exact_streams_are_identical(const struct exact_stream *left, const struct exact_stream *right)
{
    return bytes_equal(digest_bytes(&left->digest), digest_bytes(&right->digest));
}

/* Where a very long line is cut into pieces depends on the writes, so equal streams can have other sums. */
bool exact_streams_have_same_lines(const struct exact_stream *left, const struct exact_stream *right)
{
    return exact_streams_are_identical(left, right) ||
           (left->line_sum == right->line_sum && left->size == right->size);
}

bool exact_streams_have_same_controls(const struct exact_stream *left, const struct exact_stream *right)
{
    return exact_streams_are_identical(left, right) ||
           (left->control_sum == right->control_sum && left->lacks_last_newline == right->lacks_last_newline);
}

void exact_output_cleanup(struct exact_output *output)
{
    lines_cleanup(&output->splitter);
    for (size_t i = 0; i < LINE_CHANNEL_COUNT; i++)
        if (output->streams[i].hasher)
            hasher_free(output->streams[i].hasher);
}
