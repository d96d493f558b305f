/* ks-pcap(1): captures packets, imports a capture file, or exports the packets in evidence. */
#include <unistd.h>

#include "cli/collect.h"
#include "collect/pcap/capture.h"
#include "report/export/pcapng.h"

static struct session_options session = SESSION_DEFAULTS;
static struct capture_options capture = {.flows = {.keep_packets = true}, .buffer = CAPTURE_DEFAULT_BUFFER};
static struct output_options output;
static bool headers_only, show_packets;
static const char *import;

static const struct option_spec options[] = {
    OUTPUT_OPTIONS(output, "events, text (the flows), json or pcapng"),
    {.name = "filter",
     .letter = 'f',
     .kind = OPTION_TEXT,
     .value = &capture.filter,
     .argument = "EXPR",
     .help = "keep only packets that match this tcpdump expression"},
    {.name = "interface",
     .letter = 'i',
     .kind = OPTION_TEXT,
     .value = &capture.interface,
     .argument = "NAME",
     .help = "capture everything on an interface instead"},
    {.name = "import",
     .letter = 'r',
     .kind = OPTION_TEXT,
     .value = &import,
     .argument = "FILE",
     .help = "read a pcap or pcapng file; - is standard input"},
    {.name = "no-payload",
     .kind = OPTION_FLAG,
     .value = &headers_only,
     .help = "keep the packets' headers only"},
    {.name = "packets", .kind = OPTION_FLAG, .value = &show_packets, .help = "in text, show each packet too"},
    {.name = "buffer",
     .kind = OPTION_SIZE,
     .value = &capture.buffer,
     .argument = "SIZE",
     .help = "size of the kernel's buffer (16M)"},
    ATTACH_OPTIONS(session),
    COMMAND_OPTIONS(session),
    {0},
};

static const struct tool tool = {
    .name = "ks-pcap",
    .usage = "[OPTION]... {-- COMMAND [ARG]... | PCAP | EVIDENCE...}",
    .summary = "Capture the packets of a process tree, import a capture, or export one from evidence.",
    .options = options};

static struct filter_io io;
static struct pcapng pcapng;

static bool is_shown_in_text(const struct event *event)
{
    if (event->type == EVENT_PACKET)
        return show_packets;
    if (event->type == EVENT_BLIND || event->type == EVENT_LOST)
        return true;

    const struct schema *schema = schema_of(event->type);
    return schema && (schema->aspects & ASPECT_PACKETS);
}

static int write_event(struct sink *sink, const struct event *event)
{
    if (tool_wants(&output, "pcapng")) {
        AUTO(buf) struct buf blocks = {0};
        pcapng_add(&pcapng, event, &blocks);
        return output_write(io.output, buf_bytes(&blocks));
    }

    if (output_format(io.output) == FORMAT_TEXT && !is_shown_in_text(event))
        return 0;
    return output_sink(io.output)->take(output_sink(io.output), event);
}

static int export_evidence(const strings *operands, struct sink *sink)
{
    if (filter_io_open(&io, operands, &output, FORMAT_TEXT, "pcapng") < 0 || input_drain(io.input, sink) < 0)
        return tool_trouble();
    return filter_io_finish(&io, EXIT_FINE);
}

static int import_file(struct sink *sink)
{
    strings inputs = {.at = (char **)&import, .count = 1};
    io.output = tool_open_output(&output, FORMAT_EVENTS, "pcapng", &inputs);
    if (!io.output)
        return tool_trouble();

    int damaged = capture_import(import, &capture, sink);
    if (damaged < 0)
        return tool_trouble();
    if (damaged)
        notice("%s", error_message());
    return filter_io_finish(&io, damaged ? EXIT_UNDECIDED : EXIT_FINE);
}

static int capture_live(struct sink *sink)
{
    io.output = tool_open_output(&output, FORMAT_EVENTS, "pcapng", NULL);
    if (!io.output)
        return collect_trouble();

    struct collector_plan plan =
        capture.interface ? capture_interface_plan(&capture) : capture_tree_plan(&capture);
    return collect_into(&session, plan, io.output, sink, NULL);
}

static int run(strings *operands)
{
    struct sink sink = {write_event};
    bool has_target = collect_parse_target(&session.target, operands);
    if (!import && operands->count == 1 && capture_file_detect(operands->at[0]))
        import = operands->at[0];

    if (has_target || capture.interface) {
        if (import)
            usage_error("import a capture or make one, not both");
        session.target.whole_host = !has_target;
        return capture_live(&sink);
    }
    if (import)
        return import_file(&sink);

    if (capture.filter)
        usage_error("--filter applies to capturing and importing; use ks-cat on evidence");
    return export_evidence(operands, &sink);
}

int main(int argc, char **argv)
{
    AUTO(strings) strings operands = options_parse(&tool, argc, argv);
    capture.flows.keep_payload = !headers_only;
    capture.need_payload = !headers_only;
    if (!output.format && output.path && ends_with(output.path, ".pcapng"))
        output.format = "pcapng";
    if (tool_wants(&output, "pcapng") && !output.path && isatty(STDOUT_FILENO))
        usage_error("pcapng is binary; use -o FILE or a pipe");

    int code = run(&operands);
    filter_io_cleanup(&io);
    return code;
}
