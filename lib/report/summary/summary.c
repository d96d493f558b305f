/* The short forms of a report: one screen of text, and Markdown. Both show the same sections. */
#include "report/summary/report_data.h"

#include "base/path.h"
#include "base/text.h"
#include "evidence/stream/render.h"
#include "judge/hang/hang.h"
#include "report/findings/findings.h"
#include "report/findings/label.h"
#include "report/format.h"
#include "report/phases.h"
#include "report/summary/patch_sections.h"
#include "report/verdicts.h"
#include "signal/engine/signal_text.h"

#define SCREEN_WIDTH 118
#define SCREEN_LINES 24
#define TITLE_WIDTH 10
/* Where lines need not fit a screen, they are still cut at this length. */
#define LONG_LINE_LIMIT (8 * SCREEN_WIDTH)

/* A finding may wrap once on a screen, since its end is often what matters. */
#define FINDING_WIDTH (2 * SCREEN_WIDTH - TITLE_WIDTH)

/* The number of lines in a section. The text report begins with its number, and lowers it until it fits. */
#define TEXT_SECTION_LINES 6
#define SELECTED_SECTION_LINES 8
#define MARKDOWN_SECTION_LINES 25

/* The cause gets this many more lines of output than a section has lines. */
#define EXTRA_CAUSE_LINES 3
#define MARKDOWN_THREAD_LINES 500

#define TEXT_HOT_FUNCTIONS 2
#define MARKDOWN_HOT_FUNCTIONS 8

struct summary_page {
    struct buf *out;
    const struct report_data *report;
    const struct findings *findings;
    bool markdown, colour;
    const char *selected_titles; /* NULL for all sections */
    size_t section_lines;        /* the usual limit of a section */

    /* A section's title is printed with its first line, so an empty section does not appear. */
    struct {
        const char *title;
        size_t limit, lines, omitted;
        size_t width; /* in bytes; a longer line is cut */
    } section;
};

static bool must_fit_screen(const struct summary_page *page)
{
    return !page->markdown && !page->selected_titles;
}

static void end_section(struct summary_page *page)
{
    if (page->section.omitted)
        buf_printf(page->out, "%s... and %s more\n", page->markdown ? "    " : "          ",
                   show_count(page->section.omitted).text);
}

static void begin_section(struct summary_page *page, const char *title)
{
    end_section(page);

    page->section.title = title;
    page->section.limit = page->section_lines;
    page->section.lines = 0;
    page->section.omitted = 0;
    page->section.width = must_fit_screen(page) ? SCREEN_WIDTH - TITLE_WIDTH : LONG_LINE_LIMIT;
}

static bool shows(const struct summary_page *page, const char *title)
{
    return !page->selected_titles || strstr(page->selected_titles, title);
}

static bool is_selected(const struct summary_page *page)
{
    return shows(page, page->section.title);
}

/* Whether the section has room for another item. If it has not, the item is counted as omitted. */
static bool admit_item(struct summary_page *page)
{
    if (!is_selected(page))
        return false;
    if (page->section.lines < page->section.limit)
        return true;

    page->section.omitted++;
    return false;
}

/* In Markdown, every line is indented code, so that no recorded text can become a link, a tag or a fence. */
static void begin_line(struct summary_page *page)
{
    bool first = !page->section.lines;
    const char *title = first ? page->section.title : "";

    if (page->markdown && first)
        buf_printf(page->out, "\n### %s\n\n    ", title);
    else if (page->markdown)
        buf_puts(page->out, "    ");
    else if (page->colour)
        buf_printf(page->out, "\033[1m%-*s\033[0m", TITLE_WIDTH, title);
    else
        buf_printf(page->out, "%-*s", TITLE_WIDTH, title);
    page->section.lines++;
}

