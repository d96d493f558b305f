/* Recorded text in a prompt. Every line inside a fence is escaped and begins with a label, so none can close
 * it. */
#pragma once

#include "base/buf.h"

#define FENCE_OPEN "```untrusted\n"
#define FENCE_CLOSE "```\n"

/* Appends one line, with at most `limit` bytes of the text. */
void fence_line(struct buf *out, const char *label, struct bytes text, size_t limit);
/* Appends a whole fence with the lines of `text`. */
void fence_text(struct buf *out, const char *label, struct bytes text, size_t line_limit);
