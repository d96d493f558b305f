#include "cli/tool.h"
#include "evidence/replay/pace.h"
#include "evidence/replay/perfetto.h"
#include "evidence/replay/playback.h"
#include "evidence/replay/process_state.h"

static struct filter_options conditions;
static struct output_options output;
static const char *replay, *at;
static bool play_output;

static const struct option_spec options[] = {
    {.name = "out",
     .letter = 'o',
     .kind = OPTION_TEXT,
     .value = &output.path,
     .argument = "FILE",
     .help = "write to FILE; a name ending in .ksb makes a bundle"},
    {.name = "format",
     .kind = OPTION_TEXT,
     .value = &output.format,
     .argument = "FORMAT",
     .help = "text (default), json, events or perfetto"},
    {.name = "type",
     .letter = 't',
     .kind = OPTION_LIST,
     .value = &conditions.types,
     .argument = "TYPE",
     .help = "only events of this type; repeatable"},
    {.name = "path",
     .kind = OPTION_LIST,
     .value = &conditions.paths,
     .argument = "GLOB",
     .help = "only events about matching paths; repeatable"},
    {.name = "pid",
     .letter = 'p',
     .kind = OPTION_LIST,
     .value = &conditions.pids,
     .argument = "PID",
     .help = "only this process or thread; repeatable"},
    {.name = "since",
     .kind = OPTION_TEXT,
     .value = &conditions.since,
     .argument = "TIME",
     .help = "from this date, or this long after the start"},
    {.name = "until",
     .kind = OPTION_TEXT,
     .value = &conditions.until,
     .argument = "TIME",
     .help = "up to this date, or this long after the start"},
    {.name = "replay",
     .kind = OPTION_OPTIONAL,
     .value = &replay,
     .argument = "SPEED",
     .help = "emit events at their recorded pace, times SPEED"},
    {.name = "output",
     .kind = OPTION_FLAG,
     .value = &play_output,
     .help = "play back what the command printed"},
    {.name = "at",
     .kind = OPTION_TEXT,
     .value = &at,
     .argument = "TIME",
     .help = "show the processes, open files and connections at TIME"},
    {0},
};

static const struct tool tool = {.name = "ks-cat",
                                 .usage = "[OPTION]... [EVIDENCE]...",
                                 .summary = "Merge, filter, replay and convert events.",
                                 .options = options};

static int show_moment(struct filter_io *io, struct sink *sink)
{
    struct moment moment;
    if (moment_parse(at, &moment) < 0)
        return fail_in("--at");
    AUTO(still) struct still *still = still_new(moment);
    return input_drain(io->input, still_sink(still)) < 0 ? -1 : still_report(still, sink);
}

static int copy(struct filter_io *io)
{
    AUTO(playback) struct playback playback = {.output = io->output};
    AUTO(perfetto) struct perfetto trace = {.output = io->output};
    bool tracing = tool_wants(&output, "perfetto");
    struct sink *sink = play_output ? playback_sink(&playback)
                        : tracing   ? perfetto_sink(&trace)
                                    : output_sink(io->output);
    struct pacer pacer = {.speed = 1, .next = sink, .idle = output_idle_hook(io->output)};
    if (replay && parse_speed(replay, &pacer.speed) < 0)
        return fail_in("--replay");
    if ((play_output && (tracing || output_format(io->output) != FORMAT_TEXT)) ||
        (at && (play_output || replay || output_is_evidence(io->output))))
        usage_error(
            "--output and --at are views for people: they do not go together, or with a format for evidence");
    AUTO(filter) struct filter *filter =
        filter_new(&conditions, output_is_evidence(io->output), replay ? pacer_sink(&pacer) : sink);
    if (!filter ||
        (at ? show_moment(io, filter_sink(filter)) : input_drain(io->input, filter_sink(filter))) < 0)
        return -1;
    return tracing ? perfetto_finish(&trace) : 0;
}

int main(int argc, char **argv)
{
    AUTO(strings) strings operands = options_parse(&tool, argc, argv);
    AUTO(filter_io) struct filter_io io = {0};
    if (filter_io_open(&io, &operands, &output, FORMAT_TEXT, "perfetto") < 0 || copy(&io) < 0)
        return tool_trouble();
    return filter_io_finish(&io, EXIT_FINE);
}
