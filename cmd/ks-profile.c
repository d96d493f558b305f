#include <unistd.h>

#include "cli/collect.h"
#include "collect/profile/profiler.h"
#include "report/export/profile.h"

static struct session_options session = SESSION_DEFAULTS;
static struct profiler_options profiler = {999};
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

static int gather(struct sink *sink, const struct event *event)
{
    samples_observe(&samples, event);
    return 0;
}

static int print_profile(struct output *out)
{
    AUTO(buf) struct buf text = {0};
    if (output_format(out) != FORMAT_TEXT)
        return 0;
    if (tool_wants(&output, "pprof"))
        return profile_pprof(&text, &samples) < 0 ? -1 : output_write(out, buf_bytes(&text));
    (tool_wants(&output, "folded") ? profile_folded : profile_summary)(&text, &samples);
    return output_write(out, buf_bytes(&text));
}

int main(int argc, char **argv)
{
    AUTO(strings) strings operands = options_parse(&tool, argc, argv);
    AUTO(filter_io) struct filter_io io = {0};
    struct sink summary = {gather};
    bool collecting = collect_wanted(&session.target, &operands);
    collect_check_frequency(profiler.frequency, PROFILER_MAX_FREQUENCY);
    if (tool_wants(&output, "pprof") && !output.path && isatty(STDOUT_FILENO))
        usage_error("pprof is binary; use -o FILE");
    if (collecting ? !(io.output = tool_open_output(&output, FORMAT_EVENTS, "folded pprof", NULL))
                   : filter_io_open(&io, &operands, &output, FORMAT_TEXT, "folded pprof") < 0)
        return tool_trouble();
    struct sink *sink = output_format(io.output) == FORMAT_TEXT ? &summary : output_sink(io.output);
    if (collecting)
        return collect_into(&session, profiler_plan(&profiler), io.output, sink, print_profile);
    if (input_drain(io.input, sink) < 0 || print_profile(io.output) < 0)
        return tool_trouble();
    return filter_io_finish(&io, EXIT_FINE);
}
