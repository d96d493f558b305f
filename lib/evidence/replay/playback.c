#include "evidence/replay/playback.h"

#include "base/text.h"

#define SEQUENCE_LIMIT 64

/* The length of the harmless thing that `text` starts with; 0 if it is not harmless, or -1 if it may be cut.
 */
static ssize_t harmless_length(const char *text, size_t size, bool colour)
{
    if (*text == '\n' || *text == '\r' || *text == '\t')
        return 1;
    if (*text != '\033')
        return size < 4 && (uint8_t)*text >= 0xc0 && !utf8_decode(text, size, &(uint32_t){0}) &&
                       !memchr(text, '\n', size)
                   ? -1
                   : 0;
    size_t length = size > 1 && text[1] == '[' ? 2 + strspn(text + 2, "0123456789;") : 1;
    if (length >= size)
        return length < SEQUENCE_LIMIT ? -1 : 0;
    return colour && length > 1 && (text[length] == 'm' || text[length] == 'K') ? (ssize_t)length + 1 : 0;
}

static int take(struct sink *sink, const struct event *event)
{
    struct playback *playback = CONTAINER_OF(sink, struct playback, sink);
    AUTO(buf) struct buf shown = {0};
    bool terminal = output_is_terminal(playback->output),
         colour = terminal && output_has_colour(playback->output);
    if (event->type != EVENT_OUTPUT)
        return event->type == EVENT_END && colour ? output_write(playback->output, bytes_of("\033[0m")) : 0;
    if (!terminal)
        return output_write(playback->output, event->output.data);
    buf_add(&playback->pending, event->output.data.data, event->output.data.size);
    const char *text = buf_text(&playback->pending);
    size_t at = 0, size = playback->pending.size;
    for (ssize_t length; at < size && (length = harmless_length(text + at, size - at, colour)) >= 0;
         at += (size_t)length) {
        if (length)
            buf_add(&shown, text + at, (size_t)length);
        else
            text_escape(&shown,
                        (struct bytes){text + at,
                                       (size_t)(length = (ssize_t)MAX(
                                                    utf8_decode(text + at, size - at, &(uint32_t){0}), 1))});
    }
    buf_drop(&playback->pending, at);
    return output_write(playback->output, buf_bytes(&shown));
}

struct sink *playback_sink(struct playback *playback)
{
    playback->sink.take = take;
    return &playback->sink;
}

void playback_cleanup(struct playback *playback)
{
    buf_cleanup(&playback->pending);
}
