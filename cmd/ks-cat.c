/* ks-cat(1): merges, filters, replays and converts events. */
#include "cli/tool.h"
#include "evidence/filter.h"
#include "evidence/replay/pace.h"
#include "evidence/replay/perfetto.h"
#include "evidence/replay/playback.h"
#include "evidence/replay/process_state.h"

static struct filter_options conditions;
static struct output_options output;
static const char *replay_speed, *at_time;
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
     .value = &replay_speed,
     .argument = "SPEED",
     .help = "emit events at their recorded pace, times SPEED"},
    {.name = "output",
     .kind = OPTION_FLAG,
     .value = &play_output,
     .help = "play back what the command printed"},
    {.name = "at",
     .kind = OPTION_TEXT,
     .value = &at_time,
     .argument = "TIME",
     .help = "show the processes, open files and connections at TIME"},
    {0},
};

static const struct tool tool = {.name = "ks-cat",
                                 .usage = "[OPTION]... [EVIDENCE]...",
                                 .summary = "Merge, filter, replay and convert events.",
                                 .options = options};

static int show_process_state(struct input *input, struct sink *sink)
{
    struct time_arg when;
    if (time_arg_parse(at_time, &when) < 0)
        return fail_in("--at");

    AUTO(process_state) struct process_state *state = process_state_new(when);
    if (input_drain(input, process_state_sink(state)) < 0)
        return -1;
    return process_state_report(state, sink);
}

static void check_views(const struct output *out)
{
    bool bad_playback = play_output && (tool_wants(&output, "perfetto") || output_format(out) != FORMAT_TEXT);
    bool bad_at = at_time && (play_output || replay_speed || output_is_evidence(out));
    if (bad_playback || bad_at)
        usage_error(
            "--output and --at are views for people: they do not go together, or with a format for evidence");
}

/* Events pass from the input through --at, the filter and --replay to the output. The chain is built
 * backwards. */
static int copy_events(struct filter_io *io)
{
    AUTO(playback) struct playback playback = {.output = io->output};
    AUTO(perfetto) struct perfetto trace = {.output = io->output};
    bool wants_trace = tool_wants(&output, "perfetto");
    struct sink *sink = output_sink(io->output);
    if (play_output)
        sink = playback_sink(&playback);
    else if (wants_trace)
        sink = perfetto_sink(&trace);

    struct pacer pacer = {.next = sink, .idle = output_idle_hook(io->output)};
    if (replay_speed) {
        if (parse_speed(replay_speed, &pacer.speed) < 0)
            return fail_in("--replay");
        sink = pacer_sink(&pacer);
    }
    check_views(io->output);

    AUTO(filter) struct filter *filter = filter_new(&conditions, output_is_evidence(io->output), sink);
    if (!filter)
        return -1;
    sink = filter_sink(filter);

    int result = at_time ? show_process_state(io->input, sink) : input_drain(io->input, sink);
    if (result < 0)
        return -1;
    return wants_trace ? perfetto_finish(&trace) : 0;
}

int main(int argc, char **argv)
{
    AUTO(strings) strings operands = options_parse(&tool, argc, argv);
    AUTO(filter_io) struct filter_io io = {0};
    if (filter_io_open(&io, &operands, &output, FORMAT_TEXT, "perfetto") < 0 || copy_events(&io) < 0)
        return tool_trouble();
    return filter_io_finish(&io, EXIT_FINE);
}
