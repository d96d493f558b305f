/* The short forms of a report: one screen of text, and Markdown. Both show the same sections. */
#include "report/summary/report_data.h"

#include "base/path.h"
#include "base/text.h"
#include "evidence/stream/render.h"
#include "report/phases.h"
#include "report/verdicts.h"
#include "signal/engine/signal_text.h"

#define SCREEN_WIDTH 118

struct page {
    struct buf *out;
    const struct report_data *report;
    bool markdown, colour;
    size_t limit;      /* lines a section */
    const char *title; /* of a section that has no line yet */
    size_t lines, left_out;
    const char *only; /* the titles to show, or NULL for all */
};

static void end_section(struct page *page)
{
    if (page->left_out)
        buf_printf(page->out, "%s... and %s more\n", page->markdown ? "    " : "          ",
                   show_count(page->left_out).text);
    page->lines = page->left_out = 0;
}

static void section(struct page *page, const char *title)
{
    end_section(page);
    page->title = title;
}

static bool is_wanted(const struct page *page)
{
    return !page->only || strstr(page->only, page->title);
}

static bool has_room(struct page *page)
{
    if (!is_wanted(page))
        return false;
    page->left_out += page->lines >= page->limit;
    return page->lines < page->limit;
}

/* In Markdown every line is indented code, where nothing that was recorded can become a link, a tag or a
 * fence. */
static PRINTF(2, 3) void line(struct page *page, const char *format, ...)
{
    AUTO(buf) struct buf raw = {0};
    AUTO(buf) struct buf text = {0};
    if (!is_wanted(page))
        return;
    va_list arguments;
    va_start(arguments, format);
    buf_vprintf(&raw, format, arguments);
    va_end(arguments);
    text_escape(&text, buf_bytes(&raw));
    const char *title = page->lines++ ? "" : page->title;
    if (page->markdown)
        buf_printf(page->out, *title ? "\n### %s\n\n    " : "%s    ", title);
    else
        buf_printf(page->out, "%s%-10s%s", page->colour ? "\033[1m" : "", title,
                   page->colour ? "\033[0m" : "");
    size_t width = page->markdown || page->only ? 8 * SCREEN_WIDTH : SCREEN_WIDTH - 10;
    struct bytes shown = text.size > width ? utf8_prefix(buf_bytes(&text), width - 3) : buf_bytes(&text);
    buf_add(page->out, shown.data, shown.size);
    buf_puts(page->out, shown.size < text.size ? "...\n" : "\n");
}

static void event_line(struct page *page, const struct event *event)
{
    AUTO(buf) struct buf text = {0};
    render_summary(&text, event);
    if (has_room(page))
        line(page, "%s", buf_text(&text));
}

static void add_verdicts(struct page *page)
{
    const events *verdicts = &page->report->model->verdicts;
    AUTO(buf) struct buf summary = {0};
    size_t limit = page->limit;
    section(page, "Claims");
    verdicts_summary(&summary, verdicts);
    if (verdicts->count)
        line(page, "%s", buf_text(&summary));
    page->limit = 2 * limit + 1;
    for (const char *label = page->markdown ? "FUP" : "FU"; *label; label++) {
        vec_each(verdict, verdicts) {
            if (*verdict_label(*verdict) != *label || !has_room(page))
                continue;
            line(page, "%s %s", verdict_label(*verdict), (*verdict)->verdict.claim);
            line(page, "  %s", (*verdict)->verdict.reason);
        }
    }
    page->limit = limit;
}

static void add_failures(struct page *page)
{
    const struct commands *commands = &page->report->model->commands;
    section(page, "Crashes");
    vec_each(process, &commands->processes) {
        const struct event *crash = (*process)->crash;
        AUTO(buf) struct buf stack = {0};
        if (!crash || !has_room(page))
            continue;
        list_each(function, crash->crash.stack)
            buf_printf(&stack, "%s%s", stack.size ? " < " : "", function);
        line(page, "%s in %s (pid %u): %s", show_signal(crash->crash.signal).text,
             path_basename(crash->crash.path), crash->pid, buf_text(&stack));
    }
    /* Latest first: configure scripts and the like fail many times on purpose before the one that matters. */
    section(page, "Failed");
    for (size_t i = commands->all.count; i--;) {
        const struct process *process = commands->all.at[i].process;
        AUTO(buf) struct buf text = {0};
        if (!process->exit || process_succeeded(process) || process->crash || !process->parent ||
            process->exec != commands->all.at[i].exec || !has_room(page))
            continue;
        render_summary(&text, process->exit);
        buf_puts(&text, ": ");
        text_words(&text, process->exec->exec.argv);
        line(page, "%s", buf_text(&text) + strlen("exit "));
    }
}

