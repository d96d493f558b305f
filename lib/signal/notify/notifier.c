/* Words each new signal for Slack and PagerDuty, and passes it to the destinations that are in use. */
#include "signal/notify/notifier.h"

#include "base/digest.h"
#include "base/host.h"
#include "base/json.h"
#include "base/map.h"
#include "base/text.h"
#include "base/units.h"
#include "evidence/stream/render.h"
#include "signal/engine/signal_text.h"
#include "signal/notify/metrics_file.h"
#include "signal/notify/metrics_server.h"
#include "signal/notify/webhook_sender.h"

#define SLACK_SPACING SECOND
#define PAGERDUTY_URL "https://events.pagerduty.com/v2/enqueue"
#define PAGERDUTY_SUMMARY_LIMIT 1024
#define SENT_LIMIT 100000

struct notifier {
    struct sink sink, *next;
    const struct notify_options *options;
    struct metrics *metrics;
    struct map sent; /* the set of "STATE ID" of the signals so far */

    /* Those that are not in use are NULL. */
    struct metrics_server *server;
    struct metrics_file *textfile;
    struct webhook_sender *slack, *pagerduty;
};

static void enqueue_json(struct webhook_sender *sender, const json_t *message)
{
    AUTO(buf) struct buf body = {0};

    json_line(&body, message);
    webhook_sender_enqueue(sender, buf_text(&body));
}

static void escape_for_slack(struct buf *out, const char *text)
{
    for (; *text; text++) {
        if (*text == '&')
            buf_puts(out, "&amp;");
        else if (*text == '<')
            buf_puts(out, "&lt;");
        else if (*text == '>')
            buf_puts(out, "&gt;");
        else
            buf_char(out, *text);
    }
}

/* The text is escaped and markup is off, so that a process's name cannot mention a channel or make a link. */
static void notify_slack(struct notifier *notifier, const struct event *event)
{
    AUTO(buf) struct buf plain = {0};
    AUTO(buf) struct buf escaped = {0};
    json_auto_t *message = json_object();

    signal_text(&plain, event);
    escape_for_slack(&escaped, buf_text(&plain));

    json_object_set_new(message, "text", json_text(buf_bytes(&escaped)));
    json_object_set_new(message, "mrkdwn", json_false());
    enqueue_json(notifier->slack, message);
}

static json_t *pagerduty_payload(const struct event *event)
{
    const struct signal_fields *signal = &event->signal;
    bool critical = severity_of(signal->severity) == SEVERITY_CRITICAL;
    AUTO(buf) struct buf summary = {0};
    AUTO(buf) struct buf details = {0};
    json_t *payload = json_object();

    signal_headline(&summary, event);
    if (event->pid)
        buf_puts(&summary, "; culprit ");
    signal_culprit(&summary, event);
    render_json(&details, event);

    json_object_set_new(payload, "summary",
                        json_text(utf8_prefix(buf_bytes(&summary), PAGERDUTY_SUMMARY_LIMIT)));
    json_object_set_new(payload, "source", json_text(bytes_of(signal->host)));
    json_object_set_new(payload, "severity", json_string(critical ? "critical" : "warning"));
    json_object_set_new(payload, "class", json_text(bytes_of(signal->name)));
    json_object_set_new(payload, "timestamp", json_string(show_date(event->time).text));
    json_object_set_new(payload, "custom_details", json_loadb(details.data, details.size, 0, NULL));
    return payload;
}

/*
 * Unlike the signal's id, this key has no time in it. So a signal that is raised again after a restart joins
 * the alert that is still open. The caller frees it.
 */
static char *pagerduty_dedup_key(const struct signal_fields *signal)
{
    AUTO(hasher) struct hasher *hasher = hasher_new();

    hasher_add(hasher, signal->host, strlen(signal->host) + 1);
    hasher_add(hasher, signal->name, strlen(signal->name) + 1);
    hasher_add(hasher, signal->subject, strlen(signal->subject) + 1);

    struct digest digest = hasher_finish(hasher);
    return digest_text(&digest);
}

