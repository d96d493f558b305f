/* Formats a `signal` event, for a terminal or a message. */
#pragma once

#include "evidence/stream/event.h"

/*
 * Appends, for example, "stress-ng (pid 12, 80% of the load, unit x.service)", or nothing if there is no
 * culprit. The text is not escaped.
 */
void signal_culprit(struct buf *out, const struct event *event);
/* Appends one line without a newline. The text is not escaped. */
void signal_headline(struct buf *out, const struct event *event);
/* Appends a few lines, escaped so that they are safe for a terminal. */
void signal_text(struct buf *out, const struct event *event);
