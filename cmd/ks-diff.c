#include "judge/claims/judged.h"
#include "cli/judging.h"
#include "judge/diff/diff.h"

static struct diff_options comparison = {.threshold = -1};
static struct claim_options claim_options;
static struct output_options output;
static const char *threshold;

static const struct option_spec options[] = {
    OUTPUT_OPTIONS(output, "text (default), json or events"),
    {"ignore", 0, OPTION_LIST, &comparison.ignored, "GLOB",
     "leave out matching paths, commands and peers; repeatable"},
    {"threshold", 0, OPTION_TEXT, &threshold, "PERCENT",
     "let time, memory, bytes and functions count past this change"},
    CLAIM_OPTIONS(claim_options),
    {0},
};

static const struct tool tool = {"ks-diff", "[OPTION]... BEFORE AFTER",
                                 "Show what changed in behaviour from one run to another.", options};

static int load(const char *path, struct judged *run)
{
    return judged_open(run, path, &claim_options, NULL) < 0 ? -1 : judged_read(run, NULL);
}

static int print(struct output *out, const struct diff *diff)
{
    CLEANUP(buf) struct buf text = {0};
    if (output_format(out) == FORMAT_TEXT) {
        diff_text(&text, diff, output_has_colour(out));
        return output_write(out, buf_bytes(&text));
    }
    vec_each(event, &diff->differences)
        if (output_sink(out)->take(output_sink(out), *event) < 0)
            return -1;
    return 0;
}

int main(int argc, char **argv)
{
    CLEANUP(strings) strings operands = options_parse(&tool, argc, argv);
    CLEANUP(judged) struct judged before = {0};
    CLEANUP(judged) struct judged after = {0};
    CLEANUP(diff) struct diff diff = {0};
    if (operands.count != 2)
        usage_error("give two runs to compare");
    if (threshold && parse_threshold(threshold, &comparison.threshold) < 0)
        usage_error("--threshold: %s", error_message());
    if (load(operands.at[0], &before) < 0 || load(operands.at[1], &after) < 0)
        return tool_trouble();
    diff_models(judge_model(before.judge), judge_model(after.judge), &comparison, &diff);
    CLEANUP(output) struct output *out = tool_open_output(&output, FORMAT_TEXT, "", &operands);
    if (!out || print(out, &diff) < 0 || output_finish(out) < 0)
        return tool_trouble();
    enum exit_code code = diff.differing ? EXIT_FAILED : diff.undecided ? EXIT_UNDECIDED : EXIT_FINE;
    return tool_report_damage(after.input, tool_report_damage(before.input, code));
}
