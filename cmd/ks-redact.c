/* ks-redact(1): removes secrets from evidence. */
#include <stdio.h>

#include "cli/tool.h"
#include "report/redact/redactor.h"

static struct redact_options redaction;
static struct output_options output;
static bool quiet;

static const struct option_spec options[] = {
    OUTPUT_OPTIONS(output, "events (default; text on a terminal), text or json"),
    {.name = "secrets-from",
     .kind = OPTION_LIST,
     .value = &redaction.secret_files,
     .argument = "FILE",
     .help = "also remove these, one a line; repeatable"},
    {.name = "keep-pack",
     .kind = OPTION_FLAG,
     .value = &redaction.keeps_pack,
     .help = "keep the pack of ks-run --pack, which is NOT redacted"},
    {.name = "quiet",
     .letter = 'q',
     .kind = OPTION_FLAG,
     .value = &quiet,
     .help = "do not list what went and what remains"},
    {0},
};

static const struct tool tool = {.name = "ks-redact",
                                 .usage = "[OPTION]... [EVIDENCE]...",
                                 .summary = "Remove secrets from evidence before it is shared.",
                                 .options = options};

int main(int argc, char **argv)
{
    AUTO(strings) strings operands = options_parse(&tool, argc, argv);
    AUTO(filter_io) struct filter_io io = {0};
    AUTO(buf) struct buf summary = {0};
    AUTO(buf) struct buf warning = {0};

    if (redaction.keeps_pack &&
        (operands.count > 1 || tool_format(&output, FORMAT_EVENTS, "") != FORMAT_BUNDLE))
        usage_error("--keep-pack reads one bundle and writes another; name that with -o FILE.ksb");
    if (filter_io_open(&io, &operands, &output, FORMAT_EVENTS, "") < 0 ||
        redact(io.input, &redaction, io.output, &summary, &warning) < 0)
        return tool_trouble();

    int code = filter_io_finish(&io, EXIT_FINE);
    if (!quiet && code != EXIT_TROUBLE)
        fputs(buf_text(&summary), stderr);
    if (code != EXIT_TROUBLE)
        fputs(buf_text(&warning), stderr);
    return code;
}
