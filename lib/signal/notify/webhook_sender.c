#include "signal/notify/webhook_sender.h"

#include <curl/curl.h>
#include <pthread.h>
#include <stdatomic.h>
#include <sys/random.h>
#include <unistd.h>

#include "base/error.h"
#include "base/host.h"
#include "base/units.h"

#define QUEUE_LIMIT 1000
#define FIRST_PAUSE SECOND
#define LONGEST_PAUSE (60 * SECOND)
#define TIMEOUT_SECONDS 10L

struct courier {
    const char *name;
    CURL *curl;
    struct curl_slist *headers;
    int64_t spacing;
    void (*warn)(const char *message);
    pthread_t thread;
    pthread_mutex_t lock;
    pthread_cond_t changed;
    strings queue;
    _Atomic int64_t deadline; /* 0 until it is finishing */
    _Atomic uint64_t undelivered;
    bool running;
};

static bool is_late(struct courier *courier)
{
    return courier->deadline && host_monotonic() >= courier->deadline;
}

static int on_progress(void *courier, curl_off_t to_get, curl_off_t got, curl_off_t to_send, curl_off_t sent)
{
    return is_late(courier);
}

static size_t discard(char *data, size_t size, size_t count, void *unused)
{
    return size * count;
}

static void pause_for(struct courier *courier, int64_t time)
{
    for (int64_t end = host_monotonic() + time; host_monotonic() < end && !is_late(courier);)
        usleep(20000);
}

/* It is tried for as long as the failure may pass: an alert matters most when things are down. */
static bool deliver(struct courier *courier, const char *body)
{
    curl_easy_setopt(courier->curl, CURLOPT_POSTFIELDS, body);
    for (int64_t pause = FIRST_PAUSE; !is_late(courier); pause = MIN(2 * pause, LONGEST_PAUSE)) {
        CURLcode code = curl_easy_perform(courier->curl);
        long status = 0;
        curl_off_t asked = 0;
        uint8_t jitter = 0;
        curl_easy_getinfo(courier->curl, CURLINFO_RESPONSE_CODE, &status);
        curl_easy_getinfo(courier->curl, CURLINFO_RETRY_AFTER, &asked);
        if (code == CURLE_OK && status / 100 == 2)
            return true;
        bool final = code == CURLE_OK && status != 408 && status != 429 && status < 500;
        AUTO_FREE char *message =
            code == CURLE_OK ? xprintf("%s answered %ld; %s", courier->name, status,
                                       final ? "that message is dropped" : "trying again")
                             : xprintf("%s: %s; trying again", courier->name, curl_easy_strerror(code));
        if ((final || pause == FIRST_PAUSE) && !is_late(courier))
            courier->warn(message);
        if (final)
            break;
        pause_for(courier, MAX(pause + (getrandom(&jitter, 1, 0) > 0 ? pause / 1024 * jitter : 0),
                               MIN(asked, 300) * SECOND));
    }
    return false;
}

static char *take_first(strings *queue)
{
    char *first = queue->at[0];
    memmove(queue->at, queue->at + 1, --queue->count * sizeof(*queue->at));
    return first;
}

static void *run(void *context)
{
    struct courier *courier = context;
    for (int64_t allowed = 0;;) {
        pthread_mutex_lock(&courier->lock);
        while (!courier->queue.count && !courier->deadline)
            pthread_cond_wait(&courier->changed, &courier->lock);
        AUTO_FREE char *body = courier->queue.count ? take_first(&courier->queue) : NULL;
        pthread_mutex_unlock(&courier->lock);
        if (!body)
            return NULL;
        pause_for(courier, allowed - host_monotonic());
        courier->undelivered += !deliver(courier, body);
        allowed = host_monotonic() + courier->spacing;
    }
}

struct courier *courier_start(const char *name, const char *url, int64_t spacing,
                              void (*warn)(const char *message))
{
    if (!starts_with(url, "https://") && !starts_with(url, "http://")) {
        error_set(0, "the URL for %s must begin with https:// or http://", name);
        return NULL;
    }
    struct courier *courier = NEW(struct courier);
    *courier = (struct courier){.name = name,
                                .curl = curl_easy_init(),
                                .headers = curl_slist_append(NULL, "Content-Type: application/json"),
                                .spacing = spacing,
                                .warn = warn,
                                .lock = PTHREAD_MUTEX_INITIALIZER,
                                .changed = PTHREAD_COND_INITIALIZER};
    CURL *curl = courier->curl;
    curl_easy_setopt(curl, CURLOPT_URL, url);
    curl_easy_setopt(curl, CURLOPT_HTTPHEADER, courier->headers);
    curl_easy_setopt(curl, CURLOPT_NOSIGNAL, 1L);
    curl_easy_setopt(curl, CURLOPT_TIMEOUT, TIMEOUT_SECONDS);
    curl_easy_setopt(curl, CURLOPT_WRITEFUNCTION, discard);
    curl_easy_setopt(curl, CURLOPT_NOPROGRESS, 0L);
    curl_easy_setopt(curl, CURLOPT_XFERINFOFUNCTION, on_progress);
    curl_easy_setopt(curl, CURLOPT_XFERINFODATA, courier);
    courier->running = curl && pthread_create(&courier->thread, NULL, run, courier) == 0;
    if (!courier->running) {
        error_set(0, "cannot start sending to %s", name);
        courier_free(TAKE(courier));
    }
    return courier;
}

void courier_post(struct courier *courier, const char *body)
{
    pthread_mutex_lock(&courier->lock);
    if (courier->queue.count == QUEUE_LIMIT) {
        free(take_first(&courier->queue));
        courier->undelivered++;
    }
    strings_add(&courier->queue, body);
    pthread_cond_signal(&courier->changed);
    pthread_mutex_unlock(&courier->lock);
}

int courier_finish(struct courier *courier, int64_t deadline)
{
    pthread_mutex_lock(&courier->lock);
    courier->deadline = deadline;
    pthread_cond_signal(&courier->changed);
    pthread_mutex_unlock(&courier->lock);
    if (courier->running)
        pthread_join(courier->thread, NULL);
    courier->running = false;
    return courier->undelivered ? fail("%s of the messages did not reach %s",
                                       show_count(courier->undelivered).text, courier->name)
                                : 0;
}

void courier_free(struct courier *courier)
{
    if (!courier)
        return;
    if (courier->running)
        courier_finish(courier, 1);
    curl_easy_cleanup(courier->curl);
    curl_slist_free_all(courier->headers);
    strings_cleanup(&courier->queue);
    free(courier);
}
