#include "agent/llm/post.h"

#include <curl/curl.h>
#include <sys/random.h>
#include <time.h>

#include "base/address.h"
#include "base/error.h"
#include "base/host.h"
#include "base/units.h"

#define TRIES 5
#define REPLY_LIMIT (4 * MIB)
#define LONGEST_DELAY (300 * SECOND)

static char *part_of(const char *url, CURLUPart which)
{
    CURLU *parsed = curl_url();
    char *part = NULL;
    if (curl_url_set(parsed, CURLUPART_URL, url, 0) == CURLUE_OK)
        curl_url_get(parsed, which, &part, 0);
    char *copy = xstrdup(part ?: "");
    curl_free(part);
    curl_url_cleanup(parsed);
    return copy;
}

static bool is_local(const char *url)
{
    AUTO_FREE char *host = part_of(url, CURLUPART_HOST);
    struct address address;
    return streq(host, "localhost") || streq(host, "[::1]") ||
           (address_parse(host, &address) && address_is_loopback(&address));
}

int post_check_url(const char *url, bool with_key)
{
    AUTO_FREE char *host = part_of(url, CURLUPART_HOST);
    if (!*host || (!starts_with(url, "https://") && !starts_with(url, "http://")))
        return fail("--url must be a URL that begins with https:// or http://");
    return with_key && starts_with(url, "http://") && !is_local(url)
               ? fail("the key would cross the network in the clear; use https, or unset it")
               : 0;
}

static size_t collect(char *data, size_t size, size_t count, void *reply)
{
    buf_add(reply, data, size * count);
    return ((struct buf *)reply)->size > REPLY_LIMIT ? 0 : size * count;
}

int64_t post_retry_delay(const json_t *reply)
{
    const json_t *error = json_object_get(reply, "error");
    int64_t delay = 0;
    if (strstr(member_text(error, "message") ?: "", "limit: 0"))
        return -1;
    json_each(detail, json_object_get(error, "details")) {
        parse_duration(member_text(detail, "retryDelay") ?: "", &delay);
        json_each(violation, json_object_get(detail, "violations"))
            if (strstr(member_text(violation, "quotaId") ?: "", "PerDay") ||
                streq(member_text(violation, "quotaValue") ?: "", "0"))
                return -1;
    }
    return delay > LONGEST_DELAY ? -1 : delay;
}

/* Returns the reply, or NULL and in `*delay` how long to wait before another try, which is negative if none
 * is worth it. */
static json_t *try_once(CURL *curl, int64_t deadline, int64_t *delay)
{
    AUTO(buf) struct buf body = {0};
    long status = 0;
    curl_off_t asked = 0;
    curl_easy_setopt(curl, CURLOPT_WRITEDATA, &body);
    curl_easy_setopt(curl, CURLOPT_TIMEOUT_MS, (long)MAX((deadline - host_monotonic()) / MILLISECOND, 1));
    CURLcode code = curl_easy_perform(curl);
    curl_easy_getinfo(curl, CURLINFO_RESPONSE_CODE, &status);
    curl_easy_getinfo(curl, CURLINFO_RETRY_AFTER, &asked);
    json_auto_t *reply = code == CURLE_OK ? json_loadb(buf_text(&body), body.size, 0, NULL) : NULL;
    *delay = code == CURLE_GOT_NOTHING || code == CURLE_RECV_ERROR || code == CURLE_SEND_ERROR ? 0 : -1;
    if (code != CURLE_OK) {
        error_set(0, "%s",
                  code == CURLE_WRITE_ERROR          ? "the reply is larger than 4 MB"
                  : code == CURLE_OPERATION_TIMEDOUT ? "it did not answer within --model-timeout"
                                                     : curl_easy_strerror(code));
    } else if (status == 200) {
        error_set(0, "the reply is not JSON");
        return json_incref(reply);
    } else {
        const char *message =
            member_text(json_object_get(reply, "error"), "message") ?: member_text(reply, "error");
        bool passing = status == 408 || status == 429 || status == 500 || (status >= 502 && status <= 504);
        *delay = passing ? post_retry_delay(reply) : -1;
        *delay = *delay < 0 ? -1 : MAX(*delay, MIN(asked, LONGEST_DELAY / SECOND) * SECOND);
        error_set(0, "the server answered %ld%s%s", status, message ? ": " : "", message ?: "");
    }
    return NULL;
}

json_t *post_json(const char *url, const char *header, const char *body, int64_t deadline)
{
    CURL *curl = curl_easy_init();
    struct curl_slist *headers = curl_slist_append(NULL, "Content-Type: application/json");
    json_t *reply = NULL;
    headers = header ? curl_slist_append(headers, header) : headers;
    curl_easy_setopt(curl, CURLOPT_URL, url);
    curl_easy_setopt(curl, CURLOPT_HTTPHEADER, headers);
    curl_easy_setopt(curl, CURLOPT_POSTFIELDS, body);
    curl_easy_setopt(curl, CURLOPT_NOSIGNAL, 1L);
    curl_easy_setopt(curl, CURLOPT_WRITEFUNCTION, collect);
    if (is_local(url))
        curl_easy_setopt(curl, CURLOPT_PROXY, "");
    for (int64_t tries = 1, pause = SECOND, delay;
         !(reply = try_once(curl, deadline, &delay)) && delay >= 0 && tries < TRIES; tries++, pause *= 2) {
        uint8_t jitter = 0;
        delay = MAX(delay, pause + (getrandom(&jitter, 1, 0) > 0 ? pause / 1024 * jitter : 0));
        if (host_monotonic() + delay >= deadline)
            break;
        nanosleep(&(struct timespec){delay / SECOND, delay % SECOND}, NULL);
    }
    curl_easy_cleanup(curl);
    curl_slist_free_all(headers);
    return reply;
}
