/* Assembles the HTML report, and writes those of its sections that are plain lists and tables. */
#include "report/summary/html.h"

#include <inttypes.h>

#include "base/digest.h"
#include "base/text.h"
#include "evidence/stream/render.h"
#include "report/format.h"
#include "report/summary/patch_sections.h"
#include "report/verdicts.h"

#define VERDICT_LIMIT 1000
#define CRASH_LIMIT 20
#define EXPANDED_CRASHES 2

/* The most bytes that are shown of each of these. */
#define BUILD_ID_LIMIT 64
#define LOG_MESSAGE_LIMIT 1000
#define TITLE_LIMIT 80
#define HEADING_LIMIT 400

static const char style[] =
#include "generated/page.css.h"
    ;

static const char script[] =
#include "generated/page.js.h"
    ;

static void add_sentence(struct buf *out, const char *opening, const struct event *sentence)
{
    buf_puts(out, opening);
    text_markup(out, sentence->sentence.text);
    buf_puts(out, "</p>");
}

/* `cited` gives each distinct citation a number, by which it is linked to its row in the evidence. */
static void add_verdict(struct buf *out, const struct model *model, const struct event *event,
                        struct map *cited)
{
    const struct verdict_fields *verdict = &event->verdict;
    const char *label = verdict_label(event);

    buf_printf(out, "<details class=\"verdict %s\"%s><summary><span class=\"state\">%s</span> ", label,
               verdict_result(event) == RESULT_PASS ? "" : " open", label);
    html_element(out, "<code>", verdict->claim, "</code></summary>");
    if (verdict_sentence(model, event))
        add_sentence(out, "<p class=\"soft\">Said: ", verdict_sentence(model, event));
    html_element(out, "<p>", verdict->reason, "</p><ul>");

    list_each(citation, verdict->evidence) {
        uint64_t *number = map_make(cited, bytes_of(citation), sizeof(*number));

        if (!*number)
            *number = cited->entries.count;
        buf_printf(out, "<li><a class=\"mono\" href=\"#event%" PRIu64 "\">", *number);
        html_element(out, "", citation_text(citation), "</a></li>");
    }

    html_element(out, *verdict->advice ? "</ul><p class=\"soft\">Next: " : "</ul><p>", verdict->advice,
                 "</p></details>\n");
}

static void add_verdicts(struct buf *out, const struct model *model, struct map *cited)
{
    static const enum result order[] = {RESULT_FAIL, RESULT_UNKNOWN, RESULT_PASS};
    AUTO(buf) struct buf summary = {0};
    size_t count = 0;

    if (!model->verdicts.count)
        return;

    verdicts_summary(&summary, &model->verdicts);
    html_section(out, "verdicts", "Verdicts", buf_text(&summary));
    for (size_t i = 0; i < LENGTH(order); i++) {
        vec_each(verdict, &model->verdicts) {
            if (verdict_result(*verdict) != order[i] || count == VERDICT_LIMIT)
                continue;
            add_verdict(out, model, *verdict, cited);
            count++;
        }
    }

    vec_each(sentence, &model->project.sentences)
        if (!(*sentence)->sentence.claims.size && count++ < VERDICT_LIMIT)
            add_sentence(out, "<p class=\"soft\">Not checked: ", *sentence);
    buf_puts(out, "</section>\n");
}

static void add_citation_row(struct buf *out, const char *citation, uint64_t number,
                             const struct map *shown_pids)
{
    uint32_t pid = citation_pid(citation);

    buf_printf(out, "<tr id=\"event%" PRIu64 "\"><td>", number);
    text_markup(out, citation_time(citation));

    buf_puts(out, "<td>");
    if (map_get(shown_pids, KEY(pid)))
        buf_printf(out, "<a href=\"#pid%u\">%u</a>", pid, pid);
    else if (pid)
        buf_printf(out, "%u", pid);

    html_element(out, "<td class=\"mono\">", citation_text(citation), "\n");
}

static void add_evidence(struct buf *out, const struct map *cited, const struct map *shown_pids)
{
    AUTO(strings) strings citations = {0};

    if (!cited->entries.count)
        return;

    /* A citation begins with its date, so this sorts them by time. */
    map_each(entry, cited)
        strings_add(&citations, entry->key);
    strings_sort(&citations);

    html_section(out, "evidence", "Evidence", "the events that the verdicts cite, in order");
    buf_puts(out, "<div class=\"scroll\"><table><tr><th>UTC<th>pid<th>event\n");
    vec_each(citation, &citations) {
        const uint64_t *number = map_get(cited, bytes_of(*citation));

        add_citation_row(out, *citation, *number, shown_pids);
    }
    buf_puts(out, "</table></div></section>\n");
}

