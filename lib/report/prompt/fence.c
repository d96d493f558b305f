#include "report/prompt/fence.h"

#include "base/text.h"

/* Backticks are spelled out too: a model may take three of them anywhere for the fence's end. */
void fence_line(struct buf *out, const char *label, struct bytes text, size_t limit)
{
    AUTO(buf) struct buf escaped = {0};
    AUTO(buf) struct buf safe = {0};
    text_escape(&escaped, text);
    for (size_t i = 0; i < escaped.size; i++) {
        bool repeated = i && escaped.data[i] == '`' && escaped.data[i - 1] == '`';
        repeated ? buf_puts(&safe, "\\x60") : buf_char(&safe, escaped.data[i]);
    }
    struct bytes kept = utf8_prefix(buf_bytes(&safe), limit);
    buf_printf(out, "%s: %.*s%s\n", label, (int)kept.size, kept.size ? kept.data : "",
               kept.size < safe.size ? "..." : "");
}

void fence_text(struct buf *out, const char *label, struct bytes text, size_t line_limit)
{
    AUTO(buf) struct buf plain = {0};
    text_strip_terminal(&plain, text);
    buf_puts(out, FENCE_OPEN);
    for (size_t at = 0, size; at < plain.size; at += size + 1) {
        const char *end = memchr(plain.data + at, '\n', plain.size - at);
        size = end ? (size_t)(end - plain.data) - at : plain.size - at;
        fence_line(out, label, (struct bytes){plain.data + at, size}, line_limit);
    }
    buf_puts(out, FENCE_CLOSE);
}
