/* ks-pcap(1): captures packets, imports a capture file, or exports the packets in evidence. */
#include <unistd.h>

#include "cli/collector_tool.h"
#include "collect/pcap/capture.h"
#include "report/export/pcapng.h"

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
    ATTACH_OPTIONS(collector_session),
    COMMAND_OPTIONS(collector_session),
    {0},
};

static const struct tool tool = {
    .name = "ks-pcap",
    .usage = "[OPTION]... {-- COMMAND [ARG]... | PCAP | EVIDENCE...}",
    .summary = "Capture the packets of a process tree, import a capture, or export one from evidence.",
    .options = options};

static struct output *destination; /* of write_event() */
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
        return output_write(destination, buf_bytes(&blocks));
    }

    if (output_format(destination) == FORMAT_TEXT && !is_shown_in_text(event))
        return 0;
    return output_sink(destination)->take(output_sink(destination), event);
}

static struct sink *choose_sink(struct output *out)
{
    static struct sink sink = {write_event};

    destination = out;
    return &sink;
}

static int import_file(void)
{
    strings inputs = {.at = (char **)&import, .count = 1};
    AUTO(filter_io) struct filter_io io = {.output =
                                               tool_open_output(&output, FORMAT_EVENTS, "pcapng", &inputs)};
    if (!io.output)
        return tool_trouble();

    int damaged = capture_import(import, &capture, choose_sink(io.output));
    if (damaged < 0)
        return tool_trouble();
    if (damaged)
        notice("%s", error_message());
    return filter_io_finish(&io, damaged ? EXIT_UNDECIDED : EXIT_FINE);
}

static int read_packets(const strings *operands)
{
    if (import)
        return import_file();
    if (capture.filter)
        usage_error("--filter applies to capturing and importing; use ks-cat on evidence");
    return collector_tool_read(&pcap_tool, operands);
}

static bool prepare(strings *operands)
{
    capture.flows.keep_payload = !headers_only;
    capture.need_payload = !headers_only;
    if (!output.format && output.path && ends_with(output.path, ".pcapng"))
        output.format = "pcapng";
    if (tool_wants(&output, "pcapng") && !output.path && isatty(STDOUT_FILENO))
        usage_error("pcapng is binary; use -o FILE or a pipe");

    bool has_target = collect_parse_target(&collector_session.target, operands);
    if (!import && operands->count == 1 && capture_file_detect(operands->at[0]))
        import = operands->at[0];
    if (!has_target && !capture.interface)
        return false;

    if (import)
        usage_error("import a capture or make one, not both");
    collector_session.target.whole_host = !has_target;
    return true;
}

const struct flows_options *pcap_tool_flows(void)
{
    return capture.interface || capture.filter || tool_wants(&output, "pcapng") ? NULL : &capture.flows;
}

static bool watches_host(void)
{
    return capture.interface != NULL;
}

static struct collector_plan plan(void)
{
    return capture.interface ? capture_interface_plan(&capture) : capture_tree_plan(&capture);
}

const struct collector_tool pcap_tool = {
    .tool = &tool,
    .output = &output,
    .extra_formats = "pcapng",
    .aspects = ASPECT_PACKETS,
    .output_trouble = EXIT_WRAPPER_TROUBLE,
    .prepare = prepare,
    .read = read_packets,
    .watches_host = watches_host,
    .plan = plan,
    .sink = choose_sink,
};
