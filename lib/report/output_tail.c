/* Keeps the last lines of the command's output, without terminal sequences. */
#include "report/output_tail.h"

#include "base/text.h"

#define LINE_SIZE_LIMIT 1200

static void keep_line(void *context, const struct line *line)
{
    struct output_tail *tail = context;
    AUTO(buf) struct buf plain = {0};

    text_strip_terminal(&plain, utf8_prefix(line->text, LINE_SIZE_LIMIT));
    if (!plain.size)
        return;

    /* The line is kept as a C string. */
    for (size_t i = 0; i < plain.size; i++)
        if (!plain.data[i])
            plain.data[i] = ' ';

    replace_string(&tail->kept[tail->count % TAIL_LINES], buf_take(&plain));
    tail->count++;
}

static int take(struct sink *sink, const struct event *event)
{
    struct output_tail *tail = CONTAINER_OF(sink, struct output_tail, sink);

    lines_observe(&tail->lines, event);
    return tail->next->take(tail->next, event);
}

void output_tail_init(struct output_tail *tail, struct sink *next)
{
    *tail = (struct output_tail){.sink = {take}, .next = next, .lines = {.take = keep_line, .context = tail}};
}

void output_tail_cleanup(struct output_tail *tail)
{
    lines_cleanup(&tail->lines);
    for (size_t i = 0; i < TAIL_LINES; i++)
        free(tail->kept[i]);
}
