#include "cli/judging.h"
#include "report/summary/report_data.h"

static struct claim_options claim_options;
static struct output_options output;

static const struct option_spec options[] = {
    OUTPUT_OPTIONS(output, "text (default), markdown, html, json or events"),
    CLAIM_OPTIONS(claim_options),
    {0},
};

static const struct tool tool = {"ks-report", "[OPTION]... [EVIDENCE]...",
                                 "Tell a person what happened in a run.", options};

static int print_report(struct output *out, const struct story *story)
{
    CLEANUP(buf) struct buf report = {0};
    if (tool_wants(&output, "html"))
        report_html(&report, story);
    else if (tool_wants(&output, "markdown") || tool_wants(&output, "md"))
        report_markdown(&report, story);
    else
        report_text(&report, story, output_has_colour(out));
    return judging_tell(out, EVENT_REPORT, story->model, buf_bytes(&report));
}

int main(int argc, char **argv)
{
    CLEANUP(strings) strings operands = options_parse(&tool, argc, argv);
    CLEANUP(claim_set) struct claim_set set = {0};
    CLEANUP(filter_io) struct filter_io io = {0};
    if (!output.format && output.path)
        output.format = ends_with(output.path, ".html") ? "html"
                        : ends_with(output.path, ".md") ? "markdown"
                                                        : NULL;
    if (filter_io_open(&io, &operands, &output, FORMAT_TEXT, "markdown md html") < 0 ||
        claims_load(&claim_options, input_claims(io.input), &set) < 0)
        return tool_trouble();
    CLEANUP(judge) struct judge *judge = judge_new(&set.list, filter_io_passthrough(&io));
    CLEANUP(story) struct story story;
    story_init(&story, judge_model(judge), judge_sink(judge));
    if (tool_wants(&output, "html"))
        judge_keep_stacks(judge);
    if (input_drain(io.input, &story.sink) < 0 || judge_decide(judge) < 0)
        return tool_trouble();
    lines_finish(&story.tail.lines);
    return print_report(io.output, &story) < 0 ? tool_trouble() : filter_io_finish(&io, EXIT_FINE);
}
