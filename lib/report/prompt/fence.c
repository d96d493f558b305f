/* Escapes and labels the lines of a fence. */
#include "report/prompt/fence.h"

#include "base/text.h"

/*
 * A run of backticks is broken up, because a model may take three of them anywhere for the end of the fence.
 */
static void escape_backticks(struct buf *out, struct bytes text)
{
    for (size_t i = 0; i < text.size; i++) {
        if (i && text.data[i] == '`' && text.data[i - 1] == '`')
            buf_puts(out, "\\x60");
        else
            buf_char(out, text.data[i]);
    }
}

void fence_line(struct buf *out, const char *label, struct bytes text, size_t limit)
{
    AUTO(buf) struct buf escaped = {0};
    AUTO(buf) struct buf safe = {0};

    text_escape(&escaped, text);
    escape_backticks(&safe, buf_bytes(&escaped));

    struct bytes kept = utf8_prefix(buf_bytes(&safe), limit);
    buf_printf(out, "%s: ", label);
    buf_add(out, kept.data, kept.size);
    buf_puts(out, kept.size < safe.size ? "...\n" : "\n");
}

void fence_text(struct buf *out, const char *label, struct bytes text, size_t line_limit)
{
    AUTO(buf) struct buf plain = {0};

    text_strip_terminal(&plain, text);

    buf_puts(out, FENCE_OPEN);
    for (size_t at = 0; at < plain.size;) {
        const char *line = plain.data + at;
        const char *newline = memchr(line, '\n', plain.size - at);
        size_t size = newline ? (size_t)(newline - line) : plain.size - at;

        fence_line(out, label, (struct bytes){line, size}, line_limit);
        at += size + 1;
    }
    buf_puts(out, FENCE_CLOSE);
}
