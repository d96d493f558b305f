/* Sends one request to a language model's server, and retries it if the failure is transient. */
#pragma once

#include "base/json.h"

/* Refuses a URL that is not HTTP, or that would carry a key in the clear beyond this machine. */
int post_check_url(const char *url, bool with_key);
/* `header` may be NULL, and `deadline` is by the monotonic clock. Returns the reply, or NULL. */
json_t *post_json(const char *url, const char *header, const char *body, int64_t deadline);
/*
 * The delay that the body of an error asks for before a retry: 0 if it names none, -1 if a retry is useless.
 */
int64_t post_retry_delay(const json_t *reply);
