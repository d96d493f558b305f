#include "base/units.h"
#include "cli/tool.h"
#include "run/loop/loop.h"
#include "run/loop/progress.h"

static struct loop_options loop = {
    .budget = 5, .timeout = SECOND * 10 * 60, .generate_timeout = SECOND * 30 * 60};
static struct output_options output;

static const struct option_spec options[] = {
    CLAIM_OPTIONS(loop.claims),
    {"task", 0, OPTION_TEXT, &loop.task, "TEXT", "what the program is to do"},
    {"generate", 0, OPTION_TEXT, &loop.generate, "CMD",
     "writes the code, given the prompt on its standard input"},
    {"build", 0, OPTION_TEXT, &loop.build, "CMD", "builds it"},
    {"max", 0, OPTION_NUMBER, &loop.budget, "N", "make at most N iterations in all (5)"},
    {"dir", 0, OPTION_TEXT, &loop.directory, "DIR",
     "keep the results here, and go on from those that are there"},
    {"format", 0, OPTION_TEXT, &output.format, "FORMAT", "text (default) or json"},
    {"timeout", 0, OPTION_DURATION, &loop.timeout, "TIME", "for each build and each run (10m)"},
    {"generate-timeout", 0, OPTION_DURATION, &loop.generate_timeout, "TIME", "for the generator (30m)"},
    LIMIT_OPTIONS(loop.limits),
    {"check", 0, OPTION_TEXT, &loop.check, "CMD", "as for ks-run"},
    {"enforce", 0, OPTION_FLAG, &loop.enforce, NULL, "as for ks-run"},
    {"jail", 0, OPTION_FLAG, &loop.jail, NULL, "run the command under ks-jail; a grant implies it"},
    GRANT_OPTIONS(loop.grants),
    {0},
};

static const struct tool tool = {
    "ks-loop", "--claims FILE --generate CMD --dir DIR [OPTION]... -- COMMAND [ARG]...",
    "Have code generated, built, run and judged, again and again, until the claims hold.", options, true};

static int report(void *out, const json_t *result)
{
    CLEANUP(buf) struct buf text = {0};
    output_format(out) == FORMAT_JSON ? json_line(&text, result) : progress_line(&text, result);
    return output_write(out, buf_bytes(&text)) < 0 ? -1 : output_flush(out);
}

int main(int argc, char **argv)
{
    bool passed = false;
    loop.command = options_parse(&tool, argc, argv);
    if (!loop.command.count || !loop.generate || !loop.directory || !claims_given(&loop.claims))
        usage_error("it needs --claims, --generate, --dir, and a command after --");
    if (!loop.budget || loop.timeout < MILLISECOND || !loop.generate_timeout || tool_wants(&output, "events"))
        usage_error("--max and the timeouts must be above 0, and --format is text or json");
    CLEANUP(output) struct output *out = tool_open_output(&output, FORMAT_TEXT, "", NULL);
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
