#include "report/summary/html.h"

#include <inttypes.h>

#include "base/path.h"
#include "base/text.h"
#include "evidence/stream/render.h"
#include "report/verdicts.h"

#define ROW_LIMIT 500
#define VERDICT_LIMIT 1000

static const char style[] =
#include "generated/page.css.h"
    ;

void html_text(struct buf *out, struct bytes text, size_t limit)
{
    text_markup(out, utf8_prefix(text, limit));
    buf_puts(out, text.size > limit ? "&hellip;" : "");
}

void html_section(struct buf *out, const char *id, const char *title, const char *note)
{
    buf_printf(out, "<section id=\"%s\"><h2>%s <small>%s</small></h2>\n", id, title, note ?: "");
}

static void add_element(struct buf *out, const char *open, const char *text, const char *close)
{
    buf_puts(out, open);
    html_text(out, bytes_of(text), 2000);
    buf_puts(out, close);
}

/* A citation is a date, a pid or "-", and the event's text. */
static const char *after_word(const char *text)
{
    return strchrnul(text, ' ') + (strchr(text, ' ') != NULL);
}

static void add_verdict(struct buf *out, const struct event *event, struct map *cited)
{
    const struct verdict_fields *verdict = &event->verdict;
    const char *label = verdict_label(event);
    buf_printf(out, "<details class=\"verdict %s\"%s><summary><span class=\"state\">%s</span> ", label,
               *label == 'P' ? "" : " open", label);
    add_element(out, "<code>", verdict->claim, "</code></summary>");
    add_element(out, "<p>", verdict->reason, "</p><ul>");
    list_each(citation, verdict->evidence) {
        uint64_t *number = map_make(cited, bytes_of(citation), sizeof(*number));
        *number = *number ?: cited->entries.count;
        buf_printf(out, "<li><a class=\"mono\" href=\"#event%" PRIu64 "\">", *number);
        add_element(out, "", after_word(after_word(citation)), "</a></li>");
    }
    add_element(out, *verdict->advice ? "</ul><p class=\"soft\">Next: " : "</ul><p>", verdict->advice,
                "</p></details>\n");
}

static void add_verdicts(struct buf *out, const struct model *model, struct map *cited)
{
    AUTO(buf) struct buf summary = {0};
    size_t count = 0;
    if (!model->verdicts.count)
        return;
    verdicts_summary(&summary, &model->verdicts);
    html_section(out, "verdicts", "Verdicts", buf_text(&summary));
    for (const char *label = "FUP"; *label; label++)
        vec_each(verdict, &model->verdicts)
            if (*verdict_label(*verdict) == *label && count++ < VERDICT_LIMIT)
                add_verdict(out, *verdict, cited);
    buf_puts(out, "</section>\n");
}

static void add_evidence(struct buf *out, const struct map *cited, const struct map *shown_pids)
{
    AUTO(strings) strings lines = {0};
    map_each(entry, cited)
        strings_add(&lines, entry->key);
    if (!lines.count)
        return;
    strings_sort(&lines);
    html_section(out, "evidence", "Evidence", "the events that the verdicts cite, in order");
    buf_puts(out, "<div class=\"scroll\"><table><tr><th>UTC<th>pid<th>event\n");
    vec_each(line, &lines) {
        uint32_t pid = (uint32_t)strtoul(after_word(*line), NULL, 10);
        size_t date = strcspn(*line, "T");
        buf_printf(out, "<tr id=\"event%" PRIu64 "\"><td>",
                   *(const uint64_t *)map_get(cited, bytes_of(*line)));
        text_markup(out, (struct bytes){*line + date + ((*line)[date] != '\0'),
                                        strnlen(*line + date + ((*line)[date] != '\0'), 15)});
        if (map_get(shown_pids, KEY(pid)))
            buf_printf(out, "<td><a href=\"#pid%u\">%u</a>", pid, pid);
        else
            buf_printf(out, pid ? "<td>%u" : "<td>%.0u", pid);
        add_element(out, "<td class=\"mono\">", after_word(after_word(*line)), "\n");
    }
    buf_puts(out, "</table></div></section>\n");
}

