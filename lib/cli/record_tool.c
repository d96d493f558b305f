/* ks-record(1): records the processes, files, sockets and memory of a process tree. */
#include <sys/stat.h>
#include <unistd.h>

#include "cli/collector_tool.h"
#include "collect/record/backend.h"
#include "collect/record/strace/import.h"
#include "run/jail/audit.h"

static struct backend_options backend = BACKEND_DEFAULTS;
static strings variables;
static struct import_options import;
static struct output_options output;

static const struct option_spec options[] = {
    OUTPUT_OPTIONS(output, "events (default; text on a terminal), text or json"),
    ATTACH_OPTIONS(collector_session),
    COMMAND_OPTIONS(collector_session),
    STALL_OPTION(collector_session),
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

static int import_logs(const strings *operands)
{
    bool cut = false;
    if (collector_session.target.pid || collector_session.target.cgroup)
        usage_error("give logs to import or something to record, not both");
    if (variables.count || backend.recorder.line_pattern)
        usage_error("--variable and --lines cannot be used with --import");
    vec_each(operand, operands)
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

/* Whether the user seems to have given us a recording, as one gives it to the tools that read evidence. */
static bool is_given_evidence(const struct target_options *target)
{
    struct stat status;

    if (target->pid || target->cgroup)
        return false;
    if (!target->command.count)
        return fstat(STDIN_FILENO, &status) == 0 && S_ISFIFO(status.st_mode);

    const char *name = target->command.at[0];
    return (ends_with(name, ".ksb") || ends_with(name, ".kse") || ends_with(name, ".kse.zst")) &&
           stat(name, &status) == 0 && !(status.st_mode & (S_IXUSR | S_IXGRP | S_IXOTH));
}

static bool prepare(strings *operands)
{
    if (import.files.count)
        return false;
    if (backend_check(&backend) < 0)
        usage_error("%s", error_message());

    collector_session.target.command = *operands;
    *operands = (strings){0};
    if (is_given_evidence(&collector_session.target))
        usage_error("no command to run, and there is nothing to collect from a recording or a pipe; put the "
                    "command after --, behind any other collector: ks-record -- ks-profile -- COMMAND");

    backend.recorder.variables = &variables;
    backend.recorder.needs_reads = collector_session.target.stall > 0;
    backend.make_stage = jail_audit_new;
    return true;
}

void record_tool_take_flows(const struct flows_options *flows)
{
    backend.recorder.flows = flows;
}

static struct collector_plan plan(void)
{
    return backend_plan(&backend);
}

const struct collector_tool record_tool = {
    .tool = &tool,
    .output = &output,
    .extra_formats = "",
    .aspects = RECORDER_COVERS,
    .output_trouble = EXIT_WRAPPER_TROUBLE,
    .prepare = prepare,
    .read = import_logs,
    .plan = plan,
    .sink = output_sink,
};
