/* The sections of the HTML report that show the findings: the cause, the time, races, and the threads of a
 * hang. */
#include "report/summary/html.h"

#include "judge/hang/hang.h"

#define OUTPUT_LINES 20
#define RACE_LIMIT 100
#define TIME_ITEMS 10
#define THREAD_LINE_LIMIT 20000

/* Each line is an element, so that the search can find it. */
static void add_lines(struct buf *out, const strings *lines, size_t first, size_t limit)
{
    buf_puts(out, "<pre class=\"lines scroll\">");
    for (size_t i = first; i < MIN(lines->count, limit); i++) {
        if (starts_with(lines->at[i], PRINTED_PREFIX))
            html_element(out, "<samp>", lines->at[i] + strlen(PRINTED_PREFIX), "</samp>");
        else if (*lines->at[i] != ' ')
            html_element(out, "<span class=\"outer\">", lines->at[i], "</span>");
        else
            html_element(out, "<span>", lines->at[i], "</span>");
    }
    buf_puts(out, "</pre>\n");
}

static void add_finding(struct buf *out, const strings *lines)
{
    if (!lines->count)
        return;

    html_element(out, "<p class=\"headline\">", lines->at[0], "</p>");
    if (lines->count > 1)
        add_lines(out, lines, 1, SIZE_MAX);
}

void html_cause(struct buf *out, const struct findings *findings)
{
    const struct process_node *culprit = findings->failure.culprit;
    AUTO(strings) strings lines = {0};
    if (!findings_have_cause(findings))
        return;

    findings_cause(&lines, findings, OUTPUT_LINES);
    html_section(out, "cause", "Cause", NULL);
    add_finding(out, &findings->hang);
    add_finding(out, &lines);
    if (culprit)
        buf_printf(out, "<p><a href=\"#pid%u\">Show it among the processes</a></p>", culprit->process->pid);
    buf_puts(out, "</section>\n");
}

static void add_list(struct buf *out, const char *title, const strings *lines)
{
    buf_printf(out, "<div><h3>%s</h3>", title);
    add_lines(out, lines, 0, SIZE_MAX);
    buf_puts(out, "</div>");
}

void html_time(struct buf *out, const struct findings *findings)
{
    AUTO(strings) strings accounts = {0};
    AUTO(strings) strings path = {0};
    AUTO(strings) strings slowest = {0};

    if (!findings->hang_explains_time)
        findings_time(&accounts, findings, TIME_ITEMS / 2);
    if (!accounts.count)
        return;

    html_section(out, "time", "Time", "what the end of the run was waiting for");
    add_finding(out, &accounts);
    findings_path(&path, findings, TIME_ITEMS);
    if (path.count) {
        findings_slowest(&slowest, findings, TIME_ITEMS);
        buf_puts(out, "<div class=\"plots\">");
        add_list(out, "Critical path", &path);
        add_list(out, "Slowest commands", &slowest);
        buf_puts(out, "</div>");
    }
    buf_puts(out, "</section>\n");
}

void html_races(struct buf *out, const struct findings *findings)
{
    AUTO(strings) strings lines = {0};

    findings_races(&lines, findings, RACE_LIMIT);
    if (!lines.count)
        return;

    html_section(out, "races", "Races", "files that one command read while or before another wrote them");
    add_lines(out, &lines, 0, SIZE_MAX);
    buf_puts(out, "</section>\n");
}

void html_cores(struct buf *out, const struct report_data *report)
{
    AUTO(strings) strings lines = {0};

    core_list_describe(&lines, &report->cores, report->model);
    if (!lines.count)
        return;

    html_section(out, "cores", "Cores", NULL);
    add_lines(out, &lines, 0, SIZE_MAX);
    buf_puts(out, "</section>\n");
}

void html_threads(struct buf *out, const struct model *model)
{
    AUTO(strings) strings lines = {0};

    hang_describe_threads(&lines, model);
    if (!lines.count)
        return;

    html_section(out, "threads", "Threads",
                 lines.count > THREAD_LINE_LIMIT ? "the first; ks-report --threads prints all" : NULL);
    add_lines(out, &lines, 0, THREAD_LINE_LIMIT);
    buf_puts(out, "</section>\n");
}
