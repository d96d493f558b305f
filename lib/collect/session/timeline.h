/*
 * A reorder buffer that sorts the events of several collectors by time. session.c says when it releases them.
 */
#pragma once

#include "evidence/stream/event.h"

struct timeline;

struct timeline *timeline_new(void);
/* A sink that adds a copy of each event. Any thread may use it, and it cannot fail. */
struct sink *timeline_sink(struct timeline *timeline);
/* Adds a copy of the event and returns it. The thread that calls timeline_release() may go on changing that
 * copy for as long as timeline_holds() is true of its time. */
struct event *timeline_add(struct timeline *timeline, const struct event *event);
/* Also shows each event to `tap` as it is added, on the thread that adds it. Call this before any other
 * thread adds events. */
void timeline_set_tap(struct timeline *timeline, struct sink *tap);
/* Whether the events of that time have not been released yet. */
bool timeline_holds(const struct timeline *timeline, int64_t time);
/* Passes on every event up to `time`. An earlier event that is added afterwards follows out of order. */
int timeline_release(struct timeline *timeline, int64_t time, struct sink *sink);
/* The bytes of memory that the waiting events take. */
size_t timeline_backlog(struct timeline *timeline);
void timeline_free(struct timeline *timeline);
DEFINE_CLEANUP(timeline)
