/* ks-profile(1): samples stacks, or summarises and exports the samples in evidence. */
#include <unistd.h>

#include "cli/collect.h"
#include "collect/profile/profiler.h"
#include "report/export/profile.h"

#define EXTRA_FORMATS "folded pprof"

static struct session_options session = SESSION_DEFAULTS;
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
    ATTACH_OPTIONS(session),
    {.name = "all",
     .letter = 'a',
     .kind = OPTION_FLAG,
     .value = &session.target.whole_host,
     .help = "sample the whole host"},
    COMMAND_OPTIONS(session),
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

static int sample_target(void)
{
    AUTO(output) struct output *out = tool_open_output(&output, FORMAT_EVENTS, EXTRA_FORMATS, NULL);
    if (!out)
        return tool_trouble();
    return collect_into(&session, profiler_plan(&profiler), out, choose_sink(out), print_profile);
}

static int read_evidence(const strings *operands)
{
    AUTO(filter_io) struct filter_io io = {0};
    if (filter_io_open(&io, operands, &output, FORMAT_TEXT, EXTRA_FORMATS) < 0 ||
        input_drain(io.input, choose_sink(io.output)) < 0 || print_profile(io.output) < 0)
        return tool_trouble();
    return filter_io_finish(&io, EXIT_FINE);
}

int main(int argc, char **argv)
{
    AUTO(strings) strings operands = options_parse(&tool, argc, argv);
    bool has_target = collect_parse_target(&session.target, &operands);
    collect_check_frequency(profiler.frequency, PROFILER_MAX_FREQUENCY);
    if (tool_wants(&output, "pprof") && !output.path && isatty(STDOUT_FILENO))
        usage_error("pprof is binary; use -o FILE");

    return has_target ? sample_target() : read_evidence(&operands);
}
