#include "evidence/pack/patch_text.h"

#include "base/text.h"
#include "base/units.h"

#define COLOUR_RESET "\033[0m"

/* By the first character of a line. The last entry is for any other. */
static const struct line_look {
    char origin;
    const char *colour, *element;
} looks[] = {
    {.origin = '+', .colour = "\033[32m", .element = "ins"},
    {.origin = '-', .colour = "\033[31m", .element = "del"},
    {.origin = ' ', .colour = "", .element = "span"},
    {.colour = "\033[36m", .element = "i"},
};

static void escape_between_layout(struct buf *out, struct bytes text,
                                  void (*escape)(struct buf *out, struct bytes text))
{
    size_t start = 0;

    for (size_t at = 0; at < text.size; at++) {
        if (text.data[at] != '\t' && text.data[at] != '\n')
            continue;
        escape(out, (struct bytes){text.data + start, at - start});
        buf_char(out, text.data[at]);
        start = at + 1;
    }
    if (start < text.size)
        escape(out, (struct bytes){text.data + start, text.size - start});
}

void escape_contents(struct buf *out, struct bytes text)
{
    escape_between_layout(out, text, text_escape);
}

static struct bytes next_line(struct bytes *rest)
{
    const char *newline = memchr(rest->data, '\n', rest->size);
    struct bytes line = {rest->data, newline ? (size_t)(newline - rest->data) : rest->size};
    size_t taken = line.size + (newline != NULL);

    *rest = (struct bytes){rest->data + taken, rest->size - taken};
    return line;
}

static const struct line_look *look_of(struct bytes line)
{
    const struct line_look *look = looks;

    while (look->origin && (!line.size || look->origin != *line.data))
        look++;
    return look;
}

static bool ends_with_return(struct bytes line)
{
    return line.size && line.data[line.size - 1] == '\r';
}

/* A carriage return on every line is only noise. On some lines, it may be the very difference. */
static bool is_all_crlf(struct bytes rest)
{
    while (rest.size) {
        struct bytes line = next_line(&rest);

        if (look_of(line)->origin && !ends_with_return(line))
            return false;
    }
    return true;
}

static void add_line(struct buf *out, struct bytes line, const char *indent, enum patch_style style)
{
    const struct line_look *look = look_of(line);
    const char *colour = style == PATCH_COLOURED ? look->colour : "";

    if (style == PATCH_HTML) {
        buf_printf(out, "<%s>", look->element);
        escape_between_layout(out, line, text_markup);
        buf_printf(out, "</%s>", look->element);
        return;
    }

    buf_printf(out, "%s%s", indent, colour);
    escape_contents(out, line);
    buf_printf(out, "%s\n", *colour ? COLOUR_RESET : "");
}

void patch_text(struct buf *out, const struct patch_fields *patch, const char *indent, enum patch_style style)
{
    bool hides_returns = is_all_crlf(patch->text);
    AUTO(buf) struct buf note = {0};

    for (struct bytes rest = patch->text; rest.size;) {
        struct bytes line = next_line(&rest);

        line.size -= hides_returns && ends_with_return(line);
        add_line(out, line, indent, style);
    }

    if (*patch->problem)
        buf_printf(&note, "(no diff: %s)", patch->problem);
    else if (patch->more)
        buf_printf(&note, "... and %s more line%s", show_count(patch->more).text, plural(patch->more));
    if (note.size)
        add_line(out, buf_bytes(&note), indent, style);
}
