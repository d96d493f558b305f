/* Keeps the last lines of the command's output, without terminal sequences. */
#include "report/output_tail.h"

#include "base/text.h"

#define LINE_SIZE_LIMIT 1200

char *output_line_text(const struct line *line)
{
    AUTO(buf) struct buf plain = {0};

    text_strip_terminal(&plain, utf8_prefix(line->text, LINE_SIZE_LIMIT));
    if (!plain.size)
        return NULL;

    /* The line is kept as a C string. */
    for (size_t i = 0; i < plain.size; i++)
        if (!plain.data[i])
            plain.data[i] = ' ';
    return buf_take(&plain);
}

static void keep_line(void *context, const struct line *line)
{
    struct output_tail *tail = context;
    char *text = output_line_text(line);
    if (!text)
        return;

    replace_string(&tail->kept[tail->count % TAIL_LINES], text);
    tail->count++;
}

static int take(struct sink *sink, const struct event *event)
{
    struct output_tail *tail = CONTAINER_OF(sink, struct output_tail, sink);

    lines_observe(&tail->lines, event);
    int result = tail->next->take(tail->next, event);
    output_log_observe(&tail->log, tail->model, event);
    return result;
}

void output_tail_init(struct output_tail *tail, const struct model *model, struct sink *next)
{
    *tail = (struct output_tail){
        .sink = {take}, .next = next, .model = model, .lines = {.take = keep_line, .context = tail}};
}

void output_tail_cleanup(struct output_tail *tail)
{
    output_log_cleanup(&tail->log);
    lines_cleanup(&tail->lines);
    for (size_t i = 0; i < TAIL_LINES; i++)
        free(tail->kept[i]);
}
