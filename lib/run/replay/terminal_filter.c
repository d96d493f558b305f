/* A sequence that is not on the lists here is dropped. Any other control character is written as an escape.
 */
#include "run/replay/terminal_filter.h"

#include "base/text.h"

#define ESC '\033'
/* A longer sequence is not waited for, and its rest is shown as text. */
#define SEQUENCE_LIMIT 4096
#define UTF8_LEAD 0xc0

/* The final bytes of control sequences: within a line, and then for the whole screen. */
#define LINE_FINALS "KG"
#define SCREEN_FINALS "ABCDEFHJLMPSTX@dfr"

/* Parameters of the sequence for colours, which ends in m. */
#define FIRST_RAW_FONT 11
#define SECOND_RAW_FONT 12
#define FOREGROUND 38
#define BACKGROUND 48
#define COLOUR_BY_RGB 2
#define COLOUR_BY_INDEX 5
#define PARAMETER_LIMIT 255

/* Cursor keys, wrapping, the cursor, the alternate screen and bracketed paste. None makes the terminal
 * answer. */
static const char *const screen_modes[] = {"?1", "?7", "?12", "?25", "?47", "?1047", "?1049", "?2004", "4"};
static const char *const screen_escapes[] = {"7", "8", "M", "=", ">"};

static bool is_listed(struct bytes text, const char *const *list, size_t count)
{
    for (size_t i = 0; i < count; i++)
        if (bytes_equal(text, bytes_of(list[i])))
            return true;
    return false;
}

static bool are_plain_numbers(struct bytes parameters)
{
    for (size_t i = 0; i < parameters.size; i++)
        if (parameters.data[i] < '0' || parameters.data[i] > ';')
            return false;
    return true;
}

/* Takes the next of plain parameters. Returns its number, which stops growing once it is past the limit. Of
 * one with colons, that is the first. */
static unsigned take_parameter(struct bytes *rest, bool *has_colon)
{
    unsigned value = 0;
    size_t at = 0;

    *has_colon = false;
    for (; at < rest->size && rest->data[at] != ';'; at++) {
        *has_colon |= rest->data[at] == ':';
        if (!*has_colon && value <= PARAMETER_LIMIT)
            value = value * 10 + (unsigned)(rest->data[at] - '0');
    }
    at = MIN(at + 1, rest->size);
    *rest = (struct bytes){rest->data + at, rest->size - at};
    return value;
}

/*
 * In its two raw fonts the Linux console stops decoding UTF-8, and takes the byte 0x9b of a letter for the
 * start of a query. Their numbers may also be those of colours. A colour that is not whole is refused, since
 * terminals differ in where they go on after it.
 */
static bool may_choose_raw_font(struct bytes parameters)
{
    bool has_colon;

    while (parameters.size) {
        unsigned value = take_parameter(&parameters, &has_colon);
        if (value == FIRST_RAW_FONT || value == SECOND_RAW_FONT || value > PARAMETER_LIMIT)
            return true;
        if (has_colon || (value != FOREGROUND && value != BACKGROUND))
            continue;

        unsigned form = take_parameter(&parameters, &has_colon);
        if (has_colon || (form != COLOUR_BY_INDEX && form != COLOUR_BY_RGB))
            return true;
        for (int left = form == COLOUR_BY_RGB ? 3 : 1; left > 0; left--) {
            if (!parameters.size)
                return true;
            take_parameter(&parameters, &has_colon);
        }
    }
    return false;
}

/* `body` is what follows the ESC. */
static bool is_harmless(const struct terminal_filter *filter, struct bytes body)
{
    if (body.size < 2 || *body.data != '[')
        return bytes_equal(body, bytes_of("(B")) ||
               (filter->full_screen && is_listed(body, screen_escapes, LENGTH(screen_escapes)));

    struct bytes parameters = {body.data + 1, body.size - 2};
    char final = body.data[body.size - 1];
    if (final == 'h' || final == 'l')
        return filter->full_screen && is_listed(parameters, screen_modes, LENGTH(screen_modes));
    if (final == 'm')
        return are_plain_numbers(parameters) && !may_choose_raw_font(parameters);
    return final && are_plain_numbers(parameters) &&
           (strchr(LINE_FINALS, final) || (filter->full_screen && strchr(SCREEN_FINALS, final)));
}

static bool is_plain_control(const struct terminal_filter *filter, char c)
{
    return c == '\n' || c == '\r' || c == '\t' || c == '\b' || (c == '\a' && filter->full_screen);
}

/* Returns how much of `text` it has taken, or 0 if it needs more. */
static size_t take_one(const struct terminal_filter *filter, struct bytes text, bool last, struct buf *out)
{
    uint32_t code_point;

    if (*text.data == ESC) {
        size_t end = text_skip_sequence((struct bytes){text.data, MIN(text.size, SEQUENCE_LIMIT)}, 0);
        if (end >= text.size && !last)
            return 0;
        if (end >= MIN(text.size, SEQUENCE_LIMIT))
            return 1;
        if (is_harmless(filter, (struct bytes){text.data + 1, end}))
            buf_add(out, text.data, end + 1);
        return end + 1;
    }

    size_t length = utf8_decode(text.data, text.size, &code_point);
    if (!length && !last && text.size < UTF8_MAX_LENGTH && (uint8_t)*text.data >= UTF8_LEAD)
        return 0;

    length = MAX(length, 1);
    if (is_plain_control(filter, *text.data))
        buf_char(out, *text.data);
    else
        text_escape(out, (struct bytes){text.data, length});
    return length;
}

void terminal_filter_add(struct terminal_filter *filter, struct bytes data, bool last, struct buf *out)
{
    struct buf *pending = &filter->pending;
    size_t done = 0;

    buf_add(pending, data.data, data.size);
    for (size_t taken = 1; taken && done < pending->size; done += taken)
        taken = take_one(filter, (struct bytes){pending->data + done, pending->size - done}, last, out);
    buf_drop(pending, done);
}

void terminal_filter_cleanup(struct terminal_filter *filter)
{
    buf_cleanup(&filter->pending);
}