/* `locations` runs parallel to `stack`, but may be shorter. */
static void add_stack(struct buf *out, const struct crash_fields *crash)
{
    size_t offset = 0;

    list_each(function, crash->stack) {
        const char *location = offset < crash->locations.size ? crash->locations.data + offset : "";

        html_element(out, "<tr><td class=\"mono\">", function, "");
        html_element(out, "<td class=\"mono soft\">", location, "\n");
        offset += strlen(location) + 1;
    }
}

static void add_crash(struct buf *out, const struct process *process, bool expanded)
{
    const struct crash_fields *crash = &process->crash->crash;

    buf_printf(out, "<details class=\"verdict FAIL\"%s><summary>", expanded ? " open" : "");
    buf_printf(out, "<span class=\"state\">%s</span> at 0x%" PRIx64 " in <a href=\"#pid%u\">%u</a> ",
               show_signal(crash->signal).text, crash->address, process->pid, process->pid);
    html_element(out, "<code>", crash->path, "</code></summary>");

    buf_puts(out, "<p class=\"soft mono\">build id ");
    buf_hex(out, (struct bytes){crash->build_id.data, MIN(crash->build_id.size, BUILD_ID_LIMIT)});
    buf_puts(out, "</p><div class=\"scroll\"><table>");
    add_stack(out, crash);
    html_element(out, "</table></div><p class=\"soft\">", crash->note, "</p></details>\n");
}

static void add_crashes(struct buf *out, const struct model *model)
{
    size_t count = 0;

    vec_each(process, &model->commands.processes) {
        if (!(*process)->crash || count == CRASH_LIMIT)
            continue;

        if (!count)
            html_section(out, "crashes", "Crashes", NULL);
        add_crash(out, *process, count < EXPANDED_CRASHES);
        count++;
    }

    if (count)
        buf_puts(out, "</section>\n");
}

static void add_flows(struct buf *out, const struct report_data *report)
{
    if (!report->flow_count)
        return;

    AUTO_FREE char *note = NULL;
    if (report->flow_count > report->flows.count)
        note = xprintf("the first %zu of %s", report->flows.count, show_count(report->flow_count).text);

    html_section(out, "flows", "Flows", note);
    buf_puts(out, "<div class=\"scroll\"><table>"
                  "<tr><th>peer<th>name<th>protocol<th>sent<th>received<th>retransmitted<th>outcome\n");
    vec_each(event, &report->flows) {
        const struct flow_fields *flow = &(*event)->flow;

        html_element(out, "<tr><td class=\"mono\">", flow->address, "");
        html_element(out, "<td class=\"mono\">", *flow->server_name ? flow->server_name : flow->name, "");
        html_element(out, "<td>", flow->protocol, flow->encrypted ? ", encrypted" : "");
        buf_printf(out, "<td>%s<td>%s<td>%" PRIu64, show_size(flow->sent).text,
                   show_size(flow->received).text, flow->retransmissions);
        html_element(out, "<td>", flow->outcome, "\n");
    }
    buf_puts(out, "</table></div></section>\n");
}

static void add_output(struct buf *out, const struct output_tail *tail)
{
    if (!tail->count)
        return;

    html_section(out, "output", "Output",
                 tail->count > TAIL_LINES ? "its end; ks-cat --output plays all of it" : NULL);
    buf_puts(out, "<pre class=\"lines scroll\">");
    for (size_t i = tail->count - MIN(tail->count, TAIL_LINES); i < tail->count; i++)
        html_element(out, "<span>", tail->kept[i % TAIL_LINES], "</span>");
    buf_puts(out, "</pre></section>\n");
}

static void add_log(struct buf *out, const struct report_data *report)
{
    if (!report->log_count)
        return;

    html_section(out, "log", "Log", report->log_count > report->logs.count ? "its end" : NULL);
    buf_puts(out, "<div class=\"scroll\"><table>");
    for (size_t i = report->log_count - report->logs.count; i < report->log_count; i++) {
        const struct event *event = report->logs.at[i % report->logs.count];

        buf_printf(out, "<tr><td>%s", show_precise_time_of_day(event->time).text);
        html_element(out, "<td>", event->log.level, "<td class=\"mono\">");
        html_text(out, event->log.message, LOG_MESSAGE_LIMIT);
    }
    buf_puts(out, "</table></div></section>\n");
}

static void add_overview(struct buf *out, const struct model *model)
{
    struct figures figures = model_figures(model);
    const struct {
        const char *name;
        struct shown value;
    } shown[] = {{"wall time", show_duration((int64_t)figures.wall_time)},
                 {"CPU time", show_duration((int64_t)figures.cpu_time)},
                 {"peak memory", show_size(figures.peak_memory)},
                 {"read", figures.read_unknown ? (struct shown){"not recorded"} : show_size(figures.read)},
                 {"written", show_size(figures.written)},
                 {"sent", show_size(figures.sent)},
                 {"processes", show_count(model->commands.processes.count)},
                 {"events", show_count(model->event_count)}};

    buf_puts(out, "<section><div class=\"figures\">");
    for (size_t i = 0; i < LENGTH(shown); i++)
        buf_printf(out, "<div><b>%s</b><span class=\"soft\">%s</span></div>", shown[i].value.text,
                   shown[i].name);
    buf_puts(out, "</div>");

    vec_each(gap, &model->gaps) {
        AUTO(buf) struct buf text = {0};

        render_summary(&text, *gap);
        html_element(out, "<p class=\"UNKNOWN\"><span class=\"state\">Not seen:</span> ", buf_text(&text),
                     "</p>");
    }
    html_element(out, "<p class=\"soft\">", tamper_warning(model) ?: "", "</p></section>\n");
}

