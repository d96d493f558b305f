/* Events as text and JSON, driven by the schema. Types from a later release render as nothing. */
#pragma once

#include "base/units.h"
#include "evidence/stream/event.h"

/* The type and its fields, on one line without a newline, safe for a terminal. */
void render_summary(struct buf *out, const struct event *event);
/* A whole line: time of day in UTC, pid and summary. */
void render_text(struct buf *out, const struct event *event);
/* A whole line of JSON. */
void render_json(struct buf *out, const struct event *event);

/* "ENOENT", "SIGSEGV"; the number where there is no name. */
struct shown show_errno(uint64_t number);
struct shown show_signal(uint64_t number);
