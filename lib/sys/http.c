/* HTTP POSTs with retries, by libcurl. */
#include "sys/http.h"

#include <curl/curl.h>
#include <sys/random.h>
#include <time.h>

#include "base/error.h"
#include "base/host.h"

#define FIRST_BACKOFF SECOND
#define LONGEST_BACKOFF (60 * SECOND)
#define CANCEL_POLL_INTERVAL (20 * MILLISECOND)

struct http_client {
    struct http_options options;
    CURL *curl;
    struct curl_slist *headers;
    struct buf body; /* of the latest response */
};

static bool is_cancelled(const struct http_client *client)
{
    return client->options.is_cancelled && client->options.is_cancelled(client->options.context);
}

/* Any result but 0 aborts the transfer. */
static int on_progress(void *client, curl_off_t to_get, curl_off_t got, curl_off_t to_send, curl_off_t sent)
{
    return is_cancelled(client);
}

/* Taking less than was given fails the transfer with CURLE_WRITE_ERROR. */
static size_t on_data(char *data, size_t size, size_t count, void *context)
{
    struct http_client *client = context;

    if (client->options.body_limit)
        buf_add(&client->body, data, size * count);
    return client->body.size > client->options.body_limit ? 0 : size * count;
}

struct http_client *http_client_new(const struct http_options *options)
{
    CURL *curl = curl_easy_init();
    if (!curl) {
        error_set(0, "cannot initialize libcurl");
        return NULL;
    }

    struct http_client *client = NEW(struct http_client);
    client->options = *options;
    client->curl = curl;
    client->headers = curl_slist_append(NULL, "Content-Type: application/json");
    if (options->header)
        client->headers = curl_slist_append(client->headers, options->header);

    curl_easy_setopt(curl, CURLOPT_URL, options->url);
    curl_easy_setopt(curl, CURLOPT_HTTPHEADER, client->headers);
    curl_easy_setopt(curl, CURLOPT_NOSIGNAL, 1L);
    curl_easy_setopt(curl, CURLOPT_WRITEFUNCTION, on_data);
    curl_easy_setopt(curl, CURLOPT_WRITEDATA, client);
    curl_easy_setopt(curl, CURLOPT_NOPROGRESS, 0L);
    curl_easy_setopt(curl, CURLOPT_XFERINFOFUNCTION, on_progress);
    curl_easy_setopt(curl, CURLOPT_XFERINFODATA, client);
    if (options->bypass_proxy)
        curl_easy_setopt(curl, CURLOPT_PROXY, "");
    return client;
}

static enum http_failure failure_of(CURLcode code)
{
    switch (code) {
    case CURLE_OK:
        return HTTP_FAILURE_NONE;
    case CURLE_GOT_NOTHING:
    case CURLE_RECV_ERROR:
    case CURLE_SEND_ERROR:
        return HTTP_FAILURE_DISCONNECTED;
    case CURLE_OPERATION_TIMEDOUT:
        return HTTP_FAILURE_TIMEOUT;
    case CURLE_WRITE_ERROR:
        return HTTP_FAILURE_TOO_LARGE;
    default:
        return HTTP_FAILURE_OTHER;
    }
}

static struct http_response post_once(struct http_client *client, unsigned attempt)
{
    int64_t timeout = client->options.attempt_timeout;

    /* To libcurl, 0 means no timeout at all. */
    if (client->options.deadline)
        timeout = MAX(client->options.deadline - host_monotonic(), MILLISECOND);
    curl_easy_setopt(client->curl, CURLOPT_TIMEOUT_MS, (long)(timeout / MILLISECOND));

    client->body.size = 0;
    CURLcode code = curl_easy_perform(client->curl);

    struct http_response response = {.attempt = attempt,
                                     .failure = failure_of(code),
                                     .failure_text = curl_easy_strerror(code),
                                     .body = {buf_text(&client->body), client->body.size}};
    curl_easy_getinfo(client->curl, CURLINFO_RESPONSE_CODE, &response.status);
    return response;
}

/* What the latest response's Retry-After header asks for, or 0. */
static int64_t retry_after(const struct http_client *client)
{
    curl_off_t seconds = 0;

    curl_easy_getinfo(client->curl, CURLINFO_RETRY_AFTER, &seconds);
    return MIN(MAX(seconds, 0), HTTP_LONGEST_RETRY_AFTER / SECOND) * SECOND;
}

/* Adds up to a quarter, so that clients that failed together do not all retry together. */
static int64_t add_jitter(int64_t backoff)
{
    uint8_t fraction;

    if (getrandom(&fraction, sizeof(fraction), 0) <= 0)
        return backoff;
    return backoff + backoff / 4 / (UINT8_MAX + 1) * fraction;
}

static void sleep_for(int64_t duration)
{
    struct timespec time = timespec_of(duration);

    nanosleep(&time, NULL);
}

void http_pause(const struct http_client *client, int64_t duration)
{
    int64_t end = host_monotonic() + duration;

    if (!client->options.is_cancelled) {
        sleep_for(MAX(duration, 0));
        return;
    }

    while (host_monotonic() < end && !is_cancelled(client))
        sleep_for(CANCEL_POLL_INTERVAL);
}

void http_post(struct http_client *client, const char *body,
               struct http_decision (*on_response)(void *context, const struct http_response *response),
               void *context)
{
    const struct http_options *options = &client->options;
    int64_t backoff = FIRST_BACKOFF;

    curl_easy_setopt(client->curl, CURLOPT_POSTFIELDS, body);
    for (unsigned attempt = 1; !is_cancelled(client); attempt++) {
        struct http_response response = post_once(client, attempt);
        struct http_decision decision = on_response(context, &response);
        if (!decision.retry || attempt == options->max_attempts)
            return;

        int64_t jittered = add_jitter(backoff), requested = retry_after(client);
        int64_t delay = MAX(jittered, MAX(requested, decision.least_delay));
        if (options->deadline && host_monotonic() + delay >= options->deadline)
            return;

        http_pause(client, delay);
        backoff = MIN(2 * backoff, LONGEST_BACKOFF);
    }
}

void http_client_free(struct http_client *client)
{
    if (!client)
        return;

    curl_easy_cleanup(client->curl);
    curl_slist_free_all(client->headers);
    buf_cleanup(&client->body);
    free(client);
}

bool url_is_http(const char *url)
{
    return starts_with(url, "https://") || starts_with(url, "http://");
}

char *url_host(const char *url)
{
    CURLU *parsed = curl_url();
    char *host = NULL;

    if (curl_url_set(parsed, CURLUPART_URL, url, 0) == CURLUE_OK)
        curl_url_get(parsed, CURLUPART_HOST, &host, 0);

    char *copy = xstrdup(host ?: "");
    curl_free(host);
    curl_url_cleanup(parsed);
    return copy;
}
