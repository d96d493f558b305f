/* Sends signals to Prometheus, Slack and PagerDuty. None of them can hold up the events. */
#pragma once

#include "evidence/stream/event.h"

/* A destination that is NULL is not used. A NULL `pagerduty_url` means the public Events API. */
struct notify_options {
    const char *listen, *textfile, *slack_url, *pagerduty_key, *pagerduty_url;
    int64_t drain_timeout; /* how long notifier_finish() waits for messages that are still queued */
    void (*warn)(const char *message);
};

struct notifier;

/* The events go on to `next`, unless that is NULL. */
struct notifier *notifier_start(const struct notify_options *options, struct sink *next);
struct sink *notifier_sink(struct notifier *notifier);
int notifier_finish(struct notifier *notifier);
void notifier_free(struct notifier *notifier);
DEFINE_CLEANUP(notifier)
