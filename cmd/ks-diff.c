#include "cli/judging.h"
#include "judge/claims/judged.h"
#include "judge/diff/diff.h"

static struct diff_options comparison = {.threshold = -1};
static struct claim_options claim_options;
static struct output_options output;
static const char *threshold;

static const struct option_spec options[] = {
    OUTPUT_OPTIONS(output, "text (default), json or events"),
    {.name = "ignore",
     .kind = OPTION_LIST,
     .value = &comparison.ignored,
     .argument = "GLOB",
     .help = "leave out matching paths, commands and peers; repeatable"},
    {.name = "threshold",
     .kind = OPTION_TEXT,
     .value = &threshold,
     .argument = "PERCENT",
     .help = "let time, memory, bytes and functions count past this change"},
    CLAIM_OPTIONS(claim_options),
    {0},
};

static const struct tool tool = {.name = "ks-diff",
                                 .usage = "[OPTION]... BEFORE AFTER",
                                 .summary = "Show what changed in behaviour from one run to another.",
                                 .options = options};

static int load(const char *path, struct judged *run)
{
    return judged_open(run, path, &claim_options, NULL) < 0 ? -1 : judged_read(run, NULL);
}

static int print(struct output *out, const struct diff *diff)
{
    AUTO(buf) struct buf text = {0};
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
    AUTO(strings) strings operands = options_parse(&tool, argc, argv);
    AUTO(judged) struct judged before = {0};
    AUTO(judged) struct judged after = {0};
    AUTO(diff) struct diff diff = {0};
    if (operands.count != 2)
        usage_error("give two runs to compare");
    if (threshold && parse_threshold(threshold, &comparison.threshold) < 0)
        usage_error("--threshold: %s", error_message());
    if (load(operands.at[0], &before) < 0 || load(operands.at[1], &after) < 0)
        return tool_trouble();
    diff_models(judge_model(before.judge), judge_model(after.judge), &comparison, &diff);
    AUTO(output) struct output *out = tool_open_output(&output, FORMAT_TEXT, "", &operands);
    if (!out || print(out, &diff) < 0 || output_finish(out) < 0)
        return tool_trouble();
    enum exit_code code = diff.differing ? EXIT_FAILED : diff.undecided ? EXIT_UNDECIDED : EXIT_FINE;
    return tool_report_damage(after.input, tool_report_damage(before.input, code));
}
