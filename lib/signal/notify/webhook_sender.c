/* The queue and the thread that deliver messages to a webhook. */
#include "signal/notify/webhook_sender.h"

#include <pthread.h>
#include <stdatomic.h>

#include "base/error.h"
#include "base/host.h"
#include "base/thread.h"
#include "sys/http.h"

#define QUEUE_LIMIT 1000
#define ATTEMPT_TIMEOUT (10 * SECOND)

struct webhook_sender {
    struct webhook webhook;
    struct http_client *client;
    pthread_t thread;
    bool running;

    pthread_mutex_t lock;   /* protects `queue` */
    pthread_cond_t changed; /* signalled when `queue` or `deadline` changes */
    strings queue;
    _Atomic int64_t deadline; /* 0 until webhook_sender_finish() */
    _Atomic uint64_t undelivered;
};

struct webhook_delivery {
    struct webhook_sender *sender;
    bool accepted;
};

static bool is_past_deadline(void *context)
{
    struct webhook_sender *sender = context;

    return sender->deadline && host_monotonic() >= sender->deadline;
}

static bool is_transient(const struct http_response *response)
{
    return response->failure != HTTP_FAILURE_NONE || response->status == HTTP_REQUEST_TIMEOUT ||
           response->status == HTTP_TOO_MANY_REQUESTS || response->status >= HTTP_INTERNAL_SERVER_ERROR;
}

static void warn_of_failure(const struct webhook *webhook, const struct http_response *response)
{
    const char *consequence = is_transient(response) ? "trying again" : "that message is dropped";
    AUTO(buf) struct buf message = {0};

    if (response->failure == HTTP_FAILURE_NONE)
        buf_printf(&message, "%s answered %ld; %s", webhook->name, response->status, consequence);
    else
        buf_printf(&message, "%s: %s; %s", webhook->name, response->failure_text, consequence);
    webhook->warn(buf_text(&message));
}

/* Transient failures are retried without limit, because an alert matters most when things are down. */
static struct http_decision on_response(void *context, const struct http_response *response)
{
    struct webhook_delivery *delivery = context;

    if (response->failure == HTTP_FAILURE_NONE && response->status >= HTTP_OK &&
        response->status < HTTP_MULTIPLE_CHOICES) {
        delivery->accepted = true;
        return (struct http_decision){.retry = false};
    }

    bool retry = is_transient(response);
    if ((!retry || response->attempt == 1) && !is_past_deadline(delivery->sender))
        warn_of_failure(&delivery->sender->webhook, response);
    return (struct http_decision){.retry = retry};
}

static char *pop_oldest(strings *queue)
{
    char *oldest = queue->at[0];

    queue->count--;
    memmove(queue->at, queue->at + 1, queue->count * sizeof(*queue->at));
    return oldest;
}

/* Returns NULL once the sender is finishing and the queue is empty. */
static char *wait_for_message(struct webhook_sender *sender)
{
    pthread_mutex_lock(&sender->lock);
    while (!sender->queue.count && !sender->deadline)
        pthread_cond_wait(&sender->changed, &sender->lock);
    char *body = sender->queue.count ? pop_oldest(&sender->queue) : NULL;
    pthread_mutex_unlock(&sender->lock);

    return body;
}

static void *send_messages(void *context)
{
    struct webhook_sender *sender = context;
    int64_t next_allowed = 0;

    for (;;) {
        AUTO_FREE char *body = wait_for_message(sender);
        struct webhook_delivery delivery = {.sender = sender};
        if (!body)
            return NULL;

        http_pause(sender->client, next_allowed - host_monotonic());
        http_post(sender->client, body, on_response, &delivery);
        if (!delivery.accepted)
            sender->undelivered++;
        next_allowed = host_monotonic() + sender->webhook.spacing;
    }
}

struct webhook_sender *webhook_sender_start(const struct webhook *webhook)
{
    if (!url_is_http(webhook->url)) {
        error_set(0, "the URL for %s must begin with https:// or http://", webhook->name);
        return NULL;
    }

    AUTO(webhook_sender) struct webhook_sender *sender = NEW(struct webhook_sender);
    *sender = (struct webhook_sender){
        .webhook = *webhook, .lock = PTHREAD_MUTEX_INITIALIZER, .changed = PTHREAD_COND_INITIALIZER};
    sender->client = http_client_new(&(struct http_options){.url = webhook->url,
                                                            .attempt_timeout = ATTEMPT_TIMEOUT,
                                                            .is_cancelled = is_past_deadline,
                                                            .context = sender});

    if (!sender->client || thread_start(&sender->thread, send_messages, sender) != 0) {
        error_set(0, "cannot start sending to %s", webhook->name);
        return NULL;
    }
    sender->running = true;
    return TAKE(sender);
}

void webhook_sender_enqueue(struct webhook_sender *sender, const char *body)
{
    pthread_mutex_lock(&sender->lock);
    if (sender->queue.count == QUEUE_LIMIT) {
        free(pop_oldest(&sender->queue));
        sender->undelivered++;
    }
    strings_add(&sender->queue, body);
    pthread_cond_signal(&sender->changed);
    pthread_mutex_unlock(&sender->lock);
}

int webhook_sender_finish(struct webhook_sender *sender, int64_t deadline)
{
    pthread_mutex_lock(&sender->lock);
    sender->deadline = deadline;
    pthread_cond_signal(&sender->changed);
    pthread_mutex_unlock(&sender->lock);

    if (sender->running)
        pthread_join(sender->thread, NULL);
    sender->running = false;

    if (sender->undelivered)
        return fail("%s of the messages did not reach %s", show_count(sender->undelivered).text,
                    sender->webhook.name);
    return 0;
}

void webhook_sender_free(struct webhook_sender *sender)
{
    if (!sender)
        return;

    if (sender->running)
        webhook_sender_finish(sender, host_monotonic());
    http_client_free(sender->client);
    strings_cleanup(&sender->queue);
    free(sender);
}
