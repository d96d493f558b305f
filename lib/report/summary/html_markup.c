/* The markup that all parts of the HTML report use. */
#include "report/summary/html.h"

#include "base/text.h"

void html_text(struct buf *out, struct bytes text, size_t limit)
{
    text_markup(out, utf8_prefix(text, limit));
    if (text.size > limit)
        buf_puts(out, "&hellip;");
}

void html_element(struct buf *out, const char *before, const char *text, const char *after)
{
    buf_puts(out, before);
    html_text(out, bytes_of(text), HTML_TEXT_LIMIT);
    buf_puts(out, after);
}

void html_section(struct buf *out, const char *id, const char *title, const char *note)
{
    buf_printf(out, "<section id=\"%s\"><h2>%s <small>%s</small></h2>\n", id, title, note ?: "");
}
