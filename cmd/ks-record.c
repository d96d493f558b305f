#include "cli/collect.h"
#include "collect/record/backend.h"
#include "collect/record/strace/import.h"
#include "run/jail/audit.h"

static struct session_options session = SESSION_DEFAULTS;
static struct backend_options backend = BACKEND_DEFAULTS;
static strings variables;
static struct import_options import;
static struct output_options output;

static const struct option_spec options[] = {
    OUTPUT_OPTIONS(output, "events (default; text on a terminal), text or json"),
    ATTACH_OPTIONS(session),
    COMMAND_OPTIONS(session),
    STALL_OPTION(session),
    BACKEND_OPTIONS(backend),
    LEAN_OPTION(backend),
    {.name = "variable",
     .kind = OPTION_LIST,
     .value = &variables,
     .argument = "GLOB",
     .help = "record each program's environment variables whose names match"},
    {.name = "lines",
     .kind = OPTION_TEXT,
     .value = &backend.recorder.line_pattern,
     .argument = "REGEX",
     .help = "record the matching lines that any process writes to descriptor 1 or 2"},
    {.name = "import",
     .kind = OPTION_LIST,
     .value = &import.files,
     .argument = "FILE",
     .help = "read a log of strace instead; for -ff, all of them or their prefix"},
    {.name = "directory",
     .kind = OPTION_TEXT,
     .value = &import.directory,
     .argument = "DIR",
     .help = "where an imported command ran, if its log does not say (here)"},
    {0},
};

static const struct tool tool = {
    .name = "ks-record",
    .usage = "[OPTION]... -- COMMAND [ARG]...",
    .summary = "Record the processes, files, sockets, memory, output and exit of a process tree.",
    .options = options,
    .takes_command = true};

static int import_logs(void)
{
    bool cut = false;
    if (session.target.pid || session.target.cgroup)
        usage_error("give logs to import or something to record, not both");
    if (variables.count || backend.recorder.line_pattern)
        usage_error("--variable and --lines cannot be used with --import");
    vec_each(operand, &session.target.command)
        if (**operand == '-')
            usage_error("put %s before the logs' names", *operand);
        else
            strings_add(&import.files, *operand);
    AUTO(output) struct output *out = tool_open_output(&output, FORMAT_EVENTS, "", &import.files);
    if (!out || strace_import(&import, output_sink(out), &cut) < 0 || output_finish(out) < 0)
        return tool_trouble();
    if (cut)
        notice("the log ends before its processes do; what it has was imported");
    return cut ? EXIT_UNDECIDED : EXIT_FINE;
}

int main(int argc, char **argv)
{
    session.target.command = options_parse(&tool, argc, argv);
    if (import.files.count)
        return import_logs();
    if (backend_check(&backend) < 0)
        usage_error("%s", error_message());
    collect_check_target(&session.target);
    backend.recorder.variables = &variables;
    backend.recorder.needs_reads = session.target.stall > 0;
    backend.make_stage = jail_audit_new;
    AUTO(output) struct output *out = tool_open_output(&output, FORMAT_EVENTS, "", NULL);
    return out ? collect_into(&session, backend_plan(&backend), out, output_sink(out), NULL)
               : collect_trouble();
}