/* Links to those sections that `body` has. */
static void add_navigation(struct buf *out, const char *body)
{
    static const struct {
        const char *id, *title;
    } sections[] = {
        {"cause", "Cause"},         {"verdicts", "Verdicts"}, {"time", "Time"},       {"crashes", "Crashes"},
        {"races", "Races"},         {"threads", "Threads"},   {"signals", "Signals"}, {"hosts", "Hosts"},
        {"processes", "Processes"}, {"diffs", "Diffs"},       {"files", "Files"},     {"flows", "Flows"},
        {"memory", "Memory"},       {"cpu", "CPU"},           {"output", "Output"},   {"log", "Log"},
        {"evidence", "Evidence"},
    };

    buf_puts(out, "<nav>");
    for (size_t i = 0; i < LENGTH(sections); i++) {
        AUTO_FREE char *tag = xprintf("<section id=\"%s\">", sections[i].id);

        if (strstr(body, tag))
            buf_printf(out, "<a href=\"#%s\">%s</a>", sections[i].id, sections[i].title);
    }
    buf_puts(out, "</nav>\n");
}

static void add_sections(struct buf *out, const struct report_data *report)
{
    const struct model *model = report->model;
    bool hosts_only = report_data_is_of_hosts(report);
    AUTO(map) struct map cited = {0};
    AUTO(map) struct map shown_pids = {0};
    AUTO(findings) struct findings findings;

    findings_init(&findings, model, &report->tail.log);
    html_cause(out, &findings);
    if (findings_have_trouble(&findings)) {
        add_verdicts(out, model, &cited);
        html_time(out, &findings);
    } else {
        html_time(out, &findings);
        add_verdicts(out, model, &cited);
    }
    if (!hosts_only)
        add_overview(out, model);
    add_crashes(out, model);
    html_cores(out, report);
    html_races(out, &findings);
    html_threads(out, model);
    html_hosts(out, &report->charts);
    if (!hosts_only) {
        html_processes(out, &findings, &shown_pids);
        patches_as_html(out, report);
        html_files(out, report);
    }
    add_flows(out, report);
    html_memory(out, &report->memory);
    html_flame(out, &model->samples);
    add_output(out, &report->tail);
    add_log(out, report);
    add_evidence(out, &cited, &shown_pids);
}

/* Even if recorded text did become markup, the browser would fetch nothing and run no script but ours. */
static void add_policy(struct buf *out)
{
    struct digest digest = digest_of(bytes_of(script));

    buf_puts(out, "<meta http-equiv=\"Content-Security-Policy\" content=\"default-src 'none'; "
                  "style-src 'unsafe-inline'; base-uri 'none'; form-action 'none'; "
                  "require-trusted-types-for 'script'; script-src 'sha256-");
    text_base64(out, digest_bytes(&digest));
    buf_puts(out, "'\">\n");
}

static void add_header(struct buf *out, const struct report_data *report)
{
    AUTO(buf) struct buf title = {0};
    AUTO(buf) struct buf outcome = {0};
    AUTO(buf) struct buf replay = {0};

    report_data_title(&title, report);
    report_data_outcome(&outcome, report);
    report_data_replay(&replay, report);

    buf_puts(out, "<!DOCTYPE html>\n"
                  "<html lang=\"en\"><meta charset=\"utf-8\">\n");
    add_policy(out);
    buf_puts(out, "<meta name=\"viewport\" content=\"width=device-width, initial-scale=1\">\n"
                  "<title>KernelSight: ");
    html_text(out, buf_bytes(&title), TITLE_LIMIT);
    buf_printf(out, "</title>\n<style>\n%s</style>\n<h1>", style);
    html_text(out, buf_bytes(&title), HEADING_LIMIT);
    html_element(out, "</h1>\n<p class=\"soft\">", buf_text(&outcome), "</p>\n");
    if (replay.size)
        html_element(out, "<p class=\"soft\">", buf_text(&replay), "</p>\n");
}

void report_html(struct buf *out, const struct report_data *report)
{
    AUTO(buf) struct buf body = {0};

    add_sections(&body, report);

    add_header(out, report);
    add_navigation(out, buf_text(&body));
    buf_add(out, body.data, body.size);
    buf_printf(out, "<script>%s</script></html>\n", script);
}
