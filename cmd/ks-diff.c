/* ks-diff(1): shows what changed in behaviour from one run to another. */
#include "cli/claim_options.h"
#include "cli/judging.h"
#include "judge/claims/judged.h"
#include "judge/diff/diff.h"

static struct diff_options diff_options = {.threshold = DIFF_NO_THRESHOLD};
static struct claim_options claim_options;
static struct output_options output;
static const char *threshold;

static const struct option_spec options[] = {
    OUTPUT_OPTIONS(output, "text (default), json or events"),
    {.name = "ignore",
     .kind = OPTION_LIST,
     .value = &diff_options.ignored,
     .argument = "GLOB",
     .help = "leave out matching paths, commands, peers and variables; repeatable"},
    {.name = "threshold",
     .kind = OPTION_TEXT,
     .value = &threshold,
     .argument = "PERCENT",
     .help = "let time, memory, bytes and functions count past this change"},
    {.name = "inputs",
     .kind = OPTION_FLAG,
     .value = &diff_options.inputs,
     .help = "let changed inputs, lookups, variables and output count as differences"},
    CLAIM_OPTIONS(claim_options),
    {0},
};

static const struct tool tool = {.name = "ks-diff",
                                 .usage = "[OPTION]... BEFORE AFTER",
                                 .summary = "Show what changed in behaviour from one run to another.",
                                 .options = options};

static struct run_outline *load_run(const char *path, struct judged *run, struct pack_watch *watch)
{
    if (judged_open(run, path, &claim_options, NULL) < 0)
        return NULL;

    struct run_outline *outline = run_outline_read_packed(run, &diff_options, watch);
    if (outline && pack_is_present(watch->pack) && !pack_watch_finish(watch, run->input))
        notice("%s: its pack is not used: %s", path, error_message());
    return outline;
}

static int print_diff(struct output *out, const struct diff *diff)
{
    AUTO(buf) struct buf text = {0};

    if (output_format(out) == FORMAT_TEXT) {
        diff_text(&text, diff, output_has_colour(out));
        return output_write(out, buf_bytes(&text));
    }

    struct sink *sink = output_sink(out);
    for (size_t i = 0; i < diff->differences.count; i++) {
        const struct event *patch = diff_patch(diff, i);

        if (sink->take(sink, diff->differences.at[i]) < 0 || (patch && sink->take(sink, patch) < 0))
            return -1;
    }
    return 0;
}

static enum exit_code exit_code_of(const struct diff *diff)
{
    if (diff->differing)
        return EXIT_FAILED;
    return diff->undecided ? EXIT_UNDECIDED : EXIT_FINE;
}

int main(int argc, char **argv)
{
    AUTO(strings) strings operands = options_parse(&tool, argc, argv);
    AUTO(judged) struct judged before = {0};
    AUTO(judged) struct judged after = {0};
    AUTO(pack_watch) struct pack_watch old_pack = {.needs_contents = pack_always_needs_contents};
    AUTO(pack_watch) struct pack_watch new_pack = {0};
    AUTO(diff) struct diff diff = {0};

    if (operands.count != 2)
        usage_error("give two runs to compare");
    if (threshold && diff_parse_threshold(threshold, &diff_options.threshold) < 0)
        usage_error("--threshold: %s", error_message());

    AUTO(run_outline) struct run_outline *old = load_run(operands.at[0], &before, &old_pack);
    if (!old)
        return tool_trouble();
    if (run_outline_files(old)->pack)
        new_pack.needs_contents = pack_always_needs_contents;
    AUTO(run_outline) struct run_outline *new = load_run(operands.at[1], &after, &new_pack);
    if (!new)
        return tool_trouble();
    diff_runs(old, new, &diff_options, &diff);

    AUTO(output) struct output *out = tool_open_output(&output, FORMAT_TEXT, "", &operands);
    if (!out)
        return tool_trouble();

    enum exit_code code = exit_code_of(&diff);
    if (diff_add_patches(old, new, output_format(out) == FORMAT_TEXT, &diff) < 0) {
        notice("no text diffs are shown: %s", error_message());
        code = code == EXIT_FINE ? EXIT_UNDECIDED : code;
    }
    if (print_diff(out, &diff) < 0 || output_finish(out) < 0)
        return tool_trouble();

    code = tool_report_damage(before.input, code);
    return tool_report_damage(after.input, code);
}
