/*
 * Plays back a command's output, for ks-cat --output. The bytes are not trusted, so a terminal gets only text
 * and the escape sequences that set colours or erase within a line.
 */
#include "evidence/replay/playback.h"

#include "base/text.h"

#define SEQUENCE_LIMIT 64
#define RESET_COLOURS "\033[0m"
/* What is at the end of the text may be completed by the next event. */
#define INCOMPLETE (-1)

/* Whether `text` may be the first bytes of a multibyte UTF-8 character. */
static bool is_incomplete_character(const char *text, size_t size)
{
    bool has_lead_byte = (uint8_t)*text >= 0xc0;
    return size < UTF8_MAX_LENGTH && has_lead_byte && !utf8_decode(text, size, &(uint32_t){0}) &&
           !memchr(text, '\n', size);
}

/*
 * If `text` begins with a control character or sequence that the terminal may get, returns its length.
 * Otherwise returns 0, or INCOMPLETE. `text` must have a NUL after its `size` bytes.
 */
static ssize_t allowed_control_length(const char *text, size_t size, bool colour)
{
    if (*text == '\n' || *text == '\r' || *text == '\t')
        return 1;
    if (*text != '\033')
        return is_incomplete_character(text, size) ? INCOMPLETE : 0;

    bool is_csi = size > 1 && text[1] == '[';
    size_t last = is_csi ? 2 + strspn(text + 2, "0123456789;") : 1;
    if (last >= size)
        return last < SEQUENCE_LIMIT ? INCOMPLETE : 0;

    /* The final byte m sets colours, and K erases within the line. */
    bool allowed = colour && is_csi && (text[last] == 'm' || text[last] == 'K');
    return allowed ? (ssize_t)(last + 1) : 0;
}

/* Moves what is complete from playback->pending to `out`, and escapes whatever the terminal may not get. */
static void sanitize_pending(struct playback *playback, struct buf *out)
{
    bool colour = output_has_colour(playback->output);
    const char *text = buf_text(&playback->pending);
    size_t size = playback->pending.size;

    size_t at = 0;
    while (at < size) {
        ssize_t control_length = allowed_control_length(text + at, size - at, colour);
        if (control_length == INCOMPLETE)
            break;

        if (control_length > 0) {
            buf_add(out, text + at, (size_t)control_length);
            at += (size_t)control_length;
        } else {
            size_t length = utf8_decode(text + at, size - at, &(uint32_t){0}) ?: 1;
            text_escape(out, (struct bytes){text + at, length});
            at += length;
        }
    }
    buf_drop(&playback->pending, at);
}

static int take_event(struct sink *sink, const struct event *event)
{
    struct playback *playback = CONTAINER_OF(sink, struct playback, sink);
    if (event->type == EVENT_END && output_has_colour(playback->output))
        return output_write(playback->output, bytes_of(RESET_COLOURS));
    if (event->type != EVENT_OUTPUT)
        return 0;
    if (!output_is_terminal(playback->output))
        return output_write(playback->output, event->output.data);

    AUTO(buf) struct buf safe = {0};
    buf_add(&playback->pending, event->output.data.data, event->output.data.size);
    sanitize_pending(playback, &safe);
    return output_write(playback->output, buf_bytes(&safe));
}

struct sink *playback_sink(struct playback *playback)
{
    playback->sink.take = take_event;
    return &playback->sink;
}

void playback_cleanup(struct playback *playback)
{
    buf_cleanup(&playback->pending);
}
