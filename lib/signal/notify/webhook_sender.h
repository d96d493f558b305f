/*
 * Posts JSON messages to one URL, in order and with retries, from a thread of its own. The URL may be a
 * secret, so no message shows it.
 */
#pragma once

#include "base/buf.h"

struct webhook {
    const char *name; /* of the service, for messages */
    const char *url;
    int64_t spacing; /* the least time between two messages */
    void (*warn)(const char *message);
};

struct webhook_sender;

struct webhook_sender *webhook_sender_start(const struct webhook *webhook);
/* Never waits. If the queue is full, the oldest message is dropped. */
void webhook_sender_enqueue(struct webhook_sender *sender, const char *body);
/* Waits until the queue is empty, or until `deadline` by the monotonic clock. Fails if a message was lost. */
int webhook_sender_finish(struct webhook_sender *sender, int64_t deadline);
void webhook_sender_free(struct webhook_sender *sender);
DEFINE_CLEANUP(webhook_sender)
