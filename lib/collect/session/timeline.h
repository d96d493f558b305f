/* Holds events from several collectors for a moment, and passes them on in the order of time. */
#pragma once

#include "evidence/stream/event.h"

struct timeline;

struct timeline *timeline_new(void);
/* Takes events from any thread. It cannot fail. */
struct sink *timeline_sink(struct timeline *timeline);
/* The same for the thread that releases, which may change the returned copy while timeline_holds() says so.
 */
struct event *timeline_add(struct timeline *timeline, const struct event *event);
/* Also shows each event to `tap` as it is added, on the thread that adds it. Set it before there are several.
 */
void timeline_set_tap(struct timeline *timeline, struct sink *tap);
bool timeline_holds(const struct timeline *timeline, int64_t time);
/* Passes on every event up to `time`. One that arrives later still follows, out of order. */
int timeline_release(struct timeline *timeline, int64_t time, struct sink *sink);
/* The memory that the held events take. */
size_t timeline_backlog(struct timeline *timeline);
void timeline_free(struct timeline *timeline);
DEFINE_CLEANUP(timeline)