static void notify_pagerduty(struct notifier *notifier, const struct event *event)
{
    bool raised = signal_state_of(event->signal.state) == SIGNAL_STATE_RAISED;
    AUTO_FREE char *dedup_key = pagerduty_dedup_key(&event->signal);
    json_auto_t *message = json_object();

    json_object_set_new(message, "routing_key", json_text(bytes_of(notifier->options->pagerduty_key)));
    json_object_set_new(message, "event_action", json_string(raised ? "trigger" : "resolve"));
    json_object_set_new(message, "dedup_key", json_string(dedup_key));
    if (raised)
        json_object_set_new(message, "payload", pagerduty_payload(event));
    enqueue_json(notifier->pagerduty, message);
}

static void on_signal(struct notifier *notifier, const struct event *event)
{
    AUTO_FREE char *key = xprintf("%s %s", event->signal.state, event->signal.id);

    if (notifier->sent.entries.count > SENT_LIMIT)
        map_clear(&notifier->sent, free);

    bool *sent = map_make(&notifier->sent, bytes_of(key), sizeof(*sent));
    if (*sent)
        return;
    *sent = true;

    metrics_observe(notifier->metrics, event);
    if (notifier->slack)
        notify_slack(notifier, event);
    if (notifier->pagerduty)
        notify_pagerduty(notifier, event);
}

static int take(struct sink *sink, const struct event *event)
{
    struct notifier *notifier = CONTAINER_OF(sink, struct notifier, sink);

    if (event->type == EVENT_SIGNAL)
        on_signal(notifier, event);
    else if (event->type == EVENT_PULSE)
        metrics_observe(notifier->metrics, event);

    return notifier->next ? notifier->next->take(notifier->next, event) : 0;
}

struct notifier *notifier_start(const struct notify_options *options, struct sink *next)
{
    AUTO(notifier) struct notifier *notifier = NEW(struct notifier);
    *notifier = (struct notifier){.sink = {take}, .next = next, .options = options, .metrics = metrics_new()};

    if (options->slack_url) {
        notifier->slack = webhook_sender_start(&(struct webhook){
            .name = "Slack", .url = options->slack_url, .spacing = SLACK_SPACING, .warn = options->warn});
        if (!notifier->slack)
            return NULL;
    }

    if (options->pagerduty_key) {
        notifier->pagerduty = webhook_sender_start(&(struct webhook){
            .name = "PagerDuty", .url = options->pagerduty_url ?: PAGERDUTY_URL, .warn = options->warn});
        if (!notifier->pagerduty)
            return NULL;
    }

    if (options->listen) {
        notifier->server = metrics_server_start(notifier->metrics, options->listen);
        if (!notifier->server)
            return NULL;
    }

    if (options->textfile) {
        notifier->textfile = metrics_file_start(notifier->metrics, options->textfile);
        if (!notifier->textfile)
            return NULL;
    }
    return TAKE(notifier);
}

struct sink *notifier_sink(struct notifier *notifier)
{
    return &notifier->sink;
}

int notifier_finish(struct notifier *notifier)
{
    int64_t deadline = host_monotonic() + notifier->options->drain_timeout;
    int result = 0;

    metrics_server_free(TAKE(notifier->server));
    if (notifier->textfile)
        result |= metrics_file_finish(notifier->textfile);
    if (notifier->slack)
        result |= webhook_sender_finish(notifier->slack, deadline);
    if (notifier->pagerduty)
        result |= webhook_sender_finish(notifier->pagerduty, deadline);
    return result;
}

void notifier_free(struct notifier *notifier)
{
    if (!notifier)
        return;

    metrics_server_free(notifier->server);
    metrics_file_free(notifier->textfile);
    webhook_sender_free(notifier->slack);
    webhook_sender_free(notifier->pagerduty);
    metrics_free(notifier->metrics);
    map_cleanup(&notifier->sent);
    free(notifier);
}
