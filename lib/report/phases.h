/* Formats a `phase` event, in which ks-agent reports one step in its handling of an incident. */
#pragma once

#include "evidence/stream/event.h"

/* The name for the built-in rules, in --model and in phase events. */
#define RULES_MODEL_NAME "rules"

/* Appends the action, the outcome and the summary as one line without a newline. The text is not escaped. */
void phase_headline(struct buf *out, const struct event *event);
/* Appends the headline and the phase's evidence, escaped so that they are safe for a terminal. */
void phase_text(struct buf *out, const struct event *event);
/* Whether the phase only says that nothing was done. Reports leave those out. */
bool phase_is_idle(const struct event *event);
