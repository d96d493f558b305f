/* Builds the text of a verdict: its reason, its advice and the events that it cites. */
#include "judge/claims/finding.h"

#include "base/path.h"
#include "base/text.h"
#include "evidence/stream/render.h"

#define CITATION_LIMIT 5
#define CITATION_LENGTH_LIMIT 400
#define COMMAND_LENGTH_LIMIT 120

void conclude(struct finding *finding, enum result result, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    finding->result = result;
    finding->witnessed = false;
    finding->reason.size = 0;
    buf_vprintf(&finding->reason, format, arguments);
    va_end(arguments);
}

void add_reason(struct finding *finding, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    buf_vprintf(&finding->reason, format, arguments);
    va_end(arguments);
}

void advise(struct finding *finding, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    finding->advice.size = 0;
    buf_vprintf(&finding->advice, format, arguments);
    va_end(arguments);
}

static void shorten(struct buf *text, size_t limit)
{
    if (text->size > limit) {
        text->size = utf8_prefix(buf_bytes(text), limit).size;
        buf_puts(text, "...");
    }
}

void cite(struct finding *finding, const struct event *event)
{
    AUTO(buf) struct buf line = {0};
    if (!event || finding->cited == CITATION_LIMIT)
        return;

    buf_printf(&line, event->pid ? "%s %u " : "%s - ", show_date(event->time).text, event->pid);
    render_summary(&line, event);
    shorten(&line, CITATION_LENGTH_LIMIT);
    buf_text(&line);

    list_each(earlier, buf_bytes(&finding->evidence))
        if (streq(earlier, line.data))
            return;
    buf_item(&finding->evidence, line.data);
    finding->cited++;
}

void cite_witness(struct finding *finding, const struct event *event)
{
    if (event)
        finding->witnessed = true;
    cite(finding, event);
}

void clear_citations(struct finding *finding)
{
    finding->evidence.size = 0;
    finding->cited = 0;
}

void note_skipped(struct finding *finding, const struct event *event, const char *format, ...)
{
    if (finding->skipped.size)
        return;

    va_list arguments;
    va_start(arguments, format);
    buf_vprintf(&finding->skipped, format, arguments);
    va_end(arguments);
    finding->skipped_event = event;
}

static const char *keep_text(struct finding *finding, struct buf *text)
{
    vec_push(&finding->scratch, buf_take(text));
    return finding->scratch.at[finding->scratch.count - 1];
}

const char *format_path(struct finding *finding, const char *path)
{
    struct buf text = {0};
    text_word(&text, path_shorten(path, finding->anchor.directory));
    return keep_text(finding, &text);
}

const char *format_command(struct finding *finding, const struct event *exec)
{
    struct buf text = {0};
    if (exec)
        text_words(&text, exec->exec.argv);
    else
        buf_puts(&text, "a process");
    shorten(&text, COMMAND_LENGTH_LIMIT);
    return keep_text(finding, &text);
}

const struct event *finding_keep_event(struct finding *finding, const struct event *event)
{
    struct event *copy = event ? event_clone(event) : NULL;

    vec_push(&finding->scratch, (char *)copy);
    return copy;
}

void note_trusts_lines(struct finding *finding, const char *lines)
{
    if (!strstr(buf_text(&finding->trusted), lines))
        buf_printf(&finding->trusted, "%s%s", finding->trusted.size ? ", " : "", lines);
}

bool unknown_if_unordered(struct finding *finding)
{
    const struct event *end = finding->model->end;
    if (!end || !end->end.unordered)
        return false;

    conclude(finding, RESULT_UNKNOWN, "the logs do not say in which order the processes did things");
    advise(finding, "give strace -ttt, or -f in place of -ff");
    return true;
}

bool unknown_if_hindered(struct finding *finding, const struct process *process)
{
    if (!process || !process->hindered || process_succeeded(process))
        return false;

    conclude(finding, RESULT_UNKNOWN, "%s may have failed only because it was being traced: %s",
             format_command(finding, process->exec), process->hindered->hindered.reason);
    advise(finding, "record it with eBPF, through sudo");
    cite(finding, process->hindered);
    finding->unseen = true;
    return true;
}

void finding_cleanup(struct finding *finding)
{
    buf_cleanup(&finding->skipped);
    buf_cleanup(&finding->trusted);
    buf_cleanup(&finding->reason);
    buf_cleanup(&finding->advice);
    buf_cleanup(&finding->evidence);
    strings_cleanup(&finding->scratch);
}
