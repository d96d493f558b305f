#include "cli/collect.h"
#include "record/recorder.h"

static struct session_options session = SESSION_DEFAULTS;
static struct recorder_options recorder = {RECORDER_DEFAULT_BUFFER};
static struct output_options output;

static const struct option_spec options[] = {
    OUTPUT_OPTIONS(output, "events (default; text on a terminal), text or json"),
    ATTACH_OPTIONS(session),
    COMMAND_OPTIONS(session),
    {"buffer", 0, OPTION_SIZE, &recorder.buffer, "SIZE", "size of the kernel's ring buffer (8M)"},
    {0},
};

static const struct tool tool = {
    "ks-record", "[OPTION]... -- COMMAND [ARG]...",
    "Record the processes, files, sockets, memory, output and exit of a process tree.", options, true};

int main(int argc, char **argv)
{
    session.target.command = options_parse(&tool, argc, argv);
    collect_check_target(&session.target);
    CLEANUP(output) struct output *out = tool_open_output(&output, FORMAT_EVENTS, "", NULL);
    return out ? collect_into(&session, recorder_plan(&recorder), out, output_sink(out), NULL)
               : collect_trouble();
}