static void add_activity(struct page *page)
{
    const struct model *model = page->report->model;
    struct figures figures = model_figures(model);
    places changes = report_data_changes(page->report);
    section(page, "Totals");
    line(page, "%s process%s, %s read, %s written, peak memory %s",
         show_count(model->commands.processes.count).text, model->commands.processes.count == 1 ? "" : "es",
         show_size(figures.read).text, show_size(figures.written).text, show_size(figures.peak_memory).text);
    section(page, "Changes");
    vec_each(place, &changes) {
        AUTO(buf) struct buf what = {0};
        report_data_describe_change(&what, *place);
        if (has_room(page))
            line(page, "%s: %s", path_shorten((*place)->name.path, model_directory(model)), buf_text(&what));
    }
    free(changes.at);
    section(page, "Network");
    map_each(entry, &model->network.peers) {
        const struct peer *peer = entry->value;
        if (peer->contact && has_room(page))
            line(page, "%s%s%s: sent %s, received %s%s", peer->address, *peer->name ? " " : "", peer->name,
                 show_size(MAX(peer->sent, peer->written)).text, show_size(peer->received).text,
                 peer->failure ? ", could not always connect" : "");
    }
    section(page, "CPU");
    costs hot = samples_ranked(&model->samples.functions);
    for (size_t i = 0; i < MIN(hot.count, page->markdown ? 8 : 2) && hot.at[i]->self > 1; i++)
        line(page, "%2.0f%% of %s in %s", 100.0 * (double)hot.at[i]->self / (double)model->samples.count,
             show_duration((int64_t)figures.cpu_time).text, hot.at[i]->name);
    free(hot.at);
}

static void add_words(struct page *page)
{
    const struct report_data *report = page->report;
    section(page, "Log");
    for (size_t i = report->log_count - MIN(report->log_count, page->limit); i < report->log_count; i++) {
        const struct log_fields *log = &report->logs.at[i % report->logs.count]->log;
        line(page, "%.*s", (int)log->message.size, log->message.size ? log->message.data : "");
    }
    section(page, "Output");
    for (size_t i = report->tail.count - MIN(report->tail.count, MIN(page->limit + 1, TAIL_LINES));
         i < report->tail.count; i++)
        line(page, "%s", report->tail.kept[i % TAIL_LINES]);
    section(page, "Not seen");
    vec_each(gap, &report->model->gaps)
        event_line(page, *gap);
    section(page, "Note");
    if (tamper_warning(report->model))
        line(page, "%s", tamper_warning(report->model));
    end_section(page);
}

static void add_signals(struct page *page)
{
    section(page, "Signals");
    vec_each(event, &page->report->charts.signals) {
        AUTO(buf) struct buf culprit = {0};
        signal_culprit(&culprit, *event);
        if (has_room(page))
            line(page, "%.8s %s%s%s: %s", show_date((*event)->time).text + 11, (*event)->signal.name,
                 culprit.size ? " by " : "", buf_text(&culprit), (*event)->signal.summary);
    }
    section(page, "Agent");
    size_t limit = page->limit;
    page->limit = 3 * limit;
    vec_each(event, &page->report->charts.phases) {
        AUTO(buf) struct buf headline = {0};
        phase_headline(&headline, *event);
        if (has_room(page))
            line(page, "%-8s %s", (*event)->phase.phase, buf_text(&headline));
    }
    page->limit = limit;
    section(page, "Denied");
    vec_each(denial, &page->report->model->denials)
        event_line(page, *denial);
}

static void add_sections(struct page *page)
{
    AUTO(buf) struct buf title = {0};
    AUTO(buf) struct buf outcome = {0};
    report_data_title(&title, page->report);
    report_data_outcome(&outcome, page->report);
    section(page, "Run");
    line(page, "%s", buf_text(&title));
    line(page, "%s", buf_text(&outcome));
    add_verdicts(page);
    add_failures(page);
    add_signals(page);
    if (!report_data_is_of_hosts(page->report))
        add_activity(page);
    add_words(page);
}

void report_text(struct buf *out, const struct report_data *report, bool colour)
{
    enum {
        SCREEN_LINES = 24
    };
    size_t lines = SIZE_MAX;
    for (size_t limit = 6; limit && lines > SCREEN_LINES; limit--) {
        out->size = lines = 0;
        add_sections(&(struct page){
            .out = out, .report = report, .markdown = false, .colour = colour, .limit = limit});
        for (size_t i = 0; i < out->size; i++)
            lines += out->data[i] == '\n';
    }
}

void report_sections(struct buf *out, const struct report_data *report, const char *titles)
{
    add_sections(&(struct page){.out = out, .report = report, .limit = 8, .only = titles});
}

void report_markdown(struct buf *out, const struct report_data *report)
{
    struct tally tally = tally_verdicts(&report->model->verdicts);
    buf_printf(out, "## KernelSight report%s",
               !report->model->verdicts.count ? ""
               : tally.failed                 ? ": FAIL, "
               : tally.unknown                ? ": UNKNOWN, "
                                              : ": PASS, ");
    if (report->model->verdicts.count)
        verdicts_summary(out, &report->model->verdicts);
    buf_char(out, '\n');
    add_sections(
        &(struct page){.out = out, .report = report, .markdown = true, .colour = false, .limit = 25});
}
