#include "cli/tool.h"
#include "evidence/replay/moment.h"
#include "evidence/replay/pace.h"
#include "evidence/replay/perfetto.h"
#include "evidence/replay/playback.h"

static struct filter_options conditions;
static struct output_options output;
static const char *replay, *at;
static bool play_output;

static const struct option_spec options[] = {
    {"out", 'o', OPTION_TEXT, &output.path, "FILE", "write to FILE; a name ending in .ksb makes a bundle"},
    {"format", 0, OPTION_TEXT, &output.format, "FORMAT", "text (default), json, events or perfetto"},
    {"type", 't', OPTION_LIST, &conditions.types, "TYPE", "only events of this type; repeatable"},
    {"path", 0, OPTION_LIST, &conditions.paths, "GLOB", "only events about matching paths; repeatable"},
    {"pid", 'p', OPTION_LIST, &conditions.pids, "PID", "only this process or thread; repeatable"},
    {"since", 0, OPTION_TEXT, &conditions.since, "TIME", "from this date, or this long after the start"},
    {"until", 0, OPTION_TEXT, &conditions.until, "TIME", "up to this date, or this long after the start"},
    {"replay", 0, OPTION_OPTIONAL, &replay, "SPEED", "emit events at their recorded pace, times SPEED"},
    {"output", 0, OPTION_FLAG, &play_output, NULL, "play back what the command printed"},
    {"at", 0, OPTION_TEXT, &at, "TIME", "show the processes, open files and connections at TIME"},
    {0},
};

static const struct tool tool = {"ks-cat", "[OPTION]... [EVIDENCE]...",
                                 "Merge, filter, replay and convert events.", options};

static int show_moment(struct filter_io *io, struct sink *sink)
{
    struct moment moment;
    if (moment_parse(at, &moment) < 0)
        return fail_in("--at");
    CLEANUP(still) struct still *still = still_new(moment);
    return input_drain(io->input, still_sink(still)) < 0 ? -1 : still_report(still, sink);
}

static int copy(struct filter_io *io)
{
    CLEANUP(playback) struct playback playback = {io->output};
    CLEANUP(perfetto) struct perfetto trace = {io->output};
    bool tracing = tool_wants(&output, "perfetto");
    struct sink *sink = play_output ? playback_sink(&playback)
                        : tracing   ? perfetto_sink(&trace)
                                    : output_sink(io->output);
    struct pacer pacer = {1, sink, output_idle_hook(io->output)};
    if (replay && parse_speed(replay, &pacer.speed) < 0)
        return fail_in("--replay");
    if ((play_output && (tracing || output_format(io->output) != FORMAT_TEXT)) ||
        (at && (play_output || replay || output_is_evidence(io->output))))
        usage_error(
            "--output and --at are views for people: they do not go together, or with a format for evidence");
    CLEANUP(filter)
    struct filter *filter =
        filter_new(&conditions, output_is_evidence(io->output), replay ? pacer_sink(&pacer) : sink);
    if (!filter ||
        (at ? show_moment(io, filter_sink(filter)) : input_drain(io->input, filter_sink(filter))) < 0)
        return -1;
    return tracing ? perfetto_finish(&trace) : 0;
}

int main(int argc, char **argv)
{
    CLEANUP(strings) strings operands = options_parse(&tool, argc, argv);
    CLEANUP(filter_io) struct filter_io io = {0};
    if (filter_io_open(&io, &operands, &output, FORMAT_TEXT, "perfetto") < 0 || copy(&io) < 0)
        return tool_trouble();
    return filter_io_finish(&io, EXIT_FINE);
}
