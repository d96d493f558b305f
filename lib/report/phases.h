/* An agent's phase in words. */
#pragma once

#include "evidence/stream/event.h"

/* The action, the outcome and the summary, on one line without a newline. Not escaped. */
void phase_headline(struct buf *out, const struct event *event);
/* That and its evidence, safe for a terminal. */
void phase_text(struct buf *out, const struct event *event);
/* Whether it only says that nothing happened, which people need not read. */
bool phase_is_idle(const struct event *event);
