#include <sys/stat.h>
#include <unistd.h>

#include "base/rights.h"
#include "base/units.h"
#include "cli/tool.h"
#include "collect/watch/watch.h"

static struct watch_options watch = {.ready_fd = -1, .warn = notice_text};
static struct output_options output;

static const struct option_spec options[] = {
    OUTPUT_OPTIONS(output, "events (default; text on a terminal), text or json"),
    {"duration", 0, OPTION_DURATION, &watch.duration, "TIME", "stop after TIME"},
    {"interval", 0, OPTION_DURATION, &watch.interval, "TIME", "report every TIME (250ms; 1s without eBPF)"},
    {"dir", 0, OPTION_TEXT, &watch.directory, "DIR", "keep a rolling history here"},
    {"keep", 0, OPTION_DURATION, &watch.keep, "TIME", "how much of it (1h)"},
    {"host", 0, OPTION_TEXT, &watch.host, "NAME", "call this host NAME"},
    {"ready-fd", 0, OPTION_NUMBER, &watch.ready_fd, "N", "write a newline to descriptor N once attached"},
    {0},
};

static const struct tool tool = {"ks-watch", "[OPTION]...",
                                 "Watch the whole host: its processes, CPUs, memory, disks and network.",
                                 options};

/* A service that only keeps a history must not also fill its log with events. */
static bool wants_output(void)
{
    struct stat status;
    return !watch.directory || output.path || output.format ||
           (fstat(STDOUT_FILENO, &status) == 0 && S_ISFIFO(status.st_mode));
}

/* The watcher is a collector throughout. Its history goes back to the invoker's rights for each file. */
static int watch_as_root(struct output *out)
{
    WITH_RIGHTS(RIGHTS_ROOT);
    return watch_run(&watch, out);
}

int main(int argc, char **argv)
{
    CLEANUP(strings) strings operands = options_parse(&tool, argc, argv);
    CLEANUP(output) struct output *out = NULL;
    if (operands.count)
        usage_error("it takes no operands; ks-record records a command");
    if (watch.keep && !watch.directory)
        usage_error("--keep needs --dir");
    if (watch.interval && watch.interval < 10 * MILLISECOND)
        usage_error("--interval must be at least 10ms");
    watch.keep = watch.keep ?: SECOND * 60 * 60;
    if ((wants_output() && !(out = tool_open_output(&output, FORMAT_EVENTS, "", NULL))) ||
        (out && output_keep_partial(out, false) < 0) || watch_as_root(out) < 0 ||
        (out && output_finish(out) < 0))
        return tool_trouble();
    return EXIT_FINE;
}
