/* ks-signal: runs the signal engine over telemetry, and prints or stores the signals. */
#include "base/units.h"
#include "cli/tool.h"
#include "signal/engine/signal_text.h"
#include "signal/store/signal_store.h"

static struct output_options output;
static const char *database, *thresholds;
static int64_t retention = 720 * HOUR;

static const struct option_spec options[] = {
    OUTPUT_OPTIONS(output, "events (default; text on a terminal), text or json"),
    {.name = "thresholds",
     .kind = OPTION_TEXT,
     .value = &thresholds,
     .argument = "FILE",
     .help = "change thresholds, or turn signals off"},
    {.name = "db",
     .kind = OPTION_TEXT,
     .value = &database,
     .argument = "FILE",
     .help = "also keep signals, baselines and history in this SQLite database"},
    {.name = "keep",
     .kind = OPTION_DURATION,
     .value = &retention,
     .argument = "TIME",
     .help = "for how long (720h)"},
    {0},
};

static const struct tool tool = {.name = "ks-signal",
                                 .usage = "[OPTION]... [EVIDENCE]...",
                                 .summary = "Turn a host's telemetry into signals that name the culprit.",
                                 .options = options};

static struct filter_io io;

/* Evidence keeps the telemetry. As text or JSON, only the signals are printed. */
static int print_event(struct sink *sink, const struct event *event)
{
    AUTO(buf) struct buf text = {0};

    if (event->type != EVENT_SIGNAL && !output_is_evidence(io.output))
        return 0;
    if (output_format(io.output) != FORMAT_TEXT)
        return output_sink(io.output)->take(output_sink(io.output), event);

    signal_text(&text, event);
    return output_write(io.output, buf_bytes(&text));
}

/* The events flow from the input through the engine and the store, if there is one, to the output. */
static int run(const settings *all)
{
    struct sink printer = {print_event};
    AUTO(store) struct store *store = NULL;

    if (database) {
        store = store_open(database, retention, &printer, notice_text);
        if (!store)
            return tool_trouble();
    }

    AUTO(engine) struct engine *engine = engine_new(all, store ? store_sink(store) : &printer);
    if (store)
        store_set_engine(store, engine);
    if (input_drain(io.input, engine_sink(engine)) < 0)
        return tool_trouble();

    bool has_telemetry = engine_tick_count(engine) > 0;
    if (!has_telemetry)
        notice("the input has no telemetry in it; ks-watch gives that");
    else if (!engine_raised_count(engine) && output_format(io.output) == FORMAT_TEXT)
        output_write(io.output, bytes_of("No signal: nothing was waiting, running out or dying.\n"));

    int code = filter_io_finish(&io, has_telemetry ? EXIT_FINE : EXIT_UNDECIDED);
    if (store && store_finish(store) < 0)
        return tool_trouble();
    return code;
}

int main(int argc, char **argv)
{
    AUTO(strings) strings operands = options_parse(&tool, argc, argv);
    AUTO(settings) settings all = {0};
    int code;

    if (settings_load(thresholds, &all) < 0 || filter_io_open(&io, &operands, &output, FORMAT_EVENTS, "") < 0)
        code = tool_trouble();
    else
        code = run(&all);

    filter_io_cleanup(&io);
    return code;
}
