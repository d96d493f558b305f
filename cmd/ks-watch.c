/* ks-watch(1): reports the telemetry of the whole host, and can keep a rolling history of it. */
#include <sys/stat.h>
#include <unistd.h>

#include "base/rights.h"
#include "base/units.h"
#include "cli/tool.h"
#include "collect/watch/watch.h"

#define MIN_INTERVAL (10 * MILLISECOND)
#define DEFAULT_KEEP HOUR

static struct watch_options watch = {.ready_fd = -1, .warn = notice_text};
static struct output_options output;

static const struct option_spec options[] = {
    OUTPUT_OPTIONS(output, "events (default; text on a terminal), text or json"),
    {.name = "duration",
     .kind = OPTION_DURATION,
     .value = &watch.duration,
     .argument = "TIME",
     .help = "stop after TIME"},
    {.name = "interval",
     .kind = OPTION_DURATION,
     .value = &watch.interval,
     .argument = "TIME",
     .help = "report every TIME (250ms; 1s without eBPF)"},
    {.name = "dir",
     .kind = OPTION_TEXT,
     .value = &watch.directory,
     .argument = "DIR",
     .help = "keep a rolling history here"},
    {.name = "keep",
     .kind = OPTION_DURATION,
     .value = &watch.keep,
     .argument = "TIME",
     .help = "how much of it (1h)"},
    {.name = "host",
     .kind = OPTION_TEXT,
     .value = &watch.host,
     .argument = "NAME",
     .help = "call this host NAME"},
    {.name = "ready-fd",
     .kind = OPTION_NUMBER,
     .value = &watch.ready_fd,
     .argument = "N",
     .help = "write a newline to descriptor N once attached"},
    {0},
};

static const struct tool tool = {.name = "ks-watch",
                                 .usage = "[OPTION]...",
                                 .summary =
                                     "Watch the whole host: its processes, CPUs, memory, disks and network.",
                                 .options = options};

/* A service that only keeps a history must not also fill its log with events. */
static bool wants_output(void)
{
    struct stat status;
    return !watch.directory || output.path || output.format ||
           (fstat(STDOUT_FILENO, &status) == 0 && S_ISFIFO(status.st_mode));
}

/* watch_run() collects throughout, so it runs as root. It switches to the invoker's rights for its history
 * files. */
static int watch_as_root(struct output *out)
{
    WITH_RIGHTS(RIGHTS_ROOT);
    return watch_run(&watch, out);
}

int main(int argc, char **argv)
{
    AUTO(strings) strings operands = options_parse(&tool, argc, argv);
    if (operands.count)
        usage_error("it takes no operands; ks-record records a command");
    if (watch.keep && !watch.directory)
        usage_error("--keep needs --dir");
    if (watch.interval && watch.interval < MIN_INTERVAL)
        usage_error("--interval must be at least 10ms");
    if (!watch.keep)
        watch.keep = DEFAULT_KEEP;

    AUTO(output) struct output *out = NULL;
    if (wants_output()) {
        out = tool_open_output(&output, FORMAT_EVENTS, "", NULL);
        if (!out || output_keep_partial(out, false) < 0)
            return tool_trouble();
    }

    if (watch_as_root(out) < 0 || (out && output_finish(out) < 0))
        return tool_trouble();
    return EXIT_FINE;
}
