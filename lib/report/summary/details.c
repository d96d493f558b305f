#include "report/summary/details.h"

#include "base/text.h"
#include "judge/hang/hang.h"
#include "report/findings/findings.h"
#include "report/findings/label.h"

#define LIST_LIMIT 25

/* Moves the lines of `raw`. */
static void add_escaped(strings *lines, strings *raw, const char *indent)
{
    vec_each(text, raw) {
        struct buf line = {0};

        buf_puts(&line, indent);
        text_escape(&line, bytes_of(*text));
        vec_push(lines, buf_take(&line));
    }
    strings_cleanup(raw);
    *raw = (strings){0};
}

void report_threads(strings *lines, const struct model *model)
{
    strings raw = {0};

    hang_describe_threads(&raw, model);
    if (!raw.count)
        strings_add(&raw,
                    "The evidence has no snapshot of threads. ks-run takes one at --timeout or --stall.");
    add_escaped(lines, &raw, "");
}

static void describe_steps(strings *raw, const struct findings *findings)
{
    vec_each(step, &findings->time.steps)
        vec_push(raw,
                 xprintf("%10.3f %10.3f %7u %s", (double)(step->from - findings->tree.top.began) / SECOND,
                         (double)(step->to - step->from) / SECOND, step->node->process->pid,
                         process_label(findings->model, step->node->process).text));
}

void report_wall_time(strings *lines, const struct report_data *report)
{
    AUTO(findings) struct findings findings;
    strings raw = {0};

    findings_init(&findings, report->model, &report->tail.log);
    findings_time(&raw, &findings, LIST_LIMIT);
    if (!raw.count)
        strings_add(&raw, "The evidence has no processes, so the wall time cannot be accounted for.");
    if (findings.hang_explains_time)
        strings_add(
            &raw,
            "The run hung. Its cause is the wait chain in the summary, which this path need not follow.");
    add_escaped(lines, &raw, "");
    if (!findings.time.steps.count)
        return;

    strings_add(lines, "Slowest commands, without the time in which they had children:");
    findings_slowest(&raw, &findings, LIST_LIMIT);
    add_escaped(lines, &raw, "  ");

    strings_add(lines, "Critical path, as start and length in seconds, pid and command:");
    describe_steps(&raw, &findings);
    add_escaped(lines, &raw, "");
}