/* Appends an escaped line, even to a section that is full. */
static PRINTF(2, 3) void add_line(struct summary_page *page, const char *format, ...)
{
    size_t width = page->section.width;
    AUTO(buf) struct buf raw = {0};
    AUTO(buf) struct buf text = {0};

    if (!is_selected(page))
        return;

    va_list arguments;
    va_start(arguments, format);
    buf_vprintf(&raw, format, arguments);
    va_end(arguments);
    text_escape(&text, buf_bytes(&raw));

    struct bytes shown = buf_bytes(&text);
    if (shown.size > width)
        shown = utf8_prefix(shown, width - strlen("..."));

    begin_line(page);
    buf_add(page->out, shown.data, shown.size);
    buf_puts(page->out, shown.size < text.size ? "...\n" : "\n");
}

static void add_events(struct summary_page *page, const char *title, const events *list)
{
    begin_section(page, title);
    vec_each(event, list) {
        AUTO(buf) struct buf text = {0};
        if (!admit_item(page))
            continue;

        render_summary(&text, *event);
        add_line(page, "%s", buf_text(&text));
    }
}

/* Appends the lines that one of the functions of findings.h gives. */
static void add_findings(struct summary_page *page,
                         void (*describe)(strings *lines, const struct findings *findings, size_t limit),
                         size_t limit)
{
    AUTO(strings) strings lines = {0};

    describe(&lines, page->findings, limit);
    vec_each(line, &lines)
        add_line(page, "%s", *line);
}

static void add_cause(struct summary_page *page)
{
    begin_section(page, "Cause");
    size_t width = MAX(page->section.width, FINDING_WIDTH);

    page->section.width = SIZE_MAX;
    vec_each(line, &page->findings->hang)
        add_line(page, "%s", *line);

    page->section.width = width;
    add_findings(page, findings_cause, page->section_lines + EXTRA_CAUSE_LINES);
}

/* On a screen, the time gets a single line if the run was short, and none if it also went wrong. */
static void add_time(struct summary_page *page)
{
    const struct findings *findings = page->findings;
    bool has_cause = findings_have_cause(findings);
    if (findings->hang_explains_time)
        return;

    begin_section(page, "Time");
    if (must_fit_screen(page) && (has_cause || findings_are_brief(findings))) {
        if (!has_cause || !findings_are_brief(findings))
            add_findings(page, findings_time, 0);
        return;
    }
    add_findings(page, findings_time, page->section_lines / 2 + 1);

    begin_section(page, "Path");
    add_findings(page, findings_path, page->section_lines + 1);

    begin_section(page, "Slowest");
    if (!must_fit_screen(page) && findings->tree.count > 1)
        add_findings(page, findings_slowest, page->section_lines);
}

static void add_races(struct summary_page *page)
{
    begin_section(page, "Races");
    page->section.width = MAX(page->section.width, FINDING_WIDTH);
    add_findings(page, findings_races, page->section_lines);
}

static void add_cores(struct summary_page *page)
{
    AUTO(strings) strings lines = {0};

    begin_section(page, "Cores");
    page->section.limit++;
    core_list_describe(&lines, &page->report->cores, page->report->model);
    vec_each(line, &lines)
        if (admit_item(page))
            add_line(page, "%s", *line);
}

static void add_replay(struct summary_page *page)
{
    AUTO(buf) struct buf note = {0};

    report_data_replay(&note, page->report);
    begin_section(page, "Replay");
    page->section.width = MAX(page->section.width, FINDING_WIDTH);
    if (note.size)
        add_line(page, "%s", buf_text(&note));
}

static void add_threads(struct summary_page *page)
{
    AUTO(strings) strings lines = {0};

    begin_section(page, "Threads");
    if (!page->markdown)
        return;

    page->section.limit = MARKDOWN_THREAD_LINES;
    hang_describe_threads(&lines, page->report->model);
    vec_each(line, &lines)
        if (admit_item(page))
            add_line(page, "%s", *line);
}

static void add_run(struct summary_page *page)
{
    AUTO(buf) struct buf title = {0};
    AUTO(buf) struct buf outcome = {0};

    report_data_title(&title, page->report);
    report_data_outcome(&outcome, page->report);

    begin_section(page, "Run");
    add_line(page, "%s", buf_text(&title));
    add_line(page, "%s", buf_text(&outcome));
}

