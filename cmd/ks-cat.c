/* ks-cat(1): merges, filters, replays and converts events. */
#include "cli/tool.h"
#include "evidence/filter.h"
#include "evidence/pack/extract.h"
#include "evidence/pack/listing.h"
#include "evidence/pack/watch.h"
#include "evidence/replay/pace.h"
#include "evidence/replay/perfetto.h"
#include "evidence/replay/playback.h"
#include "evidence/replay/process_state.h"

static struct filter_options conditions;
static struct output_options output;
static const char *replay_speed, *at_time, *file_path;
static bool play_output, list_files, wants_before, wants_after;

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
    {.name = "file",
     .kind = OPTION_TEXT,
     .value = &file_path,
     .argument = "PATH",
     .help = "print this file from the pack of ks-run --pack"},
    {.name = "before",
     .kind = OPTION_FLAG,
     .value = &wants_before,
     .help = "with --file, as it was before the run"},
    {.name = "after", .kind = OPTION_FLAG, .value = &wants_after, .help = "with --file, as the run left it"},
    {.name = "files",
     .kind = OPTION_FLAG,
     .value = &list_files,
     .help = "list what the pack has and leaves out"},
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

static bool selects_events(void)
{
    return conditions.types.count || conditions.paths.count || conditions.pids.count || conditions.since ||
           conditions.until || at_time;
}

static void check_pack_options(const strings *operands)
{
    const char *option = file_path ? "--file" : "--files";

    if ((file_path && list_files) || selects_events() || replay_speed || play_output)
        usage_error("%s goes with no filter and no other view", option);
    if (operands->count > 1)
        usage_error("%s reads one bundle", option);
    if (wants_before && wants_after)
        usage_error("give only one of --before and --after");
    if (file_path && output.format)
        usage_error("--file prints the file as it is, in no format");
    if (list_files) {
        enum format format = tool_format(&output, FORMAT_TEXT, "");
        if (format != FORMAT_TEXT && format != FORMAT_JSON)
            usage_error("--files prints text or json");
    }
}

static enum pack_phase wanted_phase(void)
{
    if (wants_before)
        return PACK_BEFORE;
    return wants_after ? PACK_AFTER : PACK_EITHER;
}

/* The output is opened last, so that a failure leaves an existing file as it is. */
static int print_file(const struct pack *pack, struct filter_io *io)
{
    AUTO(buf) struct buf note = {0};
    const struct pack_blob *blob = pack_choose_version(pack, file_path, wanted_phase(), &note);
    if (!blob)
        return tool_trouble();
    if (pack_verify_blob(pack, blob) < 0) {
        notice("%s", error_message());
        return EXIT_UNDECIDED;
    }

    io->output = output_open(tool_output_path(&output), FORMAT_TEXT);
    if (!io->output || pack_write_blob(pack, blob, io->output) < 0 || output_finish(io->output) < 0)
        return tool_trouble();
    if (note.size)
        notice("%s", buf_text(&note));
    return EXIT_FINE;
}

static int print_input(const struct pack_watch *watch, struct filter_io *io)
{
    if (!watch->input_size && !watch->pack->start->pack.typed.size) {
        notice("the pack has no standard input: it was empty, unread or left out; see --files");
        return EXIT_TROUBLE;
    }

    io->output = output_open(tool_output_path(&output), FORMAT_TEXT);
    if (!io->output || pack_write_input(watch->pack, io->output) < 0)
        return tool_trouble();
    return filter_io_finish(io, EXIT_FINE);
}

static int print_list(const struct pack_watch *watch, struct filter_io *io)
{
    io->output = tool_open_output(&output, FORMAT_TEXT, "", NULL);
    if (!io->output || pack_list(watch->pack, watch->input_size, io->output) < 0)
        return tool_trouble();
    return filter_io_finish(io, EXIT_FINE);
}

static int ignore_event(struct sink *sink, const struct event *event)
{
    return 0;
}

static int show_pack(const strings *operands)
{
    AUTO(filter_io) struct filter_io io = {0};
    AUTO(pack_watch) struct pack_watch watch = {.needs_input =
                                                    file_path && streq(file_path, PACK_INPUT_PATH)};

    check_pack_options(operands);
    if (tool_output_path(&output))
        tool_check_not_input(output.path, operands);
    if (filter_io_open_input(&io, operands) < 0)
        return tool_trouble();

    if (file_path && !watch.needs_input)
        watch.needs_contents = pack_always_needs_contents;
    pack_watch_start(&watch, io.input);
    if (input_drain(io.input, &(struct sink){ignore_event}) < 0)
        return tool_trouble();
    if (input_damage(io.input)->count)
        return tool_report_damage(io.input, EXIT_FINE);
    if (!pack_watch_finish(&watch, io.input)) {
        error_prefix("%s",
                     operands->count && !streq(operands->at[0], "-") ? operands->at[0] : "standard input");
        return tool_trouble();
    }

    if (list_files)
        return print_list(&watch, &io);
    return watch.needs_input ? print_input(&watch, &io) : print_file(watch.pack, &io);
}

int main(int argc, char **argv)
{
    AUTO(strings) strings operands = options_parse(&tool, argc, argv);
    AUTO(filter_io) struct filter_io io = {0};
    if ((wants_before || wants_after) && !file_path)
        usage_error("--before and --after go with --file; --since and --until choose events by time");
    if (file_path || list_files)
        return show_pack(&operands);

    if (filter_io_open(&io, &operands, &output, FORMAT_TEXT, "perfetto") < 0)
        return tool_trouble();
    if (selects_events())
        filter_io_drop_pack(&io);
    if (copy_events(&io) < 0)
        return tool_trouble();
    return filter_io_finish(&io, EXIT_FINE);
}