static void add_crashes(struct buf *out, const struct model *model)
{
    size_t count = 0;
    vec_each(process, &model->commands.processes) {
        const struct crash_fields *crash = (*process)->crash ? &(*process)->crash->crash : NULL;
        if (!crash || count == 20)
            continue;
        if (!count++)
            html_section(out, "crashes", "Crashes", NULL);
        buf_printf(out,
                   "<details class=\"verdict FAIL\"%s><summary><span class=\"state\">%s</span> at 0x%" PRIx64
                   " in <a href=\"#pid%u\">%u</a> ",
                   count < 3 ? " open" : "", show_signal(crash->signal).text, crash->address, (*process)->pid,
                   (*process)->pid);
        add_element(out, "<code>", crash->path, "</code></summary><p class=\"soft mono\">build id ");
        buf_hex(out, (struct bytes){crash->build_id.data, MIN(crash->build_id.size, 64)});
        buf_puts(out, "</p><div class=\"scroll\"><table>");
        const char *location = crash->locations.data;
        list_each(function, crash->stack) {
            bool known = location && location < crash->locations.data + crash->locations.size;
            add_element(out, "<tr><td class=\"mono\">", function, "");
            add_element(out, "<td class=\"mono soft\">", known ? location : "", "\n");
            location = known ? strchr(location, '\0') + 1 : NULL;
        }
        buf_puts(out, "</table></div></details>\n");
    }
    buf_puts(out, count ? "</section>\n" : "");
}

static void add_files(struct buf *out, const struct report_data *report, places list, bool changed)
{
    buf_printf(out, "<details%s><summary>%s %s%s</summary><div class=\"scroll\"><table>\n",
               changed ? " open" : "", show_count(list.count).text, changed ? "lasting changes" : "only read",
               list.count > ROW_LIMIT ? " (the largest are shown)" : "");
    for (size_t i = 0; i < MIN(list.count, ROW_LIMIT); i++) {
        const struct path_node *place = list.at[i];
        add_element(out, "<tr><td class=\"mono\">",
                    path_shorten(place->name.path, model_directory(report->model)), "<td>");
        if (changed)
            report_data_describe_change(out, place);
        else
            buf_printf(out, "%s read", show_size(place->bytes_read).text);
        buf_puts(out, "<td class=\"mono soft\">");
        if (place->after && !place->after->file.masked.size)
            buf_hex(out,
                    (struct bytes){place->after->file.sha256.data, MIN(place->after->file.sha256.size, 8)});
        buf_char(out, '\n');
    }
    buf_puts(out, "</table></div></details>\n");
    free(list.at);
}

static void add_flows(struct buf *out, const struct report_data *report)
{
    if (!report->flow_count)
        return;
    AUTO_FREE char *note =
        report->flow_count > report->flows.count
            ? xprintf("the first %zu of %s", report->flows.count, show_count(report->flow_count).text)
            : NULL;
    html_section(out, "flows", "Flows", note);
    buf_puts(out, "<div "
                  "class=\"scroll\"><table><tr><th>peer<th>name<th>protocol<th>sent<th>received<th>"
                  "retransmitted<th>outcome\n");
    vec_each(event, &report->flows) {
        const struct flow_fields *flow = &(*event)->flow;
        add_element(out, "<tr><td class=\"mono\">", flow->address, "");
        add_element(out, "<td class=\"mono\">", *flow->server_name ? flow->server_name : flow->name, "");
        add_element(out, "<td>", flow->protocol, flow->encrypted ? ", encrypted" : "");
        buf_printf(out, "<td>%s<td>%s<td>%" PRIu64, show_size(flow->sent).text,
                   show_size(flow->received).text, flow->retransmissions);
        add_element(out, "<td>", flow->outcome, "\n");
    }
    buf_puts(out, "</table></div></section>\n");
}