static void add_verdicts_with(struct summary_page *page, enum result result)
{
    vec_each(verdict, &page->report->model->verdicts) {
        if (verdict_result(*verdict) != result || !admit_item(page))
            continue;

        add_line(page, "%s %s", verdict_label(*verdict), (*verdict)->verdict.claim);
        add_line(page, "  %s", (*verdict)->verdict.reason);
    }
}

static void add_verdicts(struct summary_page *page)
{
    const events *verdicts = &page->report->model->verdicts;
    AUTO(buf) struct buf summary = {0};

    if (!verdicts->count)
        return;

    /* The summary takes one line, and each verdict two. */
    begin_section(page, "Claims");
    page->section.limit = 1 + 2 * page->section_lines;
    verdicts_summary(&summary, verdicts);
    add_line(page, "%s", buf_text(&summary));

    add_verdicts_with(page, RESULT_FAIL);
    add_verdicts_with(page, RESULT_UNKNOWN);
    if (page->markdown)
        add_verdicts_with(page, RESULT_PASS);
}

/* The processes that the section Cause names, by index: the culprit and its ancestors. The caller frees it.
 */
static bool *find_blamed(const struct summary_page *page)
{
    bool *blamed = xcalloc(page->findings->tree.count, sizeof(*blamed));
    const struct failure *failure = &page->findings->failure;

    if (failure->culprit && shows(page, "Cause"))
        for (const struct process *process = failure->culprit->process; process; process = process->parent)
            blamed[process->index] = true;
    return blamed;
}

static void add_crashes(struct summary_page *page)
{
    const struct process_node *culprit = shows(page, "Cause") ? page->findings->failure.culprit : NULL;

    begin_section(page, "Crashes");
    vec_each(process, &page->report->model->commands.processes) {
        const struct event *crash = (*process)->crash;
        AUTO(buf) struct buf stack = {0};
        if (!crash || (culprit && culprit->process == *process) || !admit_item(page))
            continue;

        list_each(function, crash->crash.stack)
            buf_printf(&stack, "%s%s", stack.size ? " < " : "", function);
        add_line(page, "%s in %s (pid %u): %s", show_signal(crash->crash.signal).text,
                 path_basename(crash->crash.path), crash->pid, buf_text(&stack));

        stack.size = 0;
        describe_script_frames(&stack, page->report->model, &crash->crash);
        if (stack.size)
            add_line(page, "  %s", buf_text(&stack));
        if (*crash->crash.note)
            add_line(page, "  %s", crash->crash.note);
    }
}

/* The latest comes first, because configure scripts and the like fail many times on purpose before that. */
static void add_failed_commands(struct summary_page *page)
{
    const struct commands *commands = &page->report->model->commands;
    AUTO_FREE bool *blamed = find_blamed(page);

    /* What failed on the way to a hang does not explain it. */
    if (must_fit_screen(page) && page->findings->hang.count)
        return;

    /* Nor do the failures matter that a successful run went past, unless they are asked for. */
    if (!page->selected_titles && page->report->model->end && !findings_have_trouble(page->findings))
        return;

    begin_section(page, "Failed");
    for (size_t i = commands->all.count; i--;) {
        const struct process *process = commands->all.at[i].process;
        bool failed = process_failed(process) && !page->findings->tree.nodes[process->index].cut_short;
        bool is_last_exec = process->exec == commands->all.at[i].exec;
        /* The sections Crashes and Run have those that crashed, and the first process. */
        bool shown_elsewhere = process->crash || !process->parent || blamed[process->index];
        AUTO(buf) struct buf text = {0};

        if (!failed || !is_last_exec || shown_elsewhere || !admit_item(page))
            continue;

        render_summary(&text, process->exit);
        buf_puts(&text, ": ");
        text_words(&text, process->exec->exec.argv);
        add_line(page, "%s", buf_text(&text) + strlen("exit "));
    }
}

