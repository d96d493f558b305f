#include "signal/notify/notifier.h"

#include "base/digest.h"
#include "base/host.h"
#include "base/json.h"
#include "base/map.h"
#include "base/text.h"
#include "base/units.h"
#include "evidence/stream/render.h"
#include "signal/engine/signal_text.h"
#include "signal/notify/exporter.h"
#include "signal/notify/webhook_sender.h"

#define PAGERDUTY_URL "https://events.pagerduty.com/v2/enqueue"
#define SUMMARY_LIMIT 1024 /* PagerDuty's */
#define REMEMBERED_LIMIT 100000

struct notifier {
    struct sink sink, *next;
    const struct notify_options *options;
    struct metrics *metrics;
    struct exporter *exporter;
    struct courier *slack, *pagerduty;
    struct map sent; /* each id with its state */
};

static void post(struct courier *courier, json_t *message)
{
    AUTO(buf) struct buf body = {0};
    json_line(&body, message);
    json_decref(message);
    courier_post(courier, buf_text(&body));
}

/* With its angle brackets escaped and its markup off, a process's name cannot mention a channel or make a
 * link. */
static void tell_slack(struct notifier *notifier, const struct event *event)
{
    AUTO(buf) struct buf plain = {0};
    AUTO(buf) struct buf text = {0};
    signal_text(&plain, event);
    for (const char *at = buf_text(&plain); *at; at++)
        strchr("&<>", *at) ? buf_puts(&text, *at == '&'   ? "&amp;"
                                             : *at == '<' ? "&lt;"
                                                          : "&gt;")
                           : buf_char(&text, *at);
    post(notifier->slack, json_pack("{sosb}", "text", json_text(buf_bytes(&text)), "mrkdwn", false));
}

static json_t *describe_for_pagerduty(const struct event *event)
{
    const struct signal_fields *signal = &event->signal;
    AUTO(buf) struct buf summary = {0};
    AUTO(buf) struct buf details = {0};
    signal_headline(&summary, event);
    buf_puts(&summary, event->pid ? "; culprit " : "");
    signal_culprit(&summary, event);
    render_json(&details, event);
    return json_pack("{sososssososo*}", "summary", json_text(utf8_prefix(buf_bytes(&summary), SUMMARY_LIMIT)),
                     "source", json_text(bytes_of(signal->host)), "severity",
                     severity_of(signal->severity) == SEVERITY_CRITICAL ? "critical" : "warning", "class",
                     json_text(bytes_of(signal->name)), "timestamp", json_string(show_date(event->time).text),
                     "custom_details", json_loadb(details.data, details.size, 0, NULL));
}

/* The key is the same each time that one thing goes wrong, so a signal raised again after a restart joins its
 * open alert. */
static void tell_pagerduty(struct notifier *notifier, const struct event *event)
{
    const struct signal_fields *signal = &event->signal;
    const char *parts[] = {signal->host, signal->name, signal->subject};
    AUTO(hasher) struct hasher *hasher = hasher_new();
    bool raised = signal_state_of(signal->state) == SIGNAL_STATE_RAISED;
    for (size_t i = 0; i < LENGTH(parts); i++)
        hasher_add(hasher, parts[i], strlen(parts[i]) + 1);
    struct digest digest = hasher_finish(hasher);
    AUTO_FREE char *key = digest_text(&digest);
    post(notifier->pagerduty,
         json_pack("{sossssso*}", "routing_key", json_text(bytes_of(notifier->options->pagerduty_key)),
                   "event_action", raised ? "trigger" : "resolve", "dedup_key", key, "payload",
                   raised ? describe_for_pagerduty(event) : NULL));
}

static bool is_news(struct notifier *notifier, const struct signal_fields *signal)
{
    AUTO_FREE char *key = xprintf("%s %s", signal->state, signal->id);
    if (notifier->sent.entries.count > REMEMBERED_LIMIT)
        map_clear(&notifier->sent, free);
    return !(*(unsigned *)map_make(&notifier->sent, bytes_of(key), sizeof(unsigned)))++;
}

static int take(struct sink *sink, const struct event *event)
{
    struct notifier *notifier = CONTAINER_OF(sink, struct notifier, sink);
    bool news = event->type == EVENT_SIGNAL && is_news(notifier, &event->signal);
    if (news || event->type == EVENT_PULSE)
        metrics_observe(notifier->metrics, event);
    if (news && notifier->slack)
        tell_slack(notifier, event);
    if (news && notifier->pagerduty)
        tell_pagerduty(notifier, event);
    return notifier->next ? notifier->next->take(notifier->next, event) : 0;
}

struct notifier *notifier_start(const struct notify_options *options, struct sink *next)
{
    AUTO(notifier) struct notifier *notifier = NEW(struct notifier);
    *notifier = (struct notifier){.sink = {take}, .next = next, .options = options, .metrics = metrics_new()};
    if ((options->slack_url &&
         !(notifier->slack = courier_start("Slack", options->slack_url, SECOND, options->warn))) ||
        (options->pagerduty_key &&
         !(notifier->pagerduty =
               courier_start("PagerDuty", options->pagerduty_url ?: PAGERDUTY_URL, 0, options->warn))) ||
        !(notifier->exporter = exporter_start(notifier->metrics, options->listen, options->textfile)))
        return NULL;
    return TAKE(notifier);
}

struct sink *notifier_sink(struct notifier *notifier)
{
    return &notifier->sink;
}

int notifier_finish(struct notifier *notifier)
{
    int64_t deadline = host_monotonic() + notifier->options->patience;
    int result = exporter_finish(notifier->exporter);
    result |= notifier->slack ? courier_finish(notifier->slack, deadline) : 0;
    result |= notifier->pagerduty ? courier_finish(notifier->pagerduty, deadline) : 0;
    return result;
}

void notifier_free(struct notifier *notifier)
{
    if (!notifier)
        return;
    exporter_free(notifier->exporter);
    courier_free(notifier->slack);
    courier_free(notifier->pagerduty);
    metrics_free(notifier->metrics);
    map_cleanup(&notifier->sent);
    free(notifier);
}