static void add_words(struct buf *out, const struct report_data *report)
{
    const struct output_tail *tail = &report->tail;
    if (tail->count) {
        html_section(out, "output", "Output",
                     tail->count > TAIL_LINES ? "its end; ks-cat --output plays all of it" : NULL);
        buf_puts(out, "<pre class=\"scroll\">");
        for (size_t i = tail->count - MIN(tail->count, TAIL_LINES); i < tail->count; i++)
            add_element(out, "", tail->kept[i % TAIL_LINES], "\n");
        buf_puts(out, "</pre></section>\n");
    }
    if (!report->log_count)
        return;
    html_section(out, "log", "Log", report->log_count > report->logs.count ? "its end" : NULL);
    buf_puts(out, "<div class=\"scroll\"><table>");
    for (size_t i = report->log_count - report->logs.count; i < report->log_count; i++) {
        const struct event *event = report->logs.at[i % report->logs.count];
        buf_printf(out, "<tr><td>%.15s", show_date(event->time).text + 11);
        add_element(out, "<td>", event->log.level, "<td class=\"mono\">");
        html_text(out, event->log.message, 1000);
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
                 {"read", show_size(figures.read)},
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
        add_element(out, "<p class=\"UNKNOWN\"><span class=\"state\">Not seen:</span> ", buf_text(&text),
                    "</p>");
    }
    add_element(out, "<p class=\"soft\">", tamper_warning(model) ?: "", "</p></section>\n");
}

static void add_navigation(struct buf *out, const char *body)
{
    static const char *const titles[] = {"Verdicts", "Crashes", "Signals", "Hosts",  "Processes", "Files",
                                         "Flows",    "Memory",  "CPU",     "Output", "Log",       "Evidence"};
    static const char *const ids[] = {"verdicts", "crashes", "signals", "hosts",  "processes", "files",
                                      "flows",    "memory",  "cpu",     "output", "log",       "evidence"};
    buf_puts(out, "<nav>");
    for (size_t i = 0; i < LENGTH(ids); i++) {
        AUTO_FREE char *opening = xprintf("<section id=\"%s\">", ids[i]);
        if (strstr(body, opening))
            buf_printf(out, "<a href=\"#%s\">%s</a>", ids[i], titles[i]);
    }
    buf_puts(out, "</nav>\n");
}

void report_html(struct buf *out, const struct report_data *report)
{
    AUTO(buf) struct buf title = {0};
    AUTO(buf) struct buf outcome = {0};
    AUTO(buf) struct buf body = {0};
    AUTO(map) struct map cited = {0};
    struct map shown_pids = {0};
    if (!report_data_is_of_hosts(report))
        add_overview(&body, report->model);
    add_verdicts(&body, report->model, &cited);
    add_crashes(&body, report->model);
    charts_html(&body, &report->charts);
    if (!report_data_is_of_hosts(report)) {
        html_processes(&body, report, &shown_pids);
        html_section(&body, "files", "Files", NULL);
        add_files(&body, report, report_data_changes(report), true);
        add_files(&body, report, report_data_inputs(report), false);
        buf_puts(&body, "</section>\n");
    }
    add_flows(&body, report);
    html_memory(&body, report);
    html_flame(&body, report);
    add_words(&body, report);
    add_evidence(&body, &cited, &shown_pids);
    map_clear(&shown_pids, NULL);

    report_data_title(&title, report);
    report_data_outcome(&outcome, report);
    buf_puts(
        out,
        "<!DOCTYPE html>\n<html lang=\"en\"><meta charset=\"utf-8\">\n"
        "<meta http-equiv=\"Content-Security-Policy\" content=\"default-src 'none'; style-src "
        "'unsafe-inline'\">\n"
        "<meta name=\"viewport\" content=\"width=device-width, initial-scale=1\">\n<title>KernelSight: ");
    html_text(out, buf_bytes(&title), 80);
    buf_printf(out, "</title>\n<style>\n%s</style>\n<h1>", style);
    html_text(out, buf_bytes(&title), 400);
    add_element(out, "</h1>\n<p class=\"soft\">", buf_text(&outcome), "</p>\n");
    add_navigation(out, buf_text(&body));
    buf_printf(out, "%s</html>\n", body.data);
}
