/* What the collectors' tools do with evidence that is already recorded. */
#include "cli/collector_tool.h"

struct session_options collector_session = SESSION_DEFAULTS;

/* A stage that notices whether the evidence has anything of one collector. */
struct coverage_check {
    struct sink sink, *next;
    unsigned aspects;
    bool covered;
};

static int check_coverage(struct sink *sink, const struct event *event)
{
    struct coverage_check *check = CONTAINER_OF(sink, struct coverage_check, sink);
    const struct schema *schema = schema_of(event->type);

    if (event->type == EVENT_COLLECTOR && aspects_from_list(event->collector.covers) & check->aspects)
        check->covered = true;
    if (schema && schema->aspects & check->aspects)
        check->covered = true;
    return check->next->take(check->next, event);
}

bool collector_tool_exports(const struct collector_tool *tool)
{
    return tool->output->format && !tool_wants(tool->output, "text") && !tool_wants(tool->output, "json") &&
           !tool_wants(tool->output, "events");
}

static void report_nothing_to_collect(const struct collector_tool *tool)
{
    AUTO(buf) struct buf missing = {0};

    aspects_to_list(tool->aspects, &missing);
    notice("there is nothing to collect from a recording, and this one was made without %s", missing.data);
    notice("to get them, put the tool before the command: ks-record -- %s -- COMMAND; or use ks-run",
           tool->tool->name);
}

int collector_tool_read(const struct collector_tool *tool, const strings *operands)
{
    AUTO(filter_io) struct filter_io io = {0};
    if (filter_io_open(&io, operands, tool->output, FORMAT_TEXT, tool->extra_formats) < 0)
        return tool_trouble();

    struct coverage_check check = {
        .sink.take = check_coverage, .next = tool->sink(io.output), .aspects = tool->aspects};
    if (input_drain(io.input, &check.sink) < 0)
        return tool_trouble();

    /* The part that is damaged may have had what is missing. */
    bool lacking = !check.covered && !input_damage(io.input)->count;
    if (lacking)
        report_nothing_to_collect(tool);

    /* A pipe into a collector is a mistake, unless it is to export. Scripts go through stored bundles, of
     * which some may have nothing, so for those the message is enough. */
    bool is_piped = !operands->count || strings_contain(operands, "-");
    if (lacking && is_piped && !collector_tool_exports(tool))
        return filter_io_finish(&io, EXIT_TROUBLE);
    if (tool->conclude && tool->conclude(io.output) < 0)
        return tool_trouble();
    return filter_io_finish(&io, EXIT_FINE);
}
