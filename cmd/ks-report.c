/* ks-report(1): judges evidence and writes a report for a person. */
#include "cli/claim_options.h"
#include "cli/judging.h"
#include "evidence/pack/listing.h"
#include "evidence/pack/watch.h"
#include "report/summary/details.h"
#include "report/summary/patch_sections.h"
#include "report/summary/run_patches.h"
#include "report/summary/why.h"

static struct claim_options claim_options;
static struct output_options output;
static const char *why;
static bool threads, wall_time, diffs;

/* ks-report(1) states these. */
static const struct patch_limits text_limits = {.file_lines = 12, .total_lines = 20};
static const struct patch_limits markdown_limits = {.file_lines = 40, .total_lines = 200};
static const struct patch_limits html_limits = {.file_lines = 500, .total_lines = 5000};
static const struct patch_limits listing_limits = {.file_lines = 10000, .total_lines = 100000};

static const struct option_spec options[] = {
    OUTPUT_OPTIONS(output, "text (default), markdown, html, json or events"),
    {.name = "why",
     .kind = OPTION_TEXT,
     .value = &why,
     .argument = "PATH",
     .help = "print only what this file was made from, and what it went into"},
    {.name = "threads",
     .kind = OPTION_FLAG,
     .value = &threads,
     .help = "print only the threads of a hang, with their stacks"},
    {.name = "wall-time",
     .kind = OPTION_FLAG,
     .value = &wall_time,
     .help = "print only where the time went, with the whole critical path"},
    {.name = "diffs",
     .kind = OPTION_FLAG,
     .value = &diffs,
     .help = "print only the text diffs of what a packed run changed"},
    CLAIM_OPTIONS(claim_options),
    {0},
};

static const struct tool tool = {.name = "ks-report",
                                 .usage = "[OPTION]... [EVIDENCE]...",
                                 .summary = "Tell a person what happened in a run.",
                                 .options = options};

static bool wants_markdown(void)
{
    return tool_wants(&output, "markdown") || tool_wants(&output, "md");
}

static struct patch_limits wanted_limits(void)
{
    if (diffs)
        return listing_limits;
    if (tool_wants(&output, "html"))
        return html_limits;
    return wants_markdown() ? markdown_limits : text_limits;
}

/* A bad pack does not cost the rest of the report. Returns the exit status that it calls for. */
static enum exit_code add_pack(struct report_data *report, const struct pack_watch *watch,
                               const struct input *input)
{
    const struct pack *pack = pack_watch_finish(watch, input);
    if (!diffs && !pack_is_present(watch->pack))
        return EXIT_FINE;

    if (pack && report_data_add_patches(report, pack, wanted_limits()) == 0) {
        pack_describe(&report->pack_note, pack);
        return EXIT_FINE;
    }

    enum exit_code code = pack || input_damage(input)->count ? EXIT_UNDECIDED : EXIT_FINE;
    buf_printf(&report->pack_note, "It cannot be replayed: %s.", error_message());
    if (!diffs)
        return code;
    notice("--diffs cannot use this evidence: %s", error_message());
    return code == EXIT_FINE ? EXIT_TROUBLE : code;
}

static void add_details(struct buf *text, const struct report_data *report)
{
    AUTO(strings) strings lines = {0};

    if (threads)
        report_threads(&lines, report->model);
    else
        report_wall_time(&lines, report);
    vec_each(line, &lines)
        buf_printf(text, "%s\n", *line);
}

static int print_report(struct output *out, const struct report_data *report)
{
    AUTO(buf) struct buf text = {0};
    if (why && report_why(&text, report->model, why) < 0)
        return -1;
    if (why)
        return judging_print_document(out, EVENT_REPORT, report->model, buf_bytes(&text));

    if (threads || wall_time)
        add_details(&text, report);
    else if (diffs)
        patches_as_listing(&text, report, output_has_colour(out));
    else if (tool_wants(&output, "html"))
        report_html(&text, report);
    else if (wants_markdown())
        report_markdown(&text, report);
    else
        report_text(&text, report, output_has_colour(out));
    return judging_print_document(out, EVENT_REPORT, report->model, buf_bytes(&text));
}

static const char *format_from_extension(const char *path)
{
    if (ends_with(path, ".html"))
        return "html";
    return ends_with(path, ".md") ? "markdown" : NULL;
}

static const char *listing_option(void)
{
    if (why)
        return "--why";
    if (diffs)
        return "--diffs";
    return threads ? "--threads" : "--wall-time";
}

int main(int argc, char **argv)
{
    AUTO(strings) strings operands = options_parse(&tool, argc, argv);
    AUTO(claim_set) struct claim_set set = {0};
    AUTO(filter_io) struct filter_io io = {0};
    if (!output.format && output.path)
        output.format = format_from_extension(output.path);
    int listings = (why != NULL) + threads + wall_time + diffs;
    if (listings > 1)
        usage_error("give only one of --why, --threads, --wall-time and --diffs");
    if (listings && (tool_wants(&output, "html") || wants_markdown()))
        usage_error("%s prints plain text", listing_option());

    if (filter_io_open(&io, &operands, &output, FORMAT_TEXT, "markdown md html") < 0 ||
        claims_load(&claim_options, input_claims(io.input), &set) < 0)
        return tool_trouble();

    AUTO(judge) struct judge *judge = judge_new(&set.list, filter_io_passthrough(&io));
    AUTO(report_data) struct report_data report;
    report_data_init(&report, judge_model(judge), judge_sink(judge));
    core_list_watch(&report.cores, io.input);

    /* A bundle that is written gets the pack itself, and no account of it. */
    AUTO(pack_watch) struct pack_watch watch = {.needs_contents = pack_has_changes};
    bool reads_pack =
        diffs || (!listings && operands.count <= 1 && output_format(io.output) != FORMAT_BUNDLE);
    if (reads_pack)
        pack_watch_start(&watch, io.input);
    if (tool_wants(&output, "html"))
        judge_keep_stacks(judge);
    if (why)
        judge_keep_lineage(judge);
    if (input_drain(io.input, &report.sink) < 0 || judge_decide(judge) < 0)
        return tool_trouble();

    lines_finish(&report.tail.lines);
    enum exit_code code = reads_pack ? add_pack(&report, &watch, io.input) : EXIT_FINE;
    if (code == EXIT_TROUBLE)
        return code;
    if (print_report(io.output, &report) < 0)
        return tool_trouble();
    return filter_io_finish(&io, code);
}
