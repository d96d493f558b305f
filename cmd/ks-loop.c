/* ks-loop: has code generated, built and judged until its claims hold. The loop itself is in run/loop. */
#include "base/units.h"
#include "cli/claim_options.h"
#include "cli/jail_options.h"
#include "cli/tool.h"
#include "run/loop/loop.h"
#include "run/loop/progress.h"

static struct loop_options loop = {.budget = 5, .timeout = 10 * MINUTE, .generate_timeout = 30 * MINUTE};
static struct output_options output;

static const struct option_spec options[] = {
    CLAIM_OPTIONS(loop.claims),
    {.name = "task",
     .kind = OPTION_TEXT,
     .value = &loop.task,
     .argument = "TEXT",
     .help = "what the program is to do"},
    {.name = "generate",
     .kind = OPTION_TEXT,
     .value = &loop.generate,
     .argument = "CMD",
     .help = "writes the code, given the prompt on its standard input"},
    {.name = "build", .kind = OPTION_TEXT, .value = &loop.build, .argument = "CMD", .help = "builds it"},
    {.name = "max",
     .kind = OPTION_NUMBER,
     .value = &loop.budget,
     .argument = "N",
     .help = "make at most N iterations in all (5)"},
    {.name = "dir",
     .kind = OPTION_TEXT,
     .value = &loop.directory,
     .argument = "DIR",
     .help = "keep the results here, and go on from those that are there"},
    {.name = "format",
     .kind = OPTION_TEXT,
     .value = &output.format,
     .argument = "FORMAT",
     .help = "text (default) or json"},
    {.name = "timeout",
     .kind = OPTION_DURATION,
     .value = &loop.timeout,
     .argument = "TIME",
     .help = "for each build and each run (10m)"},
    {.name = "generate-timeout",
     .kind = OPTION_DURATION,
     .value = &loop.generate_timeout,
     .argument = "TIME",
     .help = "for the generator (30m)"},
    LIMIT_OPTIONS(loop.limits),
    {.name = "check", .kind = OPTION_TEXT, .value = &loop.check, .argument = "CMD", .help = "as for ks-run"},
    {.name = "enforce", .kind = OPTION_FLAG, .value = &loop.enforce, .help = "as for ks-run"},
    {.name = "jail",
     .kind = OPTION_FLAG,
     .value = &loop.jail,
     .help = "run the command under ks-jail; a grant implies it"},
    GRANT_OPTIONS(loop.grants),
    {0},
};

static const struct tool tool = {
    .name = "ks-loop",
    .usage = "--claims FILE --generate CMD --dir DIR [OPTION]... -- COMMAND [ARG]...",
    .summary = "Have code generated, built, run and judged, again and again, until the claims hold.",
    .options = options,
    .takes_command = true,
};

static int report(void *out, const json_t *result)
{
    AUTO(buf) struct buf text = {0};
    if (output_format(out) == FORMAT_JSON)
        json_line(&text, result);
    else
        progress_line(&text, result);

    if (output_write(out, buf_bytes(&text)) < 0)
        return -1;
    return output_flush(out);
}

int main(int argc, char **argv)
{
    bool passed = false;
    loop.command = options_parse(&tool, argc, argv);
    if (!loop.command.count || !loop.generate || !loop.directory || !claims_given(&loop.claims))
        usage_error("it needs --claims, --generate, --dir, and a command after --");
    if (!loop.budget || loop.timeout < MILLISECOND || !loop.generate_timeout || tool_wants(&output, "events"))
        usage_error("--max and the timeouts must be above 0, and --format is text or json");

    AUTO(output) struct output *out = tool_open_output(&output, FORMAT_TEXT, "", NULL);
    loop.jail |= loop.grants.reads.count || loop.grants.writes.count || loop.grants.peers.count;
    loop.warn = notice_text;
    loop.report = report;
    loop.context = out;
    if (!out || loop_run(&loop, &passed) < 0 || output_finish(out) < 0)
        return tool_trouble();

    if (!passed)
        notice("the claims do not hold after %lld iterations; a larger --max goes on from here",
               (long long)loop.budget);
    return passed ? EXIT_FINE : EXIT_FAILED;
}