static void add_signals(struct summary_page *page)
{
    begin_section(page, "Signals");
    vec_each(event, &page->report->charts.signals) {
        const struct signal_fields *signal = &(*event)->signal;
        AUTO(buf) struct buf culprit = {0};
        if (!admit_item(page))
            continue;

        signal_culprit(&culprit, *event);
        add_line(page, "%s %s%s%s: %s", show_time_of_day((*event)->time).text, signal->name,
                 culprit.size ? " by " : "", buf_text(&culprit), signal->summary);
    }
}

static void add_phases(struct summary_page *page)
{
    /* One incident has several phases. */
    begin_section(page, "Agent");
    page->section.limit = 3 * page->section_lines;

    vec_each(event, &page->report->charts.phases) {
        AUTO(buf) struct buf headline = {0};
        if (!admit_item(page))
            continue;

        phase_headline(&headline, *event);
        add_line(page, "%-8s %s", (*event)->phase.phase, buf_text(&headline));
    }
}

static void add_totals(struct summary_page *page, const struct figures *figures)
{
    size_t processes = page->report->model->commands.processes.count;

    begin_section(page, "Totals");
    add_line(page, "%s process%s, %s read, %s written, peak memory %s", show_count(processes).text,
             processes == 1 ? "" : "es", show_size(figures->read).text, show_size(figures->written).text,
             show_size(figures->peak_memory).text);
}

static void add_changes(struct summary_page *page)
{
    const char *directory = model_directory(page->report->model);
    report_paths changes = report_data_changes(page->report);

    begin_section(page, "Changes");
    vec_each(node, &changes) {
        AUTO(buf) struct buf change = {0};
        if (!admit_item(page))
            continue;

        report_data_describe_change(&change, *node);
        add_line(page, "%s: %s", path_shorten((*node)->name.path, directory), buf_text(&change));
    }
    free(changes.at);
}

static void add_peers(struct summary_page *page)
{
    begin_section(page, "Network");
    map_each(entry, &page->report->model->network.peers) {
        const struct peer *peer = entry->value;
        if (!peer->contact || !admit_item(page))
            continue;

        add_line(page, "%s%s%s: sent %s, received %s%s", peer->address, *peer->name ? " " : "", peer->name,
                 show_size(MAX(peer->sent, peer->written)).text, show_size(peer->received).text,
                 peer->failure ? ", could not always connect" : "");
    }
}

/* A function with a single sample is left out as noise. */
static void add_hot_functions(struct summary_page *page, const struct figures *figures)
{
    const struct samples *samples = &page->report->model->samples;
    size_t limit = page->markdown ? MARKDOWN_HOT_FUNCTIONS : TEXT_HOT_FUNCTIONS;
    costs hot = samples_ranked(&samples->functions);

    begin_section(page, "CPU");
    for (size_t i = 0; i < MIN(hot.count, limit) && hot.at[i]->self > 1; i++) {
        const struct cost *cost = hot.at[i];
        AUTO_FREE char *file =
            cost->in_script && *cost->library != '[' ? xprintf(" (%s)", cost->library) : NULL;

        add_line(page, "%2.0f%% of %s in %s%s", 100.0 * (double)cost->self / (double)samples->count,
                 show_duration((int64_t)figures->cpu_time).text, cost->name, file ?: "");
    }
    free(hot.at);

    /* A note ends in the flag that would give the names, so it must not be cut. */
    page->section.width = LONG_LINE_LIMIT;
    for (size_t i = 0; i < MIN(samples->notes.count, limit); i++) {
        AUTO_FREE char *note = samples_note_text(samples->notes.at[i]);

        add_line(page, "%s", note);
    }
}

static void add_log(struct summary_page *page)
{
    const struct report_data *report = page->report;
    size_t shown = MIN(report->log_count, page->section_lines);

    begin_section(page, "Log");
    for (size_t i = report->log_count - shown; i < report->log_count; i++) {
        struct bytes message = report->logs.at[i % report->logs.count]->log.message;

        add_line(page, "%.*s", (int)message.size, message.size ? message.data : "");
    }
}

