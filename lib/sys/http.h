/*
 * HTTP POSTs of JSON, by libcurl, with retries. The caller looks at each response and says whether to try
 * again. The pause between attempts doubles from one second to a minute, with jitter, and is longer if the
 * caller or the server's Retry-After header asks for that.
 */
#pragma once

#include "base/units.h"

/* A longer Retry-After is cut to this. */
#define HTTP_LONGEST_RETRY_AFTER (300 * SECOND)

enum http_status {
    HTTP_OK = 200,
    HTTP_MULTIPLE_CHOICES = 300,
    HTTP_REQUEST_TIMEOUT = 408,
    HTTP_TOO_MANY_REQUESTS = 429,
    HTTP_INTERNAL_SERVER_ERROR = 500,
    HTTP_BAD_GATEWAY = 502,
    HTTP_SERVICE_UNAVAILABLE = 503,
    HTTP_GATEWAY_TIMEOUT = 504,
};

/* Why an attempt got no complete response. */
enum http_failure {
    HTTP_FAILURE_NONE,
    HTTP_FAILURE_DISCONNECTED, /* the connection was made, and then lost */
    HTTP_FAILURE_TIMEOUT,
    HTTP_FAILURE_TOO_LARGE, /* the body exceeds `body_limit` */
    HTTP_FAILURE_OTHER,
};

struct http_response {
    unsigned attempt; /* 1 for the first */
    enum http_failure failure;
    const char *failure_text; /* libcurl's; it never contains the URL */
    long status;
    struct bytes body;
};

/* What the caller makes of a response. */
struct http_decision {
    bool retry;
    int64_t least_delay;
};

/* Only `url` is required. Times are in nanoseconds. */
struct http_options {
    const char *url;
    const char *header; /* sent in addition to Content-Type */
    bool bypass_proxy;
    size_t body_limit;     /* 0 discards the bodies of responses */
    unsigned max_attempts; /* 0 is no limit */
    int64_t attempt_timeout;
    /*
     * A time by the monotonic clock. It takes the place of `attempt_timeout`, and a pause that would last
     * until then is not begun.
     */
    int64_t deadline;
    /* It is polled with `context` during transfers and pauses, and ends both by returning true. */
    bool (*is_cancelled)(void *context);
    void *context;
};

/* A client keeps its connection open between posts. One thread at a time may use it. */
struct http_client;

struct http_client *http_client_new(const struct http_options *options);
/*
 * Posts `body` until `on_response` asks for no retry, or a limit in the options is reached. The caller learns
 * the outcome only through `on_response`, which is not called at all if the client is already cancelled.
 */
void http_post(struct http_client *client, const char *body,
               struct http_decision (*on_response)(void *context, const struct http_response *response),
               void *context);
/* Sleeps for `duration`, or until the client is cancelled. */
void http_pause(const struct http_client *client, int64_t duration);
void http_client_free(struct http_client *client);
DEFINE_CLEANUP(http_client)

/* Whether it begins with http:// or https://. */
bool url_is_http(const char *url);
/* The host, or "" if the URL is not valid. An IPv6 address keeps its brackets. The caller frees it. */
char *url_host(const char *url);
