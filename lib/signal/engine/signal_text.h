/* A signal in words, for a terminal or a message. */
#pragma once

#include "evidence/stream/event.h"

/* "stress-ng (pid 12, 80% of the load, unit x.service)"; nothing if there is no culprit. Not escaped. */
void signal_culprit(struct buf *out, const struct event *event);
/* One line without a newline. Not escaped. */
void signal_headline(struct buf *out, const struct event *event);
/* A few lines, safe for a terminal. */
void signal_text(struct buf *out, const struct event *event);
