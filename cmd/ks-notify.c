/* ks-notify(1): sends signals to Prometheus, Slack and PagerDuty. */
#include "base/units.h"
#include "cli/tool.h"
#include "signal/notify/notifier.h"

static struct notify_options notify = {.drain_timeout = 15 * SECOND, .warn = notice_text};
static struct output_options output;
static bool slack, pagerduty;

static const struct option_spec options[] = {
    OUTPUT_OPTIONS(output, "text (default: nothing), or events to pass the input on"),
    {.name = "listen",
     .kind = OPTION_TEXT,
     .value = &notify.listen,
     .argument = "ADDR",
     .help = "serve Prometheus metrics on this PORT of loopback, or IP:PORT"},
    {.name = "textfile",
     .kind = OPTION_TEXT,
     .value = &notify.textfile,
     .argument = "FILE",
     .help = "keep them in this file, for node_exporter"},
    {.name = "slack",
     .kind = OPTION_FLAG,
     .value = &slack,
     .help = "post signals to the webhook in $SLACK_WEBHOOK_URL"},
    {.name = "pagerduty",
     .kind = OPTION_FLAG,
     .value = &pagerduty,
     .help = "trigger and resolve alerts with $PAGERDUTY_ROUTING_KEY"},
    {.name = "pagerduty-url",
     .kind = OPTION_TEXT,
     .value = &notify.pagerduty_url,
     .argument = "URL",
     .help = "of the Events API, for another service region"},
    {.name = "grace",
     .kind = OPTION_DURATION,
     .value = &notify.drain_timeout,
     .argument = "TIME",
     .help = "at the end, keep trying to deliver for so long (15s)"},
    {0},
};

static const struct tool tool = {.name = "ks-notify",
                                 .usage = "[OPTION]... [EVIDENCE]...",
                                 .summary = "Send signals to Prometheus, Slack and PagerDuty.",
                                 .options = options};

/* Secrets come from the environment, because every user of the host can read our arguments. */
static const char *require_secret(const char *variable)
{
    const char *value = getenv(variable);
    if (!value || !*value)
        usage_error("%s is not set", variable);
    return value;
}

int main(int argc, char **argv)
{
    AUTO(strings) strings operands = options_parse(&tool, argc, argv);
    if (!notify.listen && !notify.textfile && !slack && !pagerduty)
        usage_error("say where to: --listen, --textfile, --slack or --pagerduty");
    if (slack)
        notify.slack_url = require_secret("SLACK_WEBHOOK_URL");
    if (pagerduty)
        notify.pagerduty_key = require_secret("PAGERDUTY_ROUTING_KEY");

    AUTO(filter_io) struct filter_io io = {.output = tool_open_output(&output, FORMAT_TEXT, "", &operands)};
    if (!io.output)
        return tool_trouble();
    AUTO(notifier) struct notifier *notifier = notifier_start(&notify, filter_io_passthrough(&io));
    if (!notifier || filter_io_open_input(&io, &operands) < 0 ||
        input_drain(io.input, notifier_sink(notifier)) < 0)
        return tool_trouble();

    int code = filter_io_finish(&io, EXIT_FINE);
    return notifier_finish(notifier) < 0 ? tool_trouble() : code;
}
