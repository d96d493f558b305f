/* ks-profile(1): samples stacks, or summarises and exports the samples in evidence. */
#include <unistd.h>

#include "cli/collector_tool.h"
#include "collect/profile/profiler.h"
#include "report/export/profile.h"

#define EXTRA_FORMATS "folded pprof"

static struct profiler_options profiler = {.frequency = 999};
static struct output_options output;

static const struct option_spec options[] = {
    OUTPUT_OPTIONS(output, "events, text (a summary), json, folded or pprof"),
    {.name = "frequency",
     .letter = 'F',
     .kind = OPTION_NUMBER,
     .value = &profiler.frequency,
     .argument = "HZ",
     .help = "samples a second on each CPU (999)"},
    ATTACH_OPTIONS(collector_session),
    {.name = "all",
     .letter = 'a',
     .kind = OPTION_FLAG,
     .value = &collector_session.target.whole_host,
     .help = "sample the whole host"},
    COMMAND_OPTIONS(collector_session),
    {0},
};

static const struct tool tool = {
    .name = "ks-profile",
    .usage = "[OPTION]... {-- COMMAND [ARG]... | EVIDENCE...}",
    .summary = "Sample where CPU time goes, or summarise and export the samples in evidence.",
    .options = options};

static struct samples samples = {.keep_stacks = true};

static int add_sample(struct sink *sink, const struct event *event)
{
    samples_observe(&samples, event);
    return 0;
}

/* The formats of text need all the samples first. The others take the events as they come. */
static struct sink *choose_sink(struct output *out)
{
    static struct sink sample_sink = {add_sample};
    return output_format(out) == FORMAT_TEXT ? &sample_sink : output_sink(out);
}

static int print_profile(struct output *out)
{
    if (output_format(out) != FORMAT_TEXT)
        return 0;

    AUTO(buf) struct buf text = {0};
    if (tool_wants(&output, "pprof")) {
        if (profile_pprof(&text, &samples) < 0)
            return -1;
    } else if (tool_wants(&output, "folded")) {
        profile_folded(&text, &samples);
    } else {
        profile_summary(&text, &samples);
    }
    return output_write(out, buf_bytes(&text));
}

static int read_evidence(const strings *operands)
{
    return collector_tool_read(&profile_tool, operands);
}

static bool prepare(strings *operands)
{
    bool has_target = collect_parse_target(&collector_session.target, operands);

    collect_check_frequency(profiler.frequency, PROFILER_MAX_FREQUENCY);
    if (tool_wants(&output, "pprof") && !output.path && isatty(STDOUT_FILENO))
        usage_error("pprof is binary; use -o FILE");
    return has_target;
}

static struct collector_plan plan(void)
{
    return profiler_plan(&profiler);
}

const struct collector_tool profile_tool = {
    .tool = &tool,
    .output = &output,
    .extra_formats = EXTRA_FORMATS,
    .aspects = ASPECT_SAMPLES,
    .output_trouble = EXIT_TROUBLE,
    .prepare = prepare,
    .read = read_evidence,
    .plan = plan,
    .sink = choose_sink,
    .conclude = print_profile,
};
