#include "cli/tool.h"
#include "select/filter.h"

static struct filter_options conditions;
static struct output_options output;

static const struct option_spec options[] = {
    OUTPUT_OPTIONS(output, "text (default), json or events"),
    {"type", 't', OPTION_LIST, &conditions.types, "TYPE", "only events of this type; repeatable"},
    {"path", 0, OPTION_LIST, &conditions.paths, "GLOB", "only events about matching paths; repeatable"},
    {"pid", 'p', OPTION_LIST, &conditions.pids, "PID", "only this process or thread; repeatable"},
    {"since", 0, OPTION_TEXT, &conditions.since, "TIME", "from this date, or this long after the start"},
    {"until", 0, OPTION_TEXT, &conditions.until, "TIME", "up to this date, or this long after the start"},
    {0},
};

static const struct tool tool = {"ks-cat", "[OPTION]... [EVIDENCE]...", "Merge, filter and convert events.", options};

int main(int argc, char **argv)
{
    CLEANUP(strings) strings operands = options_parse(&tool, argc, argv);
    CLEANUP(filter_io) struct filter_io io = {0};
    if (filter_io_open(&io, &operands, &output, FORMAT_TEXT, "") < 0)
        return tool_trouble();
    CLEANUP(filter) struct filter *filter = filter_new(&conditions, output_is_evidence(io.output), output_sink(io.output));
    if (!filter || input_drain(io.input, filter_sink(filter)) < 0)
        return tool_trouble();
    return filter_io_finish(&io, EXIT_FINE);
}
