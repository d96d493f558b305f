/* One request to a model's server, tried again for as long as its failure may pass. */
#pragma once

#include "base/json.h"

/* Refuses a URL that is not HTTP, or that would carry a key in the clear beyond this machine. */
int post_check_url(const char *url, bool with_key);
/* `header` may be NULL, and `deadline` is by the monotonic clock. Returns the reply, or NULL. */
json_t *post_json(const char *url, const char *header, const char *body, int64_t deadline);
/* What an error's body says about trying again: the delay that it asks for, 0, or -1 if there is no point. */
int64_t post_retry_delay(const json_t *reply);
