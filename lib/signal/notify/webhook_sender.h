/* Posts JSON to one URL, in order and with retries, from a thread of its own. The URL may be a secret, and is
 * never shown. */
#pragma once

#include "base/buf.h"

struct courier;

/* `spacing` is the least time between two posts. */
struct courier *courier_start(const char *name, const char *url, int64_t spacing,
                              void (*warn)(const char *message));
/* Never waits. When too many are waiting, the oldest is dropped. */
void courier_post(struct courier *courier, const char *body);
/* Waits until all are delivered, or until `deadline` by the monotonic clock. Fails if any was not. */
int courier_finish(struct courier *courier, int64_t deadline);
void courier_free(struct courier *courier);