static void add_output(struct summary_page *page)
{
    const struct output_tail *tail = &page->report->tail;
    size_t shown = MIN(tail->count, MIN(page->section_lines + 1, TAIL_LINES));

    /* A screen has no room for the same lines twice. */
    if (must_fit_screen(page) && page->findings->words.count)
        return;

    begin_section(page, "Output");
    for (size_t i = tail->count - shown; i < tail->count; i++)
        add_line(page, "%s", tail->kept[i % TAIL_LINES]);
}

/* A report begins with what went wrong. If nothing did, it begins with where the time went. */
static void add_opening(struct summary_page *page)
{
    if (findings_have_trouble(page->findings)) {
        add_cause(page);
        add_verdicts(page);
        add_run(page);
        add_time(page);
    } else {
        add_time(page);
        add_run(page);
        add_verdicts(page);
    }
}

static void add_sections(struct summary_page *page)
{
    const struct model *model = page->report->model;

    add_opening(page);
    add_crashes(page);
    add_cores(page);
    add_replay(page);
    add_races(page);
    add_failed_commands(page);
    add_signals(page);
    add_phases(page);
    add_events(page, "Denied", &model->denials);

    if (!report_data_is_of_hosts(page->report)) {
        struct figures figures = model_figures(model);

        add_totals(page, &figures);
        add_changes(page);
        add_peers(page);
        add_hot_functions(page, &figures);
    }

    add_log(page);
    add_output(page);
    add_threads(page);
    add_events(page, "Not seen", &model->gaps);
    if (tamper_warning(model)) {
        begin_section(page, "Note");
        add_line(page, "%s", tamper_warning(model));
    }
    end_section(page);
}

static size_t count_lines(const struct buf *text)
{
    size_t lines = 0;

    for (size_t i = 0; i < text->size; i++)
        if (text->data[i] == '\n')
            lines++;
    return lines;
}

void report_text(struct buf *out, const struct report_data *report, bool colour)
{
    AUTO(findings) struct findings findings;

    findings_init(&findings, report->model, &report->tail.log);
    for (size_t lines = TEXT_SECTION_LINES; lines; lines--) {
        struct summary_page page = {
            .out = out, .report = report, .findings = &findings, .colour = colour, .section_lines = lines};

        out->size = 0;
        add_sections(&page);
        if (count_lines(out) <= SCREEN_LINES)
            break;
    }
    patches_as_section(out, report, TITLE_WIDTH, colour);
}

void report_sections(struct buf *out, const struct report_data *report, const char *titles)
{
    AUTO(findings) struct findings findings;
    struct summary_page page = {.out = out,
                                .report = report,
                                .findings = &findings,
                                .selected_titles = titles,
                                .section_lines = SELECTED_SECTION_LINES};

    findings_init(&findings, report->model, &report->tail.log);
    add_sections(&page);
}

static const char *overall_label(const events *verdicts)
{
    struct tally tally = tally_verdicts(verdicts);

    if (tally.failed)
        return "FAIL";
    return tally.unknown ? "UNKNOWN" : "PASS";
}

void report_markdown(struct buf *out, const struct report_data *report)
{
    const events *verdicts = &report->model->verdicts;
    AUTO(findings) struct findings findings;
    struct summary_page page = {.out = out,
                                .report = report,
                                .findings = &findings,
                                .markdown = true,
                                .section_lines = MARKDOWN_SECTION_LINES};

    findings_init(&findings, report->model, &report->tail.log);
    buf_puts(out, "## KernelSight report");
    if (verdicts->count) {
        buf_printf(out, ": %s, ", overall_label(verdicts));
        verdicts_summary(out, verdicts);
    }
    buf_char(out, '\n');

    add_sections(&page);
    patches_as_markdown(out, report);
}
