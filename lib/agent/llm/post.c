/* Decides which failures of a language model's server are worth a retry, and words them for the user. */
#include "agent/llm/post.h"

#include "base/address.h"
#include "base/error.h"
#include "sys/http.h"

#define MAX_ATTEMPTS 5
#define REPLY_LIMIT (4 * MIB)

static bool is_loopback(const char *url)
{
    AUTO_FREE char *host = url_host(url);
    struct address address;

    if (streq(host, "localhost") || streq(host, "[::1]"))
        return true;
    return address_parse(host, &address) && address_is_loopback(&address);
}

int post_check_url(const char *url, bool with_key)
{
    AUTO_FREE char *host = url_host(url);

    if (!*host || !url_is_http(url))
        return fail("--url must be a URL that begins with https:// or http://");
    if (with_key && starts_with(url, "http://") && !is_loopback(url))
        return fail("the key would cross the network in the clear; use https, or unset it");
    return 0;
}

/* A daily quota, or one of zero, will not be available again within any time that we can wait. */
static bool is_lasting_violation(const json_t *violation)
{
    return strstr(member_text(violation, "quotaId") ?: "", "PerDay") ||
           streq(member_text(violation, "quotaValue") ?: "", "0");
}

/* These are the details that the Gemini API gives with an error. */
int64_t post_retry_delay(const json_t *reply)
{
    const json_t *error = json_object_get(reply, "error");
    int64_t delay = 0;

    if (strstr(member_text(error, "message") ?: "", "limit: 0"))
        return -1;

    json_each(detail, json_object_get(error, "details")) {
        parse_duration(member_text(detail, "retryDelay") ?: "", &delay);
        json_each(violation, json_object_get(detail, "violations"))
            if (is_lasting_violation(violation))
                return -1;
    }
    return delay > HTTP_LONGEST_RETRY_AFTER ? -1 : delay;
}

static bool is_transient(long status)
{
    switch (status) {
    case HTTP_REQUEST_TIMEOUT:
    case HTTP_TOO_MANY_REQUESTS:
    case HTTP_INTERNAL_SERVER_ERROR:
    case HTTP_BAD_GATEWAY:
    case HTTP_SERVICE_UNAVAILABLE:
    case HTTP_GATEWAY_TIMEOUT:
        return true;
    default:
        return false;
    }
}

static const char *describe_failure(const struct http_response *response)
{
    switch (response->failure) {
    case HTTP_FAILURE_TOO_LARGE:
        return "the reply is larger than 4 MB";
    case HTTP_FAILURE_TIMEOUT:
        return "it did not answer within --model-timeout";
    default:
        return response->failure_text;
    }
}

/* Stores a successful reply in `*context`. For any other response it sets the error message. */
static struct http_decision on_response(void *context, const struct http_response *response)
{
    json_t **result = context;

    if (response->failure != HTTP_FAILURE_NONE) {
        error_set(0, "%s", describe_failure(response));
        return (struct http_decision){.retry = response->failure == HTTP_FAILURE_DISCONNECTED};
    }

    json_auto_t *reply = json_loadb(response->body.data, response->body.size, 0, NULL);
    if (response->status == HTTP_OK) {
        if (!reply)
            error_set(0, "the reply is not JSON");
        *result = json_incref(reply);
        return (struct http_decision){.retry = false};
    }

    int64_t delay = is_transient(response->status) ? post_retry_delay(reply) : -1;
    const char *message =
        member_text(json_object_get(reply, "error"), "message") ?: member_text(reply, "error");

    error_set(0, "the server answered %ld%s%s", response->status, message ? ": " : "", message ?: "");
    return (struct http_decision){.retry = delay >= 0, .least_delay = delay};
}

json_t *post_json(const char *url, const char *header, const char *body, int64_t deadline)
{
    struct http_options options = {.url = url,
                                   .header = header,
                                   .bypass_proxy = is_loopback(url),
                                   .body_limit = REPLY_LIMIT,
                                   .max_attempts = MAX_ATTEMPTS,
                                   .deadline = deadline};
    AUTO(http_client) struct http_client *client = http_client_new(&options);
    json_t *reply = NULL;

    if (client)
        http_post(client, body, on_response, &reply);
    return reply;
}
